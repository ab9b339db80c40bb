//! What is known about a run besides its measurements.

use litemap::LiteMap;
use serde::{Deserialize, Serialize};

use super::ranks::Rank;

/// What is needed to tell runs apart and to compare them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunInfo {
    /// Equal on all ranks, and unique to the run. Safe as a file name.
    pub id: String,
    pub started_unix_ms: u64,
    pub program: String,
    pub arguments: Vec<String>,
    /// `None` if MPI never started.
    pub mpi_library: Option<String>,
    /// `tsc`, `cntvct` or `os`.
    pub clock: String,
    /// `debug` or `release`; `None` for a program that was only preloaded.
    pub build: Option<String>,
    pub job_id: Option<String>,
    pub profiler_version: String,
    pub level: u8,
    /// What recording one call costs on this machine.
    pub event_cost_ns: u32,
    /// How long `MPI_Init` took.
    pub init_ns: Option<u64>,
}

/// Where the idle times come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IdleMethod {
    /// They are estimated from the calls' durations.
    #[default]
    Estimated,
    /// Those of blocking collectives are measured with a barrier; the rest are estimated.
    Synchronised,
    /// They are the waits in the run's trace. Only the `mpiscope` command works those out.
    Traced,
}

/// Who raised a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warning {
    pub first_rank: Rank,
    pub ranks: u32,
}

/// The ranks' warnings and the user's keys. Both are bounded, as each rank may bring its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    pub warnings: LiteMap<String, Warning>,
    /// Each key's value on the lowest rank that set it.
    pub keys: LiteMap<String, (Rank, String)>,
}

impl Notes {
    pub const MAX_WARNINGS: usize = 64;
    pub const MAX_KEYS: usize = 4096;

    pub fn warn(&mut self, rank: Rank, text: &str) {
        self.warnings.entry(text.into()).or_insert(Warning { first_rank: rank, ranks: 1 });
    }

    pub fn set_key(&mut self, rank: Rank, key: &str, value: &str) {
        self.keys.insert(key.into(), (rank, value.into()));
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (text, theirs) in other.warnings {
            let ours = self.warnings.entry(text).or_insert(Warning { ranks: 0, ..theirs });
            ours.first_rank = ours.first_rank.min(theirs.first_rank);
            ours.ranks = ours.ranks.saturating_add(theirs.ranks);
        }
        for (key, theirs) in other.keys {
            if self.keys.get(&key).is_none_or(|ours| theirs < *ours) {
                self.keys.insert(key, theirs);
            }
        }
        keep_first(&mut self.warnings, Self::MAX_WARNINGS);
        keep_first(&mut self.keys, Self::MAX_KEYS);
    }
}

fn keep_first<V>(map: &mut LiteMap<String, V>, most: usize) {
    let mut entries = std::mem::take(map).into_tuple_vec();
    entries.truncate(most);
    *map = LiteMap::from_sorted_store_unchecked(entries);
}
