//! Windows that only their own flushes move.
//!
//! Any flush takes the counters' extremes, and lets later ones skip the counters that are at rest.
//! So each window keeps what the others' flushes have passed since its own last one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::reading::Extremes;

/// Names one for the life of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowId(u64);

impl WindowId {
    pub fn fresh() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self(MADE.fetch_add(1, Relaxed))
    }
}

#[derive(Debug)]
pub(super) struct OwnWindow<Start> {
    id: WindowId,
    pub start: Start,
    /// By the address of the counters.
    pub passed: FxHashMap<usize, Extremes>,
}

/// Those that have been flushed since the last reset.
#[derive(Debug, Default)]
pub(super) struct OwnWindows<Start>(Vec<OwnWindow<Start>>);

impl<Start> OwnWindows<Start> {
    pub fn get(&self, id: WindowId) -> Option<&OwnWindow<Start>> {
        self.0.iter().find(|window| window.id == id)
    }

    /// Takes it out, and gives where it started.
    pub fn remove(&mut self, id: WindowId) -> Option<Start> {
        let at = self.0.iter().position(|window| window.id == id)?;
        Some(self.0.swap_remove(at).start)
    }

    pub fn insert(&mut self, id: WindowId, start: Start) {
        self.0.push(OwnWindow { id, start, passed: FxHashMap::default() });
    }

    /// A flush has found these counters changed, and taken these extremes.
    pub fn note_passed(&mut self, address: usize, extremes: Extremes) {
        for window in &mut self.0 {
            let passed = window.passed.entry(address).or_insert(Extremes::NONE);
            *passed = passed.and(extremes);
        }
    }
}
