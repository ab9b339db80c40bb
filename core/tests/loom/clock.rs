//! A clock that the test sets.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static NOW_NS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug)]
pub struct Clock;

impl Clock {
    pub fn set(ns: u64) {
        NOW_NS.store(ns, Relaxed);
    }

    pub fn get() -> Self {
        Self
    }

    pub fn now_ns(&self) -> u64 {
        NOW_NS.load(Relaxed)
    }

    pub fn counter_ns(&self) -> Option<u64> {
        Some(self.now_ns())
    }
}
