//! Sums by key, of which each thread or rank has its own.
//!
//! A sweep goes round all threads, so it finds the table of each gone from the processor's caches. But
//! a thread has few keys at a time, and those lie in the tally itself, next to the others' tallies.

use std::hash::Hash;

use rustc_hash::FxHashMap;

#[derive(Clone)]
pub struct Tally<K> {
    recent: [Option<(K, u64)>; 4],
    older: FxHashMap<K, u64>,
}

impl<K: Copy + Eq + Hash> Tally<K> {
    pub fn new() -> Self {
        Self { recent: [None; 4], older: FxHashMap::default() }
    }

    pub fn add(&mut self, key: K, more: u64) {
        if let Some((_, sum)) = self.recent.iter_mut().flatten().find(|(known, _)| *known == key) {
            *sum = sum.saturating_add(more);
            return;
        }
        self.recent.rotate_right(1);
        if let Some((key, more)) = self.recent[0].replace((key, more)) {
            add_to(&mut self.older, key, more);
        }
    }

    pub fn sums(&self) -> FxHashMap<K, u64> {
        let mut all = self.older.clone();
        self.recent.iter().flatten().for_each(|&(key, more)| add_to(&mut all, key, more));
        all
    }
}

fn add_to<K: Eq + Hash>(sums: &mut FxHashMap<K, u64>, key: K, more: u64) {
    let sum = sums.entry(key).or_default();
    *sum = sum.saturating_add(more);
}
