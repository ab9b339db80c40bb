//! Takes locks that a panic may have poisoned, or whose holder a signal or a fork may have stopped.

use std::{
    sync::{Mutex, MutexGuard, PoisonError, TryLockError},
    thread,
    time::{Duration, Instant},
};

use crate::process::keeping_errno;

/// The wait for a lock that is held only briefly, unless its holder has been stopped for good.
pub const BRIEFLY: Duration = Duration::from_millis(100);

/// A panic that was caught must not make every later lock fail.
#[inline]
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    match mutex.try_lock() {
        Ok(guard) => guard,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => wait_for(mutex),
    }
}

/// A wait may set `errno`, which is the program's.
#[cold]
fn wait_for<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    keeping_errno(|| mutex.lock().unwrap_or_else(PoisonError::into_inner))
}

pub fn locked_within<T>(mutex: &Mutex<T>, limit: Duration) -> Option<MutexGuard<'_, T>> {
    let mut since = None;
    loop {
        match mutex.try_lock() {
            Ok(guard) => return Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => wait_a_little(&mut since, limit)?,
        }
    }
}

fn wait_a_little(since: &mut Option<Instant>, limit: Duration) -> Option<()> {
    // Most locks are held for a microsecond, and the shortest sleep takes far longer.
    const NAP: Duration = Duration::from_micros(100);
    match since.get_or_insert_with(Instant::now).elapsed() {
        waited if waited >= limit => return None,
        waited if waited < NAP => thread::yield_now(),
        _ => keeping_errno(|| thread::sleep(NAP)),
    }
    Some(())
}
