//! The part of a thread's recording that other threads read.

use std::ptr;

use super::{
    counters::{Counters, PeerCounters},
    frame::elapsed_ns,
    note::SharedNote,
    paths::CallPath,
    pauses::Moment,
    publish::{Counter, Frame, FrameContents, List},
    reading::CounterReading,
    stack::StackLevel,
};
use crate::{process::Task, profile::ThreadUsage};

#[derive(Debug)]
pub(super) struct ThreadRecord {
    /// In the order of creation, from 0.
    pub number: u32,
    /// The thread that writes it now, or 0.
    pub owner: Counter,
    /// The same by the kernel's number.
    task: Counter,
    pub root: StackLevel,
    pub counters: List<Counters>,
    pub counter_count: Counter,
    pub peers: List<PeerCounters>,
    pub note: SharedNote,
    /// The time of outermost frames whose paths are not outermost, as they began on another thread.
    pub adopted_ns: Counter,
    /// How many blocks of the trace it has begun.
    pub trace_blocks: Counter,
    /// The ID of the path that it was in at the start of the run.
    pub path_at_start: Counter,
    /// Its times before the thread that writes it now, or before the last reset.
    earlier_times: [Counter; 2],
}

/// A thread's time in regions, with the MPI calls in them, and in MPI.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ThreadTimes {
    regions_ns: u64,
    mpi_ns: u64,
}

impl ThreadTimes {
    pub fn add_to(self, usage: &mut ThreadUsage) {
        usage.regions_ns += self.regions_ns;
        usage.mpi_ns += self.mpi_ns;
    }

    fn add(&mut self, path: &CallPath, ns: u64, is_outermost: bool) {
        match path.label.is_mpi() {
            true if path.parent.is_some_and(|parent| !parent.within_mpi) => self.mpi_ns += ns,
            false if is_outermost => self.regions_ns += ns,
            _ => {}
        }
    }
}

impl ThreadRecord {
    pub fn new(number: u32) -> Self {
        Self {
            number,
            owner: Counter::default(),
            task: Counter::default(),
            root: StackLevel::default(),
            counters: List::default(),
            counter_count: Counter::default(),
            peers: List::default(),
            note: SharedNote::default(),
            adopted_ns: Counter::default(),
            trace_blocks: Counter::default(),
            path_at_start: Counter::default(),
            earlier_times: Default::default(),
        }
    }

    pub fn task(&self) -> Task {
        Task(self.task.get() as i32)
    }

    pub fn set_task(&self, task: Task) {
        self.task.set(task.0 as u64);
    }

    fn booked_times(&self) -> ThreadTimes {
        let mut times = ThreadTimes { regions_ns: self.adopted_ns.get(), mpi_ns: 0 };
        self.counters
            .iter()
            .for_each(|it| times.add(it.path, it.total_ns.get(), it.path.is_outermost()));
        times
    }

    /// Of the thread that writes it now, with its open calls.
    pub fn times(&self, now: Moment) -> ThreadTimes {
        let (booked, [regions_ns, mpi_ns]) =
            (self.booked_times(), self.earlier_times.each_ref().map(Counter::get));
        let mut times = ThreadTimes {
            regions_ns: booked.regions_ns.saturating_sub(regions_ns),
            mpi_ns: booked.mpi_ns.saturating_sub(mpi_ns),
        };
        for (depth, open) in self.root.higher().map_while(|level| level.frame.read()).enumerate() {
            times.add(open.node.path, elapsed_ns(&open, now).unwrap_or(0), depth == 0);
        }
        times
    }

    /// Those of the calls that have ended. The next reading counts from here.
    pub fn take_times(&self) -> ThreadTimes {
        let booked = self.booked_times();
        let since = |earlier: &Counter, ns: u64| {
            let since_ns = ns.saturating_sub(earlier.get());
            earlier.set(ns);
            since_ns
        };
        let [regions, mpi] = &self.earlier_times;
        ThreadTimes {
            regions_ns: since(regions, booked.regions_ns),
            mpi_ns: since(mpi, booked.mpi_ns),
        }
    }

    /// Its counters, and the calls that were open all the while, which they don't hold yet.
    /// Counters that are not open are left out unless they are `wanted`.
    pub fn read(
        &self,
        wanted: impl Fn(&'static Counters) -> bool,
    ) -> (Vec<(&'static Counters, CounterReading)>, Vec<FrameContents<Counters>>) {
        let frames = self.root.higher().map(|level| &level.frame);
        let before: Vec<_> = frames.clone().map_while(Frame::read).collect();
        let is_open = |counters| before.iter().any(|call| ptr::eq(call.node, counters));
        let mut readings = Vec::with_capacity(self.counters.iter().filter(|it| wanted(it)).count());
        let chosen = self.counters.iter().filter(|&counters| wanted(counters) || is_open(counters));
        readings.extend(chosen.map(|counters| (counters, counters.read())));

        let mut open = Vec::new();
        for (call, frame) in before.into_iter().zip(frames) {
            if frame.read().is_some_and(|after| after.is_same_call(&call)) {
                open.push(call);
            } else if open.iter().any(|outer| ptr::eq(outer.node, call.node)) {
                // A repeat books nothing, and a new reading might hold the call that it repeats.
            } else if let Some((counters, reading)) =
                readings.iter_mut().find(|(counters, _)| ptr::eq(*counters, call.node))
            {
                // It ended meanwhile, perhaps after an hour: don't let it fall between the two.
                *reading = counters.read();
            }
        }
        (readings, open)
    }
}
