//! The list through which readers find what a writer has made.

use loom::{sync::Arc, thread};

use super::recorder::shared::List;

/// Plain memory, on which loom reports any access that isn't ordered after the write.
struct Plain(loom::cell::UnsafeCell<u64>);

// SAFETY: written once before it is published, which is what loom checks.
unsafe impl Sync for Plain {}

impl Plain {
    fn new(value: u64) -> Self {
        let cell = loom::cell::UnsafeCell::new(0);
        // SAFETY: nobody else has the cell yet.
        cell.with_mut(|place| unsafe { *place = value });
        Self(cell)
    }

    fn get(&self) -> u64 {
        // SAFETY: there are no writes after `new`.
        self.0.with(|place| unsafe { *place })
    }
}

pub fn a_reader_sees_a_prefix_of_the_list_fully_built() {
    loom::model(|| {
        let list = Arc::new(List::<Plain>::default());
        let written = list.clone();
        let writer =
            thread::spawn(move || (1..=2).for_each(|value| _ = written.push(Plain::new(value))));
        let seen: Vec<u64> = list.iter().map(Plain::get).collect();
        assert!([&[][..], &[1], &[2, 1]].contains(&&seen[..]), "{seen:?}");
        writer.join().unwrap();
        assert_eq!(list.iter().count(), 2);
    });
}
