//! Adds up a snapshot's threads, as the start of a rank's profile.

use rustc_hash::FxHashMap;

use super::{paths::CallPath, snapshot::Snapshot};
use crate::profile::{Placement, Rank, RankBuilder};

/// Which part of a snapshot to take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extract {
    pub only_thread: Option<u32>,
    /// Paths that the process made after so many are folded into `[overflow]`.
    pub most_paths: Option<usize>,
}

impl Snapshot {
    /// At least as many as its profile will have.
    pub fn paths(&self) -> usize {
        let (mut count, mut highest) = (0, 0);
        for (path, _) in self.threads.iter().flat_map(|thread| &thread.paths) {
            (count, highest) = (count + 1, highest.max(path.id as usize));
        }
        highest.min(count)
    }

    pub fn builder(&self, rank: Rank, world_size: u32, extract: Extract) -> RankBuilder {
        let mut builder = RankBuilder::new(rank, world_size, self.wall_ns);
        builder.facts.measured_ns = self.measured_ns;
        builder.facts.threads = self.threads.len() as u32;
        let most_paths = extract.most_paths.unwrap_or(usize::MAX);
        builder.reserve(self.paths().min(most_paths));

        let mut placements = FxHashMap::default();
        let is_chosen = |number| extract.only_thread.is_none_or(|only| only == number);
        for thread in self.threads.iter().filter(|thread| is_chosen(thread.state.number)) {
            for (path, reading) in thread.paths.iter().filter(|(_, it)| !it.measures.is_empty()) {
                let placement = place(path, most_paths, &mut builder, &mut placements);
                builder.add(placement, &reading.measures);
            }
            for &(peer, traffic) in &thread.peers {
                builder.sent(peer, traffic.sent);
                builder.received(peer, traffic.received);
            }
        }
        builder
    }
}

fn place(
    path: &CallPath,
    most_paths: usize,
    builder: &mut RankBuilder,
    known: &mut FxHashMap<u32, Placement>,
) -> Placement {
    let Some(parent) = path.parent else { return Placement::ROOT };
    if let Some(&placement) = known.get(&path.id) {
        return placement;
    }
    let (parent, is_kept) =
        (place(parent, most_paths, builder, known), path.id as usize <= most_paths);
    let placement = builder.place(parent, path.label, is_kept);
    if is_kept {
        known.insert(path.id, placement);
    }
    placement
}
