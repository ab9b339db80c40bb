//! The figures of one launch that comparisons use.

use std::collections::{BTreeMap, BTreeSet};

use mpiscope_core::{
    function::MpiFunction,
    histogram::QuantileScratch,
    label::Label,
    profile::{Node, Profile, Sums, Tree},
};

use crate::launches::{
    BenchmarkRecord, Design, MachineSpeed, Metric, peak_memory_bytes, share_without_core,
    statistics::typical,
};

pub type NamedPath = Vec<String>;

/// Below these numbers of calls, the quantiles say nothing that the total doesn't.
const CALLS_FOR_MEDIAN: u128 = 10;
const CALLS_FOR_TAIL: u128 = 100;

/// Times are in ns, and per iteration unless they are of single calls.
pub struct PathFigures {
    pub function: Option<MpiFunction>,
    /// Whether timing decides its count.
    pub polls: bool,
    pub sums: Sums<u128>,
    /// For one rank in one iteration.
    pub calls: f64,
    /// The slowest rank's.
    pub time: f64,
    pub median: Option<f64>,
    pub tail: Option<f64>,
    /// The mean rank's main-thread time inside MPI.
    pub mpi_time: f64,
    /// The slowest rank's time in none of the children.
    pub own_time: f64,
    /// The mean rank's, with the longest tenth of the calls cut short, as interruptions are.
    pub undisturbed_own_time: f64,
    /// Its own time if every call were as quick as the quickest. 0 for a path with children, whose
    /// quickest calls may be those of other ranks.
    pub least_own_time: f64,
}

pub struct Launch {
    pub iterations: u64,
    pub time: f64,
    /// Of a benchmark's samples.
    pub median: Option<f64>,
    pub min: Option<f64>,
    pub paths: BTreeMap<NamedPath, PathFigures>,
    pub peak_memory_bytes: Option<f64>,
    pub speed: Option<MachineSpeed>,
    pub share_without_core: f64,
    /// What recording a call costs, and the profiler and build that it is the cost of.
    pub event_cost: (u32, String),
}

impl Launch {
    pub fn of(profile: &Profile) -> Self {
        let record = BenchmarkRecord::read(profile);
        let iterations = BenchmarkRecord::iterations_of(profile);
        let tree = profile.tree();
        let mut scratch = QuantileScratch::default();
        let quantiles: Vec<_> = tree
            .nodes
            .iter()
            .map(|node| scratch.quantiles(&node.durations, [0.5, 0.99, 0.9]))
            .collect();
        let per_rank = |node: &Node, sum: u128| {
            sum as f64 / f64::from(node.total.ranks.max(1)) / iterations as f64
        };
        let undisturbed = |index: usize| {
            let node = &tree.nodes[index];
            let cap = quantiles[index].map_or(0, |[.., ninth_decile]| ninth_decile);
            let capped = node
                .durations
                .samples()
                .map(|(ns, calls)| u128::from(ns.min(cap)) * u128::from(calls));
            per_rank(node, capped.sum())
        };
        let figures = |index: usize| {
            let node = &tree.nodes[index];
            // A call that holds `MPI_Init` is as long as the launcher makes it.
            let quantile = |which: usize, fewest_calls| {
                let telling = node.sums.calls >= fewest_calls && node.sums.startup_ns == 0;
                quantiles[index].filter(|_| telling).map(|at| at[which] as f64)
            };
            let time = slowest_rank_ns(profile, node) / iterations as f64;
            PathFigures {
                function: node.label.function(),
                polls: polls(&tree, index),
                sums: node.sums,
                calls: per_rank(node, node.sums.calls),
                time,
                median: quantile(0, CALLS_FOR_MEDIAN),
                tail: quantile(1, CALLS_FOR_TAIL),
                mpi_time: per_rank(node, node.sums.main_ns.saturating_sub(node.compute.sum)),
                own_time: match node.sums.main_ns {
                    0 => per_rank(node, tree.self_ns(index)),
                    _ => node.own.max.value as f64 / iterations as f64,
                },
                undisturbed_own_time: undisturbed(index)
                    - tree.children(Some(index)).map(undisturbed).sum::<f64>(),
                least_own_time: match node.durations.min() {
                    Some(ns) if tree.descendants(index).is_empty() => {
                        ns as f64 * per_rank(node, node.sums.calls)
                    }
                    _ => 0.0,
                },
            }
        };
        Self {
            iterations,
            time: record.as_ref().map_or(profile.measured.max.value as f64, |run| run.mean_ns),
            median: record.as_ref().map(|run| run.median_ns),
            min: record.map(|run| run.min_ns),
            paths: (0..tree.nodes.len()).map(|index| (tree.path(index), figures(index))).collect(),
            peak_memory_bytes: peak_memory_bytes(profile),
            speed: MachineSpeed::read(profile),
            share_without_core: share_without_core(profile),
            event_cost: (
                profile.run.event_cost_ns,
                format!("{} {:?}", profile.run.profiler_version, profile.run.build),
            ),
        }
    }

    /// One of the times. The empty path is the whole run, or a benchmark's iteration.
    pub fn time_of(&self, path: &[String], metric: Metric) -> Option<f64> {
        let (time, median, tail) = match path {
            [] => (self.time, self.median, None),
            _ => self.paths.get(path).map(|found| (found.time, found.median, found.tail))?,
        };
        match metric {
            Metric::Median => median,
            Metric::Min => self.min.filter(|_| path.is_empty()),
            Metric::Tail => tail,
            _ => Some(time),
        }
    }
}

/// After `MPI_Init`, on all threads. Where ranks share bins, the slowest bin's mean.
pub fn slowest_rank_ns(profile: &Profile, node: &Node) -> f64 {
    match node.sums.startup_ns {
        0 => node.total.max.value as f64,
        _ => {
            let most = node.bins.iter().map(|(_, sums)| sums.widen().run_ns()).max();
            most.unwrap_or(0) as f64 / f64::from(profile.bin_width().ranks())
        }
    }
}

/// A polling call, or a region that is entered once for each poll.
fn polls(tree: &Tree, index: usize) -> bool {
    let node = &tree.nodes[index];
    let calls = || {
        let below = tree.descendants(index).map(|below| &tree.nodes[below]);
        below.filter_map(|below| Some((below.label.function()?, below.sums.calls)))
    };
    match node.label {
        Label::Function(function) => function.is_polling(),
        Label::Overflow => true,
        _ => calls().any(|(function, calls)| function.is_polling() && calls == node.sums.calls),
    }
}

/// The launches of one subject, at least one a side.
pub struct Sides {
    pub base: Vec<Launch>,
    pub new: Vec<Launch>,
    pub design: Design,
}

impl Sides {
    /// Of either side.
    pub fn paths(&self) -> BTreeMap<&NamedPath, &PathFigures> {
        self.base.iter().chain(&self.new).flat_map(|launch| &launch.paths).collect()
    }

    /// A value for each launch of the base and of the new side, if all have it.
    pub fn values(&self, of: impl Fn(&Launch) -> Option<f64>) -> Option<[Vec<f64>; 2]> {
        let side = |launches: &[Launch]| launches.iter().map(&of).collect::<Option<_>>();
        Some([side(&self.base)?, side(&self.new)?])
    }

    /// A figure of a path in each launch of both sides. It is 0 in a launch that lacks the path.
    pub fn figures(&self, path: &[String], of: impl Fn(&PathFigures) -> f64) -> [Vec<f64>; 2] {
        self.values(|launch| Some(launch.paths.get(path).map_or(0.0, &of))).unwrap_or_default()
    }

    /// Notes on all launches that timing decides how often this path runs.
    pub fn mark_as_polling(&mut self, path: &[String]) {
        let launches = self.base.iter_mut().chain(&mut self.new);
        launches.filter_map(|launch| launch.paths.get_mut(path)).for_each(|path| path.polls = true);
    }

    /// The typical time on each side.
    pub fn typical(&self, path: &[String], metric: Metric) -> Option<[f64; 2]> {
        Some(self.values(|launch| launch.time_of(path, metric))?.map(|side| typical(&side)))
    }

    /// The outermost paths that only the new side has, and those that only the base has.
    pub fn added_and_removed(&self) -> (Vec<NamedPath>, Vec<NamedPath>) {
        let [base, new] = [&self.base, &self.new].map(|launches| {
            launches.iter().flat_map(|launch| launch.paths.keys()).collect::<BTreeSet<_>>()
        });
        let only = |here: &BTreeSet<&NamedPath>, there: &BTreeSet<&NamedPath>| {
            let outermost = |path: &&&NamedPath| {
                path.len() == 1 || there.contains(&path[..path.len() - 1].to_vec())
            };
            here.difference(there).filter(outermost).map(|path| path.to_vec()).collect()
        };
        (only(&new, &base), only(&base, &new))
    }
}
