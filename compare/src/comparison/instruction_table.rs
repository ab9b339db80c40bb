//! The instructions of one launch, by region.

use mpiscope_core::profile::Profile;
use serde::Serialize;

use crate::launches::{BenchmarkRecord, InstructionCounts, PathInstructions};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InstructionTable {
    pub name: String,
    pub ranks: u32,
    /// The most threads that worked on one rank.
    pub threads: u32,
    /// The whole comes first, and each region after its parent.
    pub rows: Vec<InstructionRow>,
}

/// Of one iteration, children included, and without what polls.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InstructionRow {
    /// Empty for the whole.
    pub path: Vec<String>,
    pub busiest: f64,
    pub busiest_rank: u32,
    pub all_ranks: f64,
    /// Whether its own instructions are part of a loop that polls, and so left out.
    pub polls: bool,
    /// The function that runs most of its own instructions.
    pub function: Option<String>,
}

impl InstructionTable {
    /// `None` for a launch that was timed.
    pub fn of(run: &Profile) -> Option<Self> {
        let (counts, record) = (InstructionCounts::read(run)?, BenchmarkRecord::read(run)?);
        let iterations = record.plan.iterations() as f64;
        let row = |region: &PathInstructions| {
            let ranks = counts.by_rank(|own| !own.polls && own.path.starts_with(&region.path));
            let (rank, most) = ranks.iter().enumerate().rev().max_by_key(|(_, tally)| tally.all)?;
            let function = region.functions.iter().max_by_key(|(_, count)| **count);
            Some(InstructionRow {
                path: region.path.clone(),
                busiest: most.all as f64 / iterations,
                busiest_rank: rank as u32,
                all_ranks: ranks.iter().map(|tally| tally.all as f64).sum::<f64>() / iterations,
                polls: region.polls,
                function: function.map(|(name, _)| name.clone()),
            })
        };
        let rows = counts.paths.iter().map(row).collect::<Option<_>>()?;
        Some(Self { name: record.name, ranks: run.expected_ranks, threads: counts.threads, rows })
    }
}
