//! The communicators that a trace uses, as OTF2 needs them: each with its members in their order.
//!
//! A trace names its peers by their world ranks, and only a collective tells a rank's own place. So
//! the members are those that were seen to use it, and come in the world's order where none does.

use std::collections::BTreeMap;

use mpiscope_core::{
    measure::trace::{Collective, Event},
    profile::{CommunicatorId, Rank},
};
use rustc_hash::FxHashMap;

use super::library::UNDEFINED;
use crate::trace::{SeriesKey, Steps, Trace, series_of};

#[derive(Default)]
pub struct Communicators {
    /// The world is the first.
    references: FxHashMap<CommunicatorId, u32>,
    /// By reference: each member's place, or while they are gathered its own word for that.
    places: Vec<BTreeMap<Rank, u32>>,
    roots: FxHashMap<(SeriesKey, u64), Rank>,
}

impl Communicators {
    pub fn new(trace: &Trace) -> Self {
        let mut all = Self::default();
        trace.ranks.iter().for_each(|it| *all.add(CommunicatorId::WORLD, it.rank) = it.rank.0);
        all
    }

    fn add(&mut self, id: CommunicatorId, member: Rank) -> &mut u32 {
        let reference = *self.references.entry(id).or_insert_with(|| {
            self.places.push(BTreeMap::new());
            self.places.len() as u32 - 1
        });
        self.places[reference as usize].entry(member).or_insert(UNDEFINED)
    }

    pub fn add_thread(&mut self, trace: &Trace, thread: usize) {
        let (own, mut steps) = (trace.threads[thread].rank, Steps::of(trace, thread));
        while let Some(step) = steps.next() {
            for event in steps.effects().iter().filter(|_| step.has_effects) {
                match event {
                    Event::Send(it)
                    | Event::Received(it)
                    | Event::Claimed(it)
                    | Event::Freed(it) => {
                        for member in
                            [own, it.channel.peer].into_iter().filter(|it| it.0 < trace.world_size)
                        {
                            self.add(it.channel.communicator, member);
                        }
                    }
                    Event::Collective(it) => {
                        *self.add(it.communicator, own) = it.own_rank;
                        self.roots
                            .extend(it.is_root.then_some(((series_of(it), it.sequence), own)));
                    }
                    _ => {}
                }
            }
        }
    }

    /// To be called once all threads are added. Gives each communicator's members, by its reference.
    pub fn put_in_order(&mut self) -> Vec<Vec<u64>> {
        let in_order = |places: &mut BTreeMap<Rank, u32>| {
            let mut members = Vec::from_iter(places.keys().copied());
            members.sort_by_key(|member| places[member]);
            places.extend(members.iter().copied().zip(0..));
            members.into_iter().map(|member| member.0.into()).collect()
        };
        self.places.iter_mut().map(in_order).collect()
    }

    /// The communicator's reference, and this rank's place in it.
    pub fn find(&self, id: CommunicatorId, member: Rank) -> Option<(u32, u32)> {
        let reference = *self.references.get(&id)?;
        Some((reference, *self.places[reference as usize].get(&member)?))
    }

    pub fn root_of(&self, collective: &Collective) -> u32 {
        let root = self.roots.get(&(series_of(collective), collective.sequence));
        root.and_then(|&root| self.find(collective.communicator, root))
            .map_or(UNDEFINED, |(_, place)| place)
    }
}
