//! Keeps a fork from copying a lock that one of our threads holds, as nobody would free the copy.

use std::{
    sync::atomic::{AtomicU32, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

// Statics, as fork handlers take no argument.
static FORKS: AtomicU32 = AtomicU32::new(0);
static HOLDERS: AtomicU32 = AtomicU32::new(0);

const NAP: Duration = Duration::from_micros(100);

/// For our own threads, around work that takes a lock which the program's threads take too.
pub fn held_off<R>(work: impl FnOnce() -> R) -> R {
    struct Holder;
    impl Drop for Holder {
        fn drop(&mut self) {
            HOLDERS.fetch_sub(1, SeqCst);
        }
    }
    loop {
        HOLDERS.fetch_add(1, SeqCst);
        let holder = Holder;
        if FORKS.load(SeqCst) == 0 {
            return work();
        }
        drop(holder);
        thread::sleep(NAP);
    }
}

pub fn begin(patience: Duration) {
    FORKS.fetch_add(1, SeqCst);
    let start = Instant::now();
    while HOLDERS.load(SeqCst) > 0 && start.elapsed() < patience {
        thread::sleep(NAP);
    }
}

pub fn end_in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

pub fn end_in_child() {
    FORKS.store(0, SeqCst);
    HOLDERS.store(0, SeqCst);
}
