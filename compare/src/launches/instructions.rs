//! The instructions that a launch under callgrind has counted.
//!
//! They live in one key of the profile, as JSON. That is stored data: fields may only be added.

use std::collections::{BTreeMap, BTreeSet};

use mpiscope_core::profile::{Profile, Rank};
use serde::{Deserialize, Serialize};

const KEY: &str = "mpiscope.bench.instructions";

/// Of all counted iterations, outside MPI and the profiler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstructionCounts {
    /// The most threads that worked on one rank.
    pub threads: u32,
    pub paths: Vec<PathInstructions>,
}

/// What ran in a region and in none of its children.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathInstructions {
    /// Empty for what ran outside all regions.
    pub path: Vec<String>,
    /// Whether it is part of a loop that polls, so that timing decides its count.
    pub polls: bool,
    /// One for each rank.
    pub ranks: Vec<InstructionTally>,
    /// The costliest functions, summed over ranks.
    pub functions: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstructionTally {
    pub all: u64,
    /// The part of them that depends on chance, such as on the state in which MPI left the heap.
    pub unsteady: u64,
    /// How far `all` may be off because threads shared the work, by how much the iterations differed.
    pub scatter: u64,
}

impl std::ops::AddAssign for InstructionTally {
    fn add_assign(&mut self, other: Self) {
        self.all = self.all.saturating_add(other.all);
        self.unsteady = self.unsteady.saturating_add(other.unsteady);
        self.scatter = self.scatter.saturating_add(other.scatter);
    }
}

impl InstructionCounts {
    pub fn are_in(profile: &Profile) -> bool {
        profile.notes.keys.contains_key(KEY)
    }

    /// `None` for a launch that was timed, and for counts that are damaged.
    pub fn read(profile: &Profile) -> Option<Self> {
        let counts: Self = serde_json::from_str(&profile.notes.keys.get(KEY)?.1).ok()?;
        let has_all_ranks =
            |own: &PathInstructions| own.ranks.len() == profile.expected_ranks as usize;
        let is_whole = !counts.paths.is_empty() && profile.expected_ranks > 0;
        (is_whole && counts.paths.iter().all(has_all_ranks)).then_some(counts)
    }

    pub fn write(&self, profile: &mut Profile) {
        profile.notes.set_key(Rank(0), KEY, &serde_json::json!(self).to_string());
        profile.warn("this run counted instructions under valgrind: its times mean nothing".into());
    }

    pub fn polling_paths(&self) -> BTreeSet<&[String]> {
        self.paths.iter().filter(|own| own.polls).map(|own| &own.path[..]).collect()
    }

    /// Each rank's sum over the paths that are wanted.
    pub fn by_rank(&self, is_wanted: impl Fn(&PathInstructions) -> bool) -> Vec<InstructionTally> {
        let mut sums =
            vec![InstructionTally::default(); self.paths.first().map_or(0, |own| own.ranks.len())];
        for own in self.paths.iter().filter(|own| is_wanted(own)) {
            sums.iter_mut().zip(&own.ranks).for_each(|(sum, tally)| *sum += *tally);
        }
        sums
    }
}
