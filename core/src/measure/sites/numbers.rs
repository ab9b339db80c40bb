//! Numbers the process's call sites.

use std::sync::{
    LazyLock, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use rustc_hash::FxHashMap;

use crate::{
    lock::locked,
    profile::{CodeRow, Stack},
    recorder::{CallPath, allocating, budget::make_room, shared::List},
};

/// By the path's ID and the stack.
static NUMBERS: LazyLock<Mutex<FxHashMap<(u32, Stack), u32>>> = LazyLock::new(Mutex::default);
/// Apart from the table, so that a snapshot needs no lock that a dying thread may hold.
static STACKS: LazyLock<List<Stack>> = LazyLock::new(List::default);
pub(super) static ARE_TOO_MANY: AtomicBool = AtomicBool::new(false);

/// `None` beyond the limit of sites, or of memory.
pub(super) fn number_of(path: &CallPath, stack: Stack) -> Option<u32> {
    allocating(|| {
        let mut numbers = locked(&NUMBERS);
        let (key, next) = ((path.id, stack), numbers.len());
        if let Some(&number) = numbers.get(&key) {
            return Some(number);
        } else if next >= CodeRow::MOST_RECORDED {
            ARE_TOO_MANY.store(true, Relaxed);
            return None;
        }
        make_room(&mut numbers, size_of_val(&*key.1.0)).then(|| STACKS.push(key.1.clone()))??;
        numbers.insert(key, next as u32);
        Some(next as u32)
    })?
}

/// By number.
pub(crate) fn stacks() -> Vec<&'static Stack> {
    let mut stacks: Vec<_> = STACKS.iter().collect();
    stacks.reverse();
    stacks
}
