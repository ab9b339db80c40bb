//! What transfers cost when nobody waits, and each call's time beyond that.

use litemap::LiteMap;
use mpiscope_core::{
    function::{FunctionClass, MpiFunction, Role},
    histogram::Histogram,
    label::Label,
    measure::{
        communicators::{CommunicatorRow, CommunicatorShare},
        packing::PackedCalls,
    },
    profile::{Node, Profile, SizeClass, SizeRow},
};
use serde::{Deserialize, Serialize};

use super::{modes, network::Network, parts};
use crate::code::change_sites;

/// A call this much quicker than a transfer held none: the data was buffered, or moved earlier.
const TOO_QUICK: f64 = 0.5;

/// Cold caches and shared links can make a ready transfer this much slower than expected.
const SLOW_BUT_READY: f64 = 4.0;

/// Calls that cost the same for the same size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum TransferFamily {
    PointToPoint,
    /// Point-to-point, with a datatype that has gaps.
    Packed,
    /// On a communicator of this size.
    Collective(MpiFunction, u32),
}

/// The calls of one path that could have waited.
struct WaitableCalls<'a> {
    family: TransferFamily,
    rows: Vec<SizeRow>,
    /// Only if they are all of one class of sizes.
    durations: Option<&'a Histogram>,
}

impl<'a> WaitableCalls<'a> {
    /// A collective has one for each of its communicators, in their order, as their sizes set its cost.
    fn of(node: &'a Node, world_size: u32) -> Vec<Self> {
        let shares = node.parts.communicators();
        let is_packed = !node.parts.packed_calls().rows.is_empty();
        let calls = |family, rows: &[SizeRow], is_whole: bool| {
            let rows: Vec<_> = rows.iter().filter(|row| row.calls > 0).copied().collect();
            Self {
                family,
                durations: (is_whole && rows.len() == 1 && !is_packed).then_some(&node.durations),
                rows,
            }
        };
        let on = |function, share: Option<&CommunicatorShare>| {
            let size = share.map(|share| share.size).filter(|&size| size > 0);
            TransferFamily::Collective(function, size.unwrap_or(world_size))
        };
        let all = match node.label {
            Label::Function(function) if function.role().can_idle() => match function.class() {
                FunctionClass::Collective if shares.len() > 1 => shares
                    .iter()
                    .map(|it| calls(on(function, Some(it)), &it.sizes, false))
                    .collect(),
                FunctionClass::Collective => {
                    vec![calls(on(function, shares.first()), &node.sizes, true)]
                }
                _ => vec![calls(TransferFamily::PointToPoint, &node.sizes, true)],
            },
            Label::PhaseBarrier(_) => {
                let (count, min_ns) = (node.durations.count(), node.durations.min().unwrap_or(0));
                let row = SizeRow {
                    calls: count,
                    total_ns: node.sums.total_ns,
                    min_ns,
                    ..SizeRow::default()
                };
                vec![calls(on(MpiFunction::Barrier, None), &[row], true)]
            }
            _ => Vec::new(),
        };
        if !is_packed && all.iter().all(|calls| calls.rows.is_empty()) { Vec::new() } else { all }
    }
}

fn is_probe(node: &Node) -> bool {
    node.label.function().is_some_and(|function| function.role() == Role::Probing)
}

fn mean_bytes(row: &SizeRow) -> u64 {
    (row.bytes / u128::from(row.calls)).try_into().unwrap_or(u64::MAX)
}

/// A duration that some rank often saw, and the size that it was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Sighting {
    ns: u64,
    bytes: u64,
}

/// What the ranks saw of one family and class of sizes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Sightings {
    ranks: u32,
    /// The quickest in each power of two, which bounds the size for any number of ranks.
    by_octave: LiteMap<u8, Sighting>,
}

impl Sightings {
    fn add(&mut self, sighting: Sighting) {
        let kept = self.by_octave.entry(sighting.ns.max(1).ilog2() as u8).or_insert(sighting);
        *kept = sighting.min(*kept);
    }
}

/// What transfers cost when nobody waits, as far as some ranks have seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TransferBaseline {
    seen: LiteMap<(TransferFamily, SizeClass), Sightings>,
    network: Option<Network>,
}

impl TransferBaseline {
    /// What one rank has seen.
    pub fn of(rank: &Profile) -> Self {
        // If the ranks take turns to come last, each finds the others ready once in so many calls.
        let least_share = (0.5 / f64::from(rank.world_size)).min(0.1);
        let mut baseline = Self::default();
        let moving_data = rank.nodes.iter().filter(|node| !is_probe(node) && !node.known.idle);
        for WaitableCalls { family, rows, durations } in
            moving_data.flat_map(|node| WaitableCalls::of(node, rank.world_size))
        {
            for row in &rows {
                let modes = match durations {
                    Some(durations) => modes::of_histogram(durations, least_share),
                    None => vec![modes::of_row(row)],
                };
                let seen = baseline.seen.entry((family, row.class)).or_default();
                seen.ranks = 1;
                for ns in modes {
                    seen.add(Sighting { ns: ns as u64, bytes: mean_bytes(row) });
                }
            }
        }
        // Datatypes differ, so a rank vouches only for its slowest one of each size.
        let packed = rank.nodes.iter().flat_map(|node| &node.parts.packed_calls().rows);
        for row in packed {
            let sighting = Sighting { ns: modes::of_packed(row) as u64, bytes: mean_bytes(row) };
            let seen = baseline.seen.entry((TransferFamily::Packed, row.class)).or_default();
            if seen.by_octave.values().all(|&slowest| slowest < sighting) {
                *seen = Sightings { ranks: 1, ..Sightings::default() };
                seen.add(sighting);
            }
        }
        baseline
    }

    /// Adds what other ranks have seen.
    pub fn merge(&mut self, other: Self) {
        self.network = self.network.or(other.network);
        for (key, theirs) in other.seen {
            let ours = self.seen.entry(key).or_default();
            ours.ranks = ours.ranks.saturating_add(theirs.ranks);
            theirs.by_octave.values().for_each(|&sighting| ours.add(sighting));
        }
    }

    /// The largest transfer that needs a floor; `None` if none does.
    pub fn largest_bytes(&self) -> Option<u64> {
        let sightings = self.seen.values().flat_map(|seen| seen.by_octave.values());
        sightings.map(|sighting| sighting.bytes).max()
    }

    /// Uses a measured network in place of a typical one.
    pub fn calibrate(&mut self, network: Network) {
        self.network = Some(network);
    }

    /// Fills in the idle times of one rank's profile, except those that were measured.
    pub fn estimate(&self, rank: &mut Profile) {
        let mut communicators = std::mem::take(rank.communicators_mut());
        for node in &mut rank.nodes {
            if !node.known.idle {
                self.estimate_path(node, rank.world_size, &mut communicators);
            }
            if !node.parts.communicators().is_empty() {
                *node.parts.communicators_mut() = Vec::new();
            }
        }
        *rank.communicators_mut() = communicators;
        change_sites(rank, &mut |sites| sites.iter_mut().for_each(|site| site.sizes = Vec::new()));
    }

    fn estimate_path(
        &self,
        node: &mut Node,
        world_size: u32,
        communicators: &mut [CommunicatorRow],
    ) {
        let all_calls = WaitableCalls::of(node, world_size);
        let time = |calls: &&WaitableCalls| calls.rows.iter().map(|row| row.total_ns).sum::<u128>();
        let Some(main_family) = all_calls.iter().max_by_key(time).map(|calls| calls.family) else {
            return;
        };
        // A matched receive starts with its message there.
        let is_matched =
            matches!(node.label.function(), Some(MpiFunction::Mrecv | MpiFunction::Mrecv_c));
        let is_probe = is_probe(node);
        let idle_in =
            |family: TransferFamily, row: &SizeRow, durations: Option<&Histogram>| match family {
                _ if is_matched || world_size == 1 || row.calls == 0 => 0.0,
                TransferFamily::Collective(_, 1) => 0.0,
                _ if is_probe => beyond(self.network().ns(0.0), row, durations),
                _ => beyond(self.floor_ns(family, row), row, durations),
            };
        let of_calls = |calls: &WaitableCalls| {
            calls.rows.iter().map(|row| idle_in(calls.family, row, calls.durations)).sum::<f64>()
        };
        let packed = &node.parts.packed_calls().rows;
        let packed_ns: f64 = packed.iter().map(|row| row.total_ns as f64).sum();
        let packed_idle_ns: f64 =
            packed.iter().map(|row| idle_in(TransferFamily::Packed, row, None)).sum();
        let idle_ns = all_calls.iter().map(of_calls).sum::<f64>() + packed_idle_ns;
        let idle_ns = (idle_ns as u128).min(node.sums.total_ns);

        let (shares, mut claims) = (node.parts.communicators(), Vec::new());
        for (at, share) in shares.iter().enumerate() {
            let family = all_calls.get(at).map_or(main_family, |calls| calls.family);
            let beyond_ns = share.sizes.iter().map(|row| idle_in(family, row, None)).sum();
            claims.push((beyond_ns, share.total_ns));
        }
        for (share, part_ns) in shares.iter().zip(parts::share_out(&claims, idle_ns as u64)) {
            if let Some(row) = communicators.iter_mut().find(|row| row.facts.id == share.id) {
                row.knows_idle = true;
                row.sums.idle_ns += u128::from(part_ns);
            }
        }
        parts::share_among_sites(node.parts.sites_mut(), idle_ns as u64, &|site| {
            let plain_ns: u128 = site.sizes.iter().map(|row| row.total_ns).sum();
            let in_packed_ns = site.total(|sums| sums.ns).saturating_sub(plain_ns) as f64;
            site.sizes.iter().map(|row| idle_in(main_family, row, None)).sum::<f64>()
                + in_packed_ns * packed_idle_ns / packed_ns.max(1.0)
        });
        (node.known.idle, node.sums.idle_ns) = (true, idle_ns);
        if let [(bin, only_bin)] = &mut node.bins[..] {
            only_bin.idle_ns = idle_ns as u64;
            if packed_ns > 0.0 {
                let transfer_ns = vec![(*bin, (packed_ns - packed_idle_ns) as u64)];
                *node.parts.packed_calls_mut() = PackedCalls { rows: Vec::new(), transfer_ns };
            }
        }
    }

    fn network(&self) -> Network {
        self.network.unwrap_or(Network::TYPICAL)
    }

    /// What one of the row's calls takes with every partner ready.
    fn floor_ns(&self, family: TransferFamily, row: &SizeRow) -> f64 {
        let (network, bytes) = (self.network(), mean_bytes(row) as f64);
        let rounds = match family {
            TransferFamily::PointToPoint | TransferFamily::Packed => 1.0,
            TransferFamily::Collective(_, size) => f64::from(size).log2().ceil().max(1.0),
        };
        let model_ns = rounds * network.ns(bytes);
        let Some(seen) = self.seen.get(&(family, row.class)) else { return model_ns };

        // Whoever came last had no wait. That rank may have moved more, as a root does.
        let as_large =
            self.seen.iter().filter(|((of, class), _)| *of == family && *class >= row.class);
        let quickest = as_large.filter_map(|(_, seen)| seen.by_octave.values().next()).min();
        let expected_ns = quickest
            .map(|sighting| sighting.ns as f64)
            .filter(|&ns| seen.ranks > 1 && ns <= rounds * Network::SLOWEST.ns(bytes))
            .map_or(model_ns, |ns| ns.max(model_ns));

        if family == TransferFamily::Packed {
            // Its mode is wide only as far as every rank has seen that.
            let own_ns = modes::of_row(row).max(modes::of_packed(row).min(expected_ns));
            return own_ns.min(SLOW_BUT_READY.sqrt() * expected_ns);
        }
        let ready = TOO_QUICK * network.ns(bytes)..=SLOW_BUT_READY * expected_ns;
        let for_this_size = |sighting: &Sighting| {
            sighting.ns as f64 * network.ns(bytes) / network.ns(sighting.bytes as f64)
        };
        seen.by_octave
            .values()
            .map(for_this_size)
            .find(|ns| ready.contains(ns))
            .unwrap_or(expected_ns)
    }
}

/// The row's time beyond the floor. Ready transfers scatter to both sides of it and cancel out,
/// but calls that held no transfer must not cancel the waits of others.
fn beyond(floor_ns: f64, row: &SizeRow, durations: Option<&Histogram>) -> f64 {
    let samples = durations.into_iter().flat_map(Histogram::samples);
    let too_quick = samples.take_while(|&(ns, _)| (ns as f64) < TOO_QUICK * floor_ns);
    let unspent_ns: f64 = too_quick.map(|(ns, calls)| (floor_ns - ns as f64) * calls as f64).sum();
    (row.total_ns as f64 + unspent_ns - floor_ns * row.calls as f64).max(0.0)
}
