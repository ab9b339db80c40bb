//! Takes a lock whose holder may have been stopped for good, by a signal or a fork.

use std::{
    sync::{Mutex, MutexGuard, TryLockError},
    thread,
    time::Duration,
};

/// Tries that last for about 100 ms.
pub(super) const PATIENT: u32 = 250;

pub(super) fn locked_within<T>(mutex: &Mutex<T>, tries: u32) -> Option<MutexGuard<'_, T>> {
    (0..tries).find_map(|tried| {
        // It is mostly held for a microsecond.
        match tried {
            0 => {}
            1..50 => thread::yield_now(),
            _ => thread::sleep(Duration::from_micros(500)),
        }
        match mutex.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    })
}
