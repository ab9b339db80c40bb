//! The part of a thread's recording that other threads read.

use std::ptr;

use super::{
    counters::{Counters, PeerCounters},
    note::SharedNote,
    publish::{Counter, Frame, FrameContents, List},
    reading::CounterReading,
    stack::StackLevel,
};

#[derive(Debug)]
pub(super) struct ThreadRecord {
    /// In the order of creation, from 0.
    pub number: u32,
    /// The thread that writes it now, or 0.
    pub owner: Counter,
    pub root: StackLevel,
    pub counters: List<Counters>,
    pub counter_count: Counter,
    pub peers: List<PeerCounters>,
    pub note: SharedNote,
}

impl ThreadRecord {
    pub fn new(number: u32) -> Self {
        Self {
            number,
            owner: Counter::default(),
            root: StackLevel::default(),
            counters: List::default(),
            counter_count: Counter::default(),
            peers: List::default(),
            note: SharedNote::default(),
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
