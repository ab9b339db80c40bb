//! Groups of ranks that mostly keep to themselves, such as coupled models. Each is judged on its own.

use std::fmt;

use litemap::LiteMap;
use mpiscope_core::{
    histogram::Histogram,
    measure::communicators::HomeGroup,
    profile::{CommunicatorId, MAX_BINS, Node, Profile, Rank, RankBin, RankSet, Spread, Sums},
};

/// A job with more is judged as a whole.
const MOST_GROUPS: usize = 64;

pub struct RankGroup {
    /// That of its communicator. `None` for the ranks that are in no group.
    name: Option<String>,
    pub ranks: RankSet,
    /// By bin index.
    has_bin: Vec<bool>,
}

/// None unless there are at least two.
pub fn all(profile: &Profile) -> Vec<RankGroup> {
    let mut by_home = LiteMap::<Option<CommunicatorId>, Vec<&RankBin>>::new();
    profile
        .bins
        .iter()
        .for_each(|bin| by_home.entry(bin.group().map(|home| home.id)).or_default().push(bin));
    if !(2..=MOST_GROUPS).contains(&by_home.len()) {
        return Vec::new();
    }
    let group = |(id, bins): (&Option<CommunicatorId>, &Vec<&RankBin>)| {
        let mut group = RankGroup::of(bins);
        let Some(id) = id else { return Some(group) };
        let facts = &profile.communicators().iter().find(|row| row.facts.id == *id)?.facts;
        // Where some members have another home, the communicators cross, as a grid's rows and columns do.
        let unknown = profile.missing_ranks().count() + 2 * (profile.bin_width().ranks() - 1);
        let is_whole = group.ranks.count().abs_diff(facts.size) <= unknown;
        let homes = || bins.iter().filter_map(|bin| bin.group());
        let is_apart = homes().all(is_loosely_coupled)
            || homes().all(is_much_at_home) && group.has_own_code(profile);
        group.name = Some(facts.name().into());
        (is_whole && is_apart).then_some(group)
    };
    by_home.iter().map(group).collect::<Option<_>>().unwrap_or_default()
}

/// A few calls at the start and the end don't tie ranks together.
fn is_loosely_coupled(HomeGroup { calls, other_calls, .. }: HomeGroup) -> bool {
    other_calls <= (calls / 4).min(10).max(calls / 100)
}

fn is_much_at_home(home: HomeGroup) -> bool {
    home.calls >= home.other_calls / 3
}

impl RankGroup {
    fn of(bins: &[&RankBin]) -> Self {
        let mut has_bin = vec![false; MAX_BINS as usize];
        bins.iter().for_each(|bin| has_bin[usize::from(bin.index)] = true);
        let ranks = bins
            .iter()
            .flat_map(|bin| bin.first_rank.0..bin.first_rank.0.saturating_add(bin.ranks));
        Self { name: None, ranks: ranks.map(Rank).collect(), has_bin }
    }

    fn has(&self, bin: u16) -> bool {
        self.has_bin[usize::from(bin)]
    }

    /// Whether most of its MPI calls at home come from paths or sites that no other rank has.
    fn has_own_code(&self, profile: &Profile) -> bool {
        let (mut own, mut all) = (0.0, 0.0);
        let mut count = |bins: &mut dyn Iterator<Item = (u16, u64)>| {
            let (mut calls, mut is_shared) = (0.0, false);
            bins.for_each(
                |(bin, more)| if self.has(bin) { calls += more as f64 } else { is_shared = true },
            );
            (own, all) = (own + if is_shared { 0.0 } else { calls }, all + calls);
        };
        for node in
            profile.nodes.iter().filter(|node| node.label.is_mpi() && !node.parts.leaves_group())
        {
            if node.parts.sites().is_empty() {
                count(&mut node.bins.iter().map(|(bin, sums)| (*bin, sums.calls)));
            }
            for site in crate::code::grouped(node.parts.sites()) {
                count(
                    &mut site
                        .0
                        .iter()
                        .flat_map(|row| &row.bins)
                        .map(|(bin, sums)| (*bin, sums.count)),
                );
            }
        }
        own > all / 2.0
    }

    /// The mean time of its ranks outside MPI.
    pub fn compute_ns(&self, profile: &Profile) -> f64 {
        let bins = profile.bins.iter().filter(|bin| self.has(bin.index));
        bins.map(|bin| bin.compute_ns() as f64).sum::<f64>() / f64::from(self.ranks.count())
    }

    /// The profile of its ranks alone, with all paths in their places, as far as findings need it.
    pub fn part_of(&self, whole: &Profile) -> Profile {
        let bins: Vec<RankBin> =
            whole.bins.iter().filter(|bin| self.has(bin.index)).cloned().collect();
        let of_bins =
            |figure: fn(&RankBin) -> u64| spread(bins.iter().map(|bin| (bin, figure(bin))));
        let peak =
            |bin: &RankBin| Some(bin.usage()?.peak_memory_bytes?.saturating_mul(bin.ranks.into()));
        let is_member = |end: u16| self.ranks.contains(whole.traffic_width().first_rank(end));
        let mut part = Profile {
            run: whole.run.clone(),
            world_size: whole.world_size,
            ranks: self.ranks.clone(),
            ended_normally: whole.ended_normally,
            parts: whole.parts.clone(),
            wall: of_bins(|bin| bin.wall_ns),
            measured: of_bins(|bin| bin.measured_ns),
            compute: of_bins(RankBin::compute_ns),
            nodes: whole.nodes.iter().map(|node| self.part_of_node(whole, node)).collect(),
            outside: whole.outside.clone(),
            links: whole
                .links
                .iter()
                .filter(|link| is_member(link.from) && is_member(link.to))
                .copied()
                .collect(),
            bins,
            ..Profile::default()
        };
        let peaks = spread(part.bins.iter().filter_map(|bin| Some((bin, peak(bin)?))));
        part.set_peak_memory(peaks);
        part.communicators_mut().clear();
        part.outside.usage_mut().retain(|(bin, _)| self.has(*bin));
        *part.outside.series_mut() = Default::default();
        crate::code::change_sites(&mut part, &mut |rows| {
            rows.iter_mut().for_each(|row| row.bins.retain(|(bin, _)| self.has(*bin)));
            rows.retain(|row| !row.bins.is_empty());
        });
        part.change_stacks(&mut |stacks, _| {
            stacks.change_bins(&|bins| bins.retain(|(bin, _)| self.has(*bin)))
        });
        derive_own_times(&mut part);
        part
    }

    fn part_of_node(&self, whole: &Profile, node: &Node) -> Node {
        let mut part = node.clone();
        part.bins.retain(|(bin, _)| self.has(*bin));
        part.parts.usage_mut().retain(|(bin, _)| self.has(*bin));
        if part.bins.len() == node.bins.len() {
            return part;
        }
        // The durations of single calls, and the series, are known only for all groups together.
        *part.parts.series_mut() = Default::default();
        (part.sums, part.durations) = (Sums::default(), Histogram::default());
        for (_, sums) in &part.bins {
            part.sums.add(&sums.widen());
            part.durations.record(sums.total_ns / sums.calls.max(1), sums.calls);
        }
        let share = |count: u64| {
            (count as f64 * part.sums.calls as f64 / node.sums.calls.max(1) as f64) as u64
        };
        part.sizes
            .iter_mut()
            .for_each(|row| (row.calls, row.messages) = (share(row.calls), share(row.messages)));
        let bin_of = |index: u16| {
            whole.bins.binary_search_by_key(&index, |bin| bin.index).ok().map(|at| &whole.bins[at])
        };
        let of_bins = |figure: fn(&Sums<u64>) -> u64| {
            spread(part.bins.iter().filter_map(|(bin, sums)| Some((bin_of(*bin)?, figure(sums)))))
        };
        (part.total, part.main) = (of_bins(|sums| sums.total_ns), of_bins(|sums| sums.main_ns));
        part
    }
}

/// Works out each node's `own` and `compute` from the sums of its bins.
fn derive_own_times(part: &mut Profile) {
    let tree = part.tree();
    let main_ns = |node: usize, bin: u16| {
        let bins = &tree.nodes[node].bins;
        bins.binary_search_by_key(&bin, |(of, _)| *of).map_or(0, |at| bins[at].1.main_ns)
    };
    let less = |node: usize, inner: Vec<usize>| {
        let bins = part.bins.iter().filter(|bin| main_ns(node, bin.index) > 0);
        spread(bins.map(|bin| {
            (
                bin,
                inner.iter().fold(main_ns(node, bin.index), |ns, &inner| {
                    ns.saturating_sub(main_ns(inner, bin.index))
                }),
            )
        }))
    };
    let times = |node: usize| {
        let calls = [node]
            .into_iter()
            .chain(tree.descendants(node))
            .filter(|&inner| tree.nodes[inner].label.is_mpi());
        (less(node, tree.children(Some(node)).collect()), less(node, calls.collect()))
    };
    let times: Vec<_> = (0..part.nodes.len()).map(times).collect();
    part.nodes.iter_mut().zip(times).for_each(|(node, times)| (node.own, node.compute) = times);
}

/// From each bin's sum. Its ranks count as alike.
fn spread<'a>(sums: impl Iterator<Item = (&'a RankBin, u64)>) -> Spread {
    let mut all = Spread::default();
    for (bin, sum) in sums {
        all.merge(&Spread {
            ranks: bin.ranks,
            sum: sum.into(),
            ..Spread::of(bin.first_rank, sum / u64::from(bin.ranks))
        });
    }
    all
}

impl fmt::Display for RankGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.ranks.count() == 1 { "" } else { "s" };
        write!(f, "{} (rank{plural} {})", self.name.as_deref().unwrap_or("the rest"), self.ranks)
    }
}
