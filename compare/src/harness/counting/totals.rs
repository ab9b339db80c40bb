//! Adds up the ranks' counts, under the names that the profile gives their regions.

use std::{cmp::Reverse, collections::BTreeMap};

use mpiscope_core::{
    label::Label,
    profile::{Profile, Tree},
};
use serde::{Deserialize, Serialize};

use super::{
    dumps::{Counted, RegionNumber},
    functions,
};
use crate::launches::{InstructionCounts, InstructionTally, PathInstructions};

/// Of each region. The rest still counts, but without names.
const MOST_FUNCTIONS: usize = 32;

/// What one rank sends to rank 0.
#[derive(Debug, Serialize, Deserialize)]
pub struct RankCounts {
    threads: u32,
    regions: Vec<RegionCounts>,
}

#[derive(Debug, Serialize, Deserialize)]
struct RegionCounts {
    labels: Vec<Label>,
    polls: bool,
    scatter: u64,
    functions: BTreeMap<String, u64>,
}

impl RankCounts {
    pub(super) fn new(regions: Vec<(Vec<Label>, bool)>, mut counted: Counted) -> Self {
        let regions = regions.into_iter().enumerate().map(|(number, (labels, polls))| {
            let region = counted.regions.remove(&RegionNumber(number)).unwrap_or_default();
            let (scatter, functions) = (region.scatter(counted.iterations), region.functions);
            let polls = polls || functions.keys().any(|name| functions::is_of_mpi(name));
            RegionCounts { labels, polls, scatter, functions }
        });
        // Regions that only the set-up enters have no counts.
        let regions = regions.filter(|region| !region.functions.is_empty()).collect();
        Self { threads: counted.threads.len() as u32, regions }
    }
}

/// `ranks` are in order.
pub fn add_up(ranks: &[RankCounts], profile: &Profile) -> InstructionCounts {
    let tree = profile.tree();
    let mut paths: BTreeMap<Vec<String>, PathInstructions> = BTreeMap::new();
    let empty = |path: &Vec<String>| PathInstructions {
        path: path.clone(),
        ranks: vec![InstructionTally::default(); ranks.len()],
        ..PathInstructions::default()
    };
    paths.entry(Vec::new()).or_insert_with_key(empty);
    for (rank, counts) in ranks.iter().enumerate() {
        for region in &counts.regions {
            let path = named(&tree, &region.labels);
            for steps in 1..path.len() {
                paths.entry(path[..steps].to_vec()).or_insert_with_key(empty);
            }
            let own = paths.entry(path).or_insert_with_key(empty);
            own.polls |= region.polls;
            own.ranks[rank].scatter += region.scatter;
            for (name, &count) in &region.functions {
                let unsteady = if functions::is_unsteady(name) { count } else { 0 };
                own.ranks[rank] += InstructionTally { all: count, unsteady, scatter: 0 };
                *own.functions.entry(name.clone()).or_default() += count;
            }
        }
    }
    for own in paths.values_mut() {
        let mut functions = Vec::from_iter(std::mem::take(&mut own.functions));
        functions.sort_by_key(|(_, count)| Reverse(*count));
        own.functions = functions.into_iter().take(MOST_FUNCTIONS).collect();
    }
    let threads = ranks.iter().map(|counts| counts.threads).max().unwrap_or(0);
    InstructionCounts { threads, paths: paths.into_values().collect() }
}

/// As far as the profile has the path.
fn named(tree: &Tree, labels: &[Label]) -> Vec<String> {
    let mut node = None;
    for label in labels {
        match tree.children(node).find(|&child| tree.nodes[child].label == *label) {
            Some(child) => node = Some(child),
            None => break,
        }
    }
    node.map(|node| tree.path(node)).unwrap_or_default()
}
