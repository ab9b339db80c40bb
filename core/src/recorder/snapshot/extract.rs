//! Adds up a snapshot's threads, as the start of a rank's profile.

use rustc_hash::FxHashMap;

use super::read::CallSnapshot;
use crate::{
    limits::SYMBOL_BYTES,
    profile::{Part, Placement, RankBuilder, SourceLine, sort_by_cost},
    recorder::{
        counters::{CounterReading, Counters},
        paths::CallPath,
    },
};

/// A rank's profile in the making, which takes what belongs to a path of the recorder's.
#[derive(Debug)]
pub struct Extraction {
    pub(crate) builder: RankBuilder,
    /// Paths that the process made after so many are folded into `[overflow]`.
    most_paths: usize,
    /// By the path's ID.
    placements: FxHashMap<u32, Placement>,
}

/// Counters in which something was measured, and where that has gone.
#[derive(Debug)]
pub struct CounterRow<'a> {
    pub(crate) counters: &'static Counters,
    pub(crate) reading: &'a CounterReading,
    pub(crate) is_main: bool,
    pub(crate) placement: Placement,
}

impl CallSnapshot {
    /// At least as many as its profile will have.
    pub fn paths(&self) -> usize {
        let (mut count, mut highest) = (0, 0);
        for (Counters { path, .. }, _) in self.threads.iter().flat_map(|thread| &thread.paths) {
            (count, highest) = (count + 1, highest.max(path.id as usize));
        }
        highest.min(count)
    }
}

impl Extraction {
    pub(crate) fn new(builder: RankBuilder, most_paths: usize) -> Self {
        Self { builder, most_paths, placements: FxHashMap::default() }
    }

    pub(crate) fn add_calls<'a>(
        &mut self,
        snapshot: &'a CallSnapshot,
        only_thread: Option<u32>,
    ) -> Vec<CounterRow<'a>> {
        self.builder.facts.measured_ns = snapshot.measured_ns;
        self.builder.facts.threads = snapshot.threads.len() as u32;
        let paths = snapshot.paths().min(self.most_paths);
        self.builder.reserve(paths);
        self.placements.reserve(paths);
        let mut rows = Vec::with_capacity(paths);
        for thread in &snapshot.threads {
            if only_thread.is_some_and(|only| only != thread.state.number) {
                continue;
            }
            for (counters, reading) in thread.paths.iter().filter(|(_, it)| !it.measures.is_empty())
            {
                let placement = self.place(counters.path);
                rows.push(CounterRow {
                    counters,
                    reading,
                    is_main: thread.state.number == 0,
                    placement,
                });
            }
            for &(peer, [sent, received, blocks]) in &thread.peers {
                self.builder.sent(peer, sent);
                self.builder.received(peer, received);
                self.builder.received_blocks(peer, blocks);
            }
        }
        self.add_measures(&rows);
        rows
    }

    /// A path has a row for each of its sites and threads, which may be hundreds.
    fn add_measures(&mut self, rows: &[CounterRow]) {
        let (mut by_path, mut measures) = (Vec::from_iter(rows), Vec::new());
        sort_by_cost(&mut by_path, |row| row.counters.path.id.into());
        for same in by_path.chunk_by(|a, b| a.counters.path.id == b.counters.path.id) {
            measures.clear();
            measures.extend(same.iter().map(|row| &row.reading.measures));
            self.builder.add(same[0].placement, &measures);
        }
    }

    pub(crate) fn add_to_path(&mut self, path: &CallPath, part: impl Part) {
        let placement = self.place(path);
        self.builder.add_part(placement, part);
    }

    fn place(&mut self, path: &CallPath) -> Placement {
        let Some(parent) = path.parent else { return Placement::ROOT };
        if let Some(&placement) = self.placements.get(&path.id) {
            return placement;
        }
        let (parent, is_kept) = (self.place(parent), path.id as usize <= self.most_paths);
        let placement = self.builder.place(parent, path.label, is_kept);
        if is_kept {
            let source = path.source.filter(|source| source.file.len() <= SYMBOL_BYTES);
            let source =
                source.map(|source| SourceLine { file: source.file.into(), line: source.line });
            self.builder.add_source(placement, source);
            self.placements.insert(path.id, placement);
        }
        placement
    }
}
