//! Work on a thread of ours, for which the caller waits only so long.

use std::{
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::Duration,
};

use mpiscope_core::lock::locked;

use super::guest::{Work, spawn_as_program, spawn_leaving};
use crate::sys::{masks, shield::catch_panic};

/// The longest that the program waits for a disk or a pipe on our account.
pub const DISK_PATIENCE: Duration = Duration::from_secs(10);

struct Mailbox<T> {
    value: Mutex<Option<T>>,
    filled: Condvar,
}

impl<T> Mailbox<T> {
    fn pair() -> (Arc<Self>, Arc<Self>) {
        let mailbox = Arc::new(Self { value: Mutex::new(None), filled: Condvar::new() });
        (mailbox.clone(), mailbox)
    }

    fn put(&self, value: T) {
        *locked(&self.value) = Some(value);
        self.filled.notify_one();
    }

    fn take_within(&self, limit: Duration) -> Option<T> {
        let waited =
            self.filled.wait_timeout_while(locked(&self.value), limit, |value| value.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.take()
    }
}

/// Work that may block for good, on a thread of its own. Without one, it is done at once.
pub struct Task<R>(Arc<Mailbox<R>>);

impl<R: Send + 'static> Task<R> {
    pub fn start(work: impl FnOnce() -> R + Send + 'static) -> Self {
        Self::start_leaving(0, work)
    }

    pub fn start_leaving(bytes: usize, work: impl FnOnce() -> R + Send + 'static) -> Self {
        Self::start_with(&|work| spawn_leaving(bytes, work), work)
    }

    /// For work that opens nothing, and needs a descriptor of the program's.
    pub fn start_as_program(work: impl FnOnce() -> R + Send + 'static) -> Self {
        Self::start_with(&spawn_as_program, work)
    }

    pub(super) fn start_with(
        hand_over: &dyn Fn(Work) -> Result<(), Work>,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> Self {
        let (ours, theirs) = Mailbox::pair();
        hand_over(Box::new(move || theirs.put(work()))).unwrap_or_else(do_here);
        Self(ours)
    }

    /// Gives the result once. The work goes on if it is not done in time.
    pub fn wait(&self, limit: Duration) -> Option<R> {
        self.0.take_within(limit)
    }
}

fn do_here(work: Work) {
    masks::without_write_signals(|| catch_panic(work));
}

/// `bytes_to_leave` are those that the caller has yet to allocate, which the thread must not take.
pub fn within<R: Send + 'static>(
    limit: Duration,
    bytes_to_leave: usize,
    work: impl FnOnce() -> R + Send + 'static,
) -> Option<R> {
    Task::start_leaving(bytes_to_leave, work).wait(limit)
}

/// Rings again and again, until it is dropped.
#[cfg(feature = "mpi")]
pub struct Alarm(Arc<Mailbox<()>>);

#[cfg(feature = "mpi")]
impl Alarm {
    /// It rings only once.
    pub fn after(delay: Duration, ring: fn()) -> Self {
        let mut ring = Some(ring);
        Self::every(delay, move || ring.take().map_or((), |ring| ring()))
    }

    pub fn every(interval: Duration, mut ring: impl FnMut() + Send + 'static) -> Self {
        let (ours, theirs) = Mailbox::pair();
        let keep_ringing = move || {
            while super::guest::resting(|| theirs.take_within(interval)).is_none() {
                ring();
            }
        };
        let _ = spawn_leaving(0, Box::new(keep_ringing));
        Self(ours)
    }
}

#[cfg(feature = "mpi")]
impl Drop for Alarm {
    fn drop(&mut self) {
        self.0.put(());
    }
}
