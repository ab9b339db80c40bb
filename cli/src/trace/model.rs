//! The trace of all ranks, in flat lists.
//!
//! A thread is a list of *steps*. Each has a path and a time, and lasts until the next. A thread's
//! last step only marks its end. The times are a list of their own, so a replay can make another.

use std::ops::Range;

use mpiscope_core::{
    function::MpiFunction,
    measure::trace::Alignment,
    profile::{CommunicatorId, Rank, RankSet},
};

use super::paths::{PathId, PathTable};

/// On the clock that all ranks share, from the start of the first rank that was read.
pub type Ns = i64;

/// No time lies further from 0, so differences and sums of a few can't overflow.
pub const LATEST_NS: Ns = 1 << 60;

/// Ascending within a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(pub u32);

impl CallId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An MPI call that posted or completed something. Those of a thread don't overlap.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub thread: u32,
    /// Its own step.
    pub entry: u32,
    /// The step that follows it.
    pub exit: u32,
    /// Of the first thing that it did.
    pub communicator: CommunicatorId,
}

pub struct TracedThread {
    /// Among the trace's `ranks`.
    pub rank_index: usize,
    pub rank: Rank,
    pub name: String,
    /// Never empty.
    pub steps: Range<usize>,
    pub calls: Range<usize>,
    pub has_start: bool,
    pub has_end: bool,
}

impl TracedThread {
    pub fn last_step(&self) -> usize {
        self.steps.end - 1
    }

    /// Those that last.
    pub fn timed_steps(&self) -> Range<usize> {
        self.steps.start..self.last_step()
    }
}

pub struct TracedRank {
    pub rank: Rank,
    pub host: String,
    /// The main thread is the first.
    pub threads: Range<usize>,
    pub start_ns: Ns,
    /// Where the profile counts from.
    pub counted_from_ns: Ns,
    /// Whether no event was lost before those that are here.
    pub has_start: bool,
    /// Whether the events go up to `MPI_Finalize`.
    pub has_finished: bool,
    pub has_pauses: bool,
    pub alignment: Alignment,
}

#[derive(Default)]
pub struct Trace {
    pub run_id: String,
    pub world_size: u32,
    pub events: u64,
    pub paths: PathTable,
    /// Ascending.
    pub ranks: Vec<TracedRank>,
    pub threads: Vec<TracedThread>,
    pub calls: Vec<Call>,
    pub step_paths: Vec<PathId>,
    /// Of each step. They never fall within a thread.
    pub times: Vec<Ns>,
}

/// A stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    pub from: Ns,
    pub to: Ns,
}

impl TimeRange {
    pub fn ns(self) -> u64 {
        (self.to - self.from).max(0) as u64
    }

    /// How much of `from..to` lies within it.
    pub fn overlap(self, from: Ns, to: Ns) -> u64 {
        Self { from: from.max(self.from), to: to.min(self.to) }.ns()
    }

    pub fn of_step(self, times: &[Ns], step: usize) -> u64 {
        self.overlap(times[step], times[step + 1])
    }
}

impl Trace {
    pub fn call(&self, call: CallId) -> &Call {
        &self.calls[call.index()]
    }

    pub fn entry(&self, call: CallId) -> usize {
        self.call(call).entry as usize
    }

    pub fn exit(&self, call: CallId) -> usize {
        self.call(call).exit as usize
    }

    pub fn entry_ns(&self, call: CallId) -> Ns {
        self.times[self.entry(call)]
    }

    pub fn exit_ns(&self, call: CallId) -> Ns {
        self.times[self.exit(call)]
    }

    pub fn thread_of(&self, call: CallId) -> &TracedThread {
        &self.threads[self.call(call).thread as usize]
    }

    pub fn function_of(&self, call: CallId) -> Option<MpiFunction> {
        self.paths.label(self.step_paths[self.entry(call)]).function()
    }

    pub fn rank(&self, rank: Rank) -> Option<&TracedRank> {
        self.ranks.binary_search_by_key(&rank, |it| it.rank).ok().map(|at| &self.ranks[at])
    }

    pub fn main_thread(&self, rank: &TracedRank) -> &TracedThread {
        &self.threads[rank.threads.start]
    }

    pub fn is_main(&self, thread: usize) -> bool {
        self.ranks[self.threads[thread].rank_index].threads.start == thread
    }

    pub fn missing_ranks(&self) -> RankSet {
        self.ranks.iter().map(|it| it.rank).collect::<RankSet>().complement(self.world_size)
    }

    pub fn has_all_ranks(&self) -> bool {
        self.ranks.len() == self.world_size as usize
    }

    /// The end of the first rank's `MPI_Init`, from which users count.
    pub fn start_ns(&self) -> Ns {
        self.ranks.iter().map(|rank| rank.start_ns).min().unwrap_or(0)
    }

    /// Where the first rank's profile counts from.
    pub fn counted_from_ns(&self) -> Ns {
        self.ranks.iter().map(|rank| rank.counted_from_ns).min().unwrap_or(0)
    }

    /// The end of the last main thread.
    pub fn end_ns(&self, times: &[Ns]) -> Ns {
        self.ranks.iter().map(|rank| times[self.main_thread(rank).last_step()]).max().unwrap_or(0)
    }

    /// What the main threads, and all others that communicate, have events for, from the last reset on.
    pub fn covered(&self, times: &[Ns]) -> TimeRange {
        let (mut from, mut to) = (self.counted_from_ns(), self.end_ns(times));
        for (index, thread) in self.threads.iter().enumerate() {
            if self.is_main(index) || !thread.calls.is_empty() {
                if !thread.has_start {
                    from = from.max(times[thread.steps.start]);
                }
                if !thread.has_end || !self.ranks[thread.rank_index].has_finished {
                    to = to.min(times[thread.last_step()]);
                }
            }
        }
        TimeRange { from, to: to.max(from) }
    }
}
