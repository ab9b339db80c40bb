//! Takes a lock whose holder may have been stopped for good, by a signal or a fork.

use std::{
    sync::{Mutex, MutexGuard, TryLockError},
    thread,
    time::Duration,
};

#[derive(Clone, Copy, Debug)]
pub enum Patience {
    /// One try, for a thread of the program's that can come back later.
    None,
    /// About 100 ms.
    Brief,
}

pub fn locked_within<T>(mutex: &Mutex<T>, patience: Patience) -> Option<MutexGuard<'_, T>> {
    let tries = match patience {
        Patience::None => 1,
        Patience::Brief => 250,
    };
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
