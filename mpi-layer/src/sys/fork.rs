//! Keeps a fork from copying a lock that one of our threads holds, as nobody would free the copy.
//!
//! Not all such locks are ours. UCX takes one in every `mmap`, `munmap` and `madvise`, so also where
//! a thread allocates, starts or ends. So a fork waits until all of our threads rest or are gone.

use std::{
    sync::atomic::{AtomicI32, AtomicU32, AtomicUsize, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use mpiscope_core::process::{Task, keeping_errno};

// Statics, as fork handlers take no argument.
/// How many of our threads are awake, plus [`FORK`] for each fork that is under way.
static ACTIVITY: AtomicU32 = AtomicU32::new(0);
/// How many of those a fork has waited for in vain, as on a disk that hangs. Later forks don't.
static STUCK: AtomicU32 = AtomicU32::new(0);
/// The last threads to end. They run the C library's code for a while after the last of ours.
static ENDING: [AtomicI32; 8] = [const { AtomicI32::new(0) }; 8];

const FORK: u32 = 1 << 16;
const NAP: Duration = Duration::from_micros(100);

/// For a thread that is about to start, which can't yet speak for itself.
pub(super) fn note_birth() {
    ACTIVITY.fetch_add(1, SeqCst);
}

pub(super) fn note_rest() {
    STUCK.fetch_min((ACTIVITY.fetch_sub(1, SeqCst) - 1) % FORK, SeqCst);
}

/// For a thread that has had [`note_birth`].
pub(super) fn allowed_during<R>(wait: impl FnOnce() -> R) -> R {
    struct Rest;
    impl Drop for Rest {
        /// A fork that still waits doesn't hold it back, as the threads that it waits for may need this one.
        fn drop(&mut self) {
            let unless_forking = |now| (now < FORK).then_some(now + 1);
            while ACTIVITY.fetch_update(SeqCst, SeqCst, unless_forking).is_err() {
                thread::sleep(NAP);
            }
        }
    }
    note_rest();
    let _rest = Rest;
    wait()
}

pub(super) fn note_end() {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    ENDING[NEXT.fetch_add(1, SeqCst) % ENDING.len()].store(Task::current().0, SeqCst);
    note_rest();
}

pub fn begin(patience: Duration) {
    let start = Instant::now();
    let wait_until = |is_done: &dyn Fn() -> bool| {
        while !is_done() {
            if start.elapsed() >= patience {
                return false;
            }
            thread::sleep(NAP);
        }
        true
    };
    let if_all_rest = |now| (now % FORK <= STUCK.load(SeqCst)).then_some(now + FORK);
    keeping_errno(|| {
        if !wait_until(&|| ACTIVITY.fetch_update(SeqCst, SeqCst, if_all_rest).is_ok()) {
            STUCK.store(ACTIVITY.fetch_add(FORK, SeqCst) % FORK, SeqCst);
        }
        for slot in &ENDING {
            let task = slot.load(SeqCst);
            wait_until(&|| task == 0 || Task(task).cpu_ns().is_none());
            let _ = slot.compare_exchange(task, 0, SeqCst, SeqCst);
        }
    });
}

pub fn end_in_parent() {
    ACTIVITY.fetch_sub(FORK, SeqCst);
}

pub fn end_in_child() {
    ACTIVITY.store(0, SeqCst);
    STUCK.store(0, SeqCst);
}
