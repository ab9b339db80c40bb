//! Carries samples from one thread's signal handler to the thread that books them.

use std::{
    cell::UnsafeCell,
    sync::atomic::{
        AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use mpiscope_core::measure::samples::SampleContext;

/// A quarter of a second at the shortest interval.
const LENGTH: usize = 256;

#[derive(Clone, Copy)]
pub struct Sample {
    pub context: SampleContext,
    pub instruction: usize,
    pub cpu_ns: u64,
}

pub struct Ring {
    samples: [UnsafeCell<Option<Sample>>; LENGTH],
    pushed: AtomicUsize,
    taken: AtomicUsize,
}

// SAFETY: the two counts give each place to one side at a time.
unsafe impl Sync for Ring {}

impl Ring {
    pub fn new() -> Self {
        Self {
            samples: [const { UnsafeCell::new(None) }; LENGTH],
            pushed: AtomicUsize::new(0),
            taken: AtomicUsize::new(0),
        }
    }

    /// Says whether there was room.
    ///
    /// # Safety
    /// No other push runs meanwhile.
    pub unsafe fn push(&self, sample: Sample) -> bool {
        let pushed = self.pushed.load(Relaxed);
        let has_room = pushed - self.taken.load(Acquire) < LENGTH;
        if has_room {
            // SAFETY: this place has been taken, and is not read until the count shows it.
            unsafe { *self.samples[pushed % LENGTH].get() = Some(sample) };
            self.pushed.store(pushed + 1, Release);
        }
        has_room
    }

    /// # Safety
    /// No other take runs meanwhile.
    pub unsafe fn take(&self) -> Option<Sample> {
        let taken =
            Some(self.taken.load(Relaxed)).filter(|&taken| taken < self.pushed.load(Acquire))?;
        // SAFETY: this place has been pushed, and is not written until the count frees it.
        let sample = unsafe { *self.samples[taken % LENGTH].get() };
        self.taken.store(taken + 1, Release);
        sample
    }
}
