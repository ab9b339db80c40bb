//! A matrix of traffic for the page: every cell rounded, and the totals and busiest pairs exact.

use std::cmp::Reverse;

use mpiscope_core::profile::{Flow, Profile, Rank};
use serde::Serialize;

use super::packed::pack;

/// By bytes, and as many again by count.
const MOST_LISTED_PAIRS: usize = 100;

#[derive(Serialize)]
pub struct Traffic {
    /// How many bins of ranks each side of the matrix has.
    bins: usize,
    cell_bytes: String,
    cell_counts: String,
    bytes: u128,
    count: u128,
    /// The part of `bytes` on the diagonal.
    own_bytes: u128,
    pairs: usize,
    busiest: Vec<Pair>,
}

/// From one bin of ranks to another.
#[derive(Clone, Copy, Serialize)]
struct Pair {
    from: u16,
    to: u16,
    count: u64,
    bytes: u64,
}

impl Pair {
    fn new(from: u16, to: u16, Flow { count, bytes }: Flow) -> Self {
        Self { from, to, count, bytes }
    }
}

impl Traffic {
    pub fn of_messages(profile: &Profile) -> Self {
        let pairs = profile.links.iter().map(|link| Pair::new(link.from, link.to, link.flow()));
        Self::new(profile, pairs.collect())
    }

    pub fn of_blocks(profile: &Profile) -> Self {
        let pairs = profile.blocks.iter().map(|cell| Pair::new(cell.from, cell.to, cell.flow));
        Self::new(profile, pairs.collect())
    }

    /// The pairs ascend by sender, and then by receiver.
    fn new(profile: &Profile, pairs: Vec<Pair>) -> Self {
        let bins = usize::from(profile.traffic_width().bin_of(Rank(profile.world_size - 1))) + 1;
        let cell = |pair: &Pair| usize::from(pair.from) * bins + usize::from(pair.to);
        let own = pairs.iter().filter(|pair| pair.from == pair.to);
        Self {
            bins,
            cell_bytes: pack(pairs.iter().map(|pair| (cell(pair), pair.bytes))),
            cell_counts: pack(pairs.iter().map(|pair| (cell(pair), pair.count))),
            bytes: pairs.iter().map(|pair| u128::from(pair.bytes)).sum(),
            count: pairs.iter().map(|pair| u128::from(pair.count)).sum(),
            own_bytes: own.map(|pair| u128::from(pair.bytes)).sum(),
            pairs: pairs.len(),
            busiest: busiest(pairs),
        }
    }
}

fn busiest(mut pairs: Vec<Pair>) -> Vec<Pair> {
    let mut listed = Vec::new();
    for weight in [|pair: &Pair| pair.bytes, |pair: &Pair| pair.count] {
        if pairs.len() > MOST_LISTED_PAIRS {
            let order = |pair: &Pair| (Reverse(weight(pair)), pair.from, pair.to);
            pairs.select_nth_unstable_by_key(MOST_LISTED_PAIRS, order);
        }
        listed.extend(pairs.iter().take(MOST_LISTED_PAIRS).copied());
    }
    listed.sort_unstable_by_key(|pair| (pair.from, pair.to));
    listed.dedup_by_key(|pair| (pair.from, pair.to));
    listed
}
