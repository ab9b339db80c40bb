//! The rows about the run over time.

use mpiscope_core::{
    measure::{
        resident::RankMemory,
        series::{PathSeries, PathSlot, RankSlot, SlotWidth},
    },
    profile::RankBin,
};
use serde::Serialize;

use super::breakdown_rows::BreakdownOverTime;
use crate::{breakdown::Accounts, job::Job};

/// The main threads' time in slots of one width, from the start of the run. All lists have one entry for each slot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Series {
    /// The width of a slot. The last one ends with the run.
    pub slot_ns: u64,
    /// One for each row of `per_rank`.
    pub ranks: Vec<RankOverTime>,
    /// The costliest, in the order of `paths`. An empty path, for code outside all regions, comes first.
    pub paths: Vec<PathOverTime>,
}

/// One rank, or the sum of a bin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RankOverTime {
    /// The lowest of the bin.
    pub rank: u32,
    /// Its time outside MPI.
    pub compute_ns: Vec<u64>,
    /// Its time inside MPI.
    pub mpi_ns: Vec<u64>,
    /// Of those two together.
    pub breakdown: BreakdownOverTime,
    /// Its resident memory, or the most of a bin's ranks. `None` if that was not measured.
    pub memory_bytes: Option<Vec<u64>>,
}

/// One path's self time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PathOverTime {
    /// As in `paths`.
    pub path: Vec<String>,
    /// How many the figures are over: those on which it is among the costliest.
    pub ranks: u32,
    /// Those that ended in the slot, on all these ranks.
    pub calls: Vec<u64>,
    /// The least of any rank.
    pub min_ns: Vec<u64>,
    /// The mean over ranks.
    pub mean_ns: Vec<u64>,
    /// The most of any rank.
    pub max_ns: Vec<u64>,
    /// The rank that has the most. `None` if none has any.
    pub max_rank: Vec<Option<u32>>,
}

fn by_slot<S: Default + Copy, T>(slots: &[S], all: usize, figure: impl Fn(S) -> T) -> Vec<T> {
    (0..all).map(|at| figure(slots.get(at).copied().unwrap_or_default())).collect()
}

/// A rank that has ended keeps its last figure.
fn memory_by_slot(memory: &RankMemory, width: SlotWidth, all: usize) -> Vec<u64> {
    let mut memory = memory.clone();
    memory.widen(width);
    let slot = |at: usize| memory.slots.get(at / (memory.width.ns() / width.ns()) as usize);
    let kib = |at| slot(at).or(memory.slots.last()).map_or(0, |slot| slot.resident_kib);
    (0..all).map(|at| u64::from(kib(at)) << 10).collect()
}

/// `order` is that of the summary's paths.
pub(super) fn series(accounts: &Accounts, order: &[usize]) -> Option<Series> {
    let Job { profile, tree, .. } = &accounts.job;
    let all = Some(accounts.job.slots()).filter(|&all| all > 0)?;
    let of_rank = |(at, bin): (usize, &RankBin)| {
        let list = |figure: fn(RankSlot) -> u64| by_slot(bin.series(), all, figure);
        RankOverTime {
            rank: bin.first_rank.0,
            compute_ns: list(|slot| slot.compute_ns),
            mpi_ns: list(|slot| slot.mpi_ns),
            breakdown: BreakdownOverTime::of_bin(accounts, at),
            memory_bytes: bin
                .memory()
                .map(|memory| memory_by_slot(memory, profile.slot_width(), all)),
        }
    };
    let of_path = |(at, series): (Option<usize>, &PathSeries)| {
        let list = |figure: &dyn Fn(PathSlot) -> u64| by_slot(&series.slots, all, figure);
        PathOverTime {
            path: at.map(|node| tree.path(node)).unwrap_or_default(),
            ranks: series.ranks,
            calls: list(&|slot| slot.calls),
            min_ns: list(&|slot| slot.min_ns),
            mean_ns: list(&|slot| slot.sum_ns / u64::from(series.ranks)),
            max_ns: list(&|slot| slot.max_ns),
            max_rank: by_slot(&series.slots, all, |slot| {
                (slot.max_ns > 0).then_some(slot.max_rank.0)
            }),
        }
    };
    let of_nodes = order.iter().map(|&node| (Some(node), profile.nodes[node].parts.series()));
    let paths = [(None, profile.outside.series())].into_iter().chain(of_nodes);
    Some(Series {
        slot_ns: profile.slot_width().ns(),
        ranks: profile.bins.iter().enumerate().map(of_rank).collect(),
        paths: paths.filter(|(_, series)| series.ranks > 0).map(of_path).collect(),
    })
}
