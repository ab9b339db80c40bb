//! The job's messages for the report page: between which ranks they went, and how large they were.

use std::cmp::Reverse;

use mpiscope_core::{
    function::FunctionClass,
    profile::{Flow, Link, Profile, Rank, SizeClass},
};
use serde::Serialize;

use super::packed::pack;

/// By bytes, and as many again by count.
const MOST_LISTED_PAIRS: usize = 100;

/// A matrix with every cell rounded, and the totals and the busiest pairs exact.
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

/// The job's messages by size, each counted once. Each list has a count for each [`SizeClass`].
///
/// A point-to-point message is in the sizes of two paths, its sender's and its receiver's. Leaving
/// out the receives would not do, as `MPI_Sendrecv` and `MPI_Start` hold both ends in one count.
#[derive(Serialize)]
pub struct MessageSizes {
    point_to_point: Vec<u128>,
    collective: Vec<u128>,
    other: Vec<u128>,
}

/// The ends of the point-to-point messages of one class.
#[derive(Clone, Copy, Default)]
struct Ends {
    sends: u128,
    receives: u128,
    either: u128,
}

impl Ends {
    fn of_function(&mut self, name: &str) -> &mut u128 {
        let name = name.to_lowercase();
        match (name.contains("send"), name.contains("recv")) {
            (true, false) => &mut self.sends,
            (false, true) => &mut self.receives,
            _ => &mut self.either,
        }
    }

    fn all(self) -> u128 {
        self.sends + self.receives + self.either
    }

    /// Exact if both ends of each message were recorded.
    fn fewest_messages(self) -> u128 {
        self.all().div_ceil(2).max(self.sends).max(self.receives)
    }
}

impl MessageSizes {
    pub fn of(profile: &Profile) -> Self {
        let mut ends = [Ends::default(); SizeClass::COUNT];
        let (mut collective, mut other) = (vec![0; SizeClass::COUNT], vec![0; SizeClass::COUNT]);
        for node in &profile.nodes {
            let Some(function) = node.label.any_function() else { continue };
            for row in &node.sizes {
                let class = usize::from(row.class.0);
                let count = match function.class() {
                    FunctionClass::PointToPoint => ends[class].of_function(function.name()),
                    FunctionClass::Collective => &mut collective[class],
                    _ => &mut other[class],
                };
                *count += u128::from(row.messages);
            }
        }
        Self { point_to_point: messages(&ends, &profile.links), collective, other }
    }
}

/// Where only one end was recorded, as when a rank is missing, a message may have counted as a half.
/// The traffic tells how many did but not their sizes, so the classes that can hold them share them.
fn messages(ends: &[Ends], links: &[Link]) -> Vec<u128> {
    let of_links = |count: fn(&Link) -> u64| links.iter().map(count).map(u128::from).sum::<u128>();
    let with_one_end = of_links(|link| link.sent.count.abs_diff(link.received.count));
    let counted: u128 = ends.iter().map(|ends| ends.fewest_messages()).sum();
    let mut lacking =
        of_links(|link| link.flow().count).saturating_sub(counted).min(with_one_end.div_ceil(2));
    let mut room = ends.iter().map(|ends| ends.all()).sum::<u128>() - counted;
    let of_class = |ends: &Ends| {
        let own_room = ends.all() - ends.fewest_messages();
        let added = (lacking.saturating_mul(own_room) / room.max(1)).min(own_room);
        (lacking, room) = (lacking - added, room - own_room);
        ends.fewest_messages() + added
    };
    ends.iter().map(of_class).collect()
}
