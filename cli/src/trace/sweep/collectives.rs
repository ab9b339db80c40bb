//! Brings the members of each collective together, and tells whom each waits for.
//!
//! Some waits hold in every MPI: no barrier ends before its last member has entered. Whether a
//! broadcast waits for more than its root depends on the library, and is read from the times. The
//! members' entries are joined as they come, so a collective of N ranks takes about N steps.

use std::{
    cell::RefCell,
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    rc::Rc,
};

use mpiscope_analysis::summary::WaitKind;
use mpiscope_core::{
    measure::trace::Collective,
    profile::{CommunicatorId, Rank},
};
use rustc_hash::FxHashMap;

use super::{
    faults::Faults,
    follower::Follower,
    pattern::{CollectivePattern, DataFlow},
    ties::{Arrival, BRIEF_NS, Need, Ties, USUALLY_EAGER_BYTES},
};
use crate::trace::{
    attendance::{SeriesKey, series_of},
    model::{Ns, Trace},
    paths::PathId,
};

/// One collective, on all its members.
struct Meeting<F: Follower> {
    pattern: CollectivePattern,
    /// Whether those that are missing may have been waited for.
    lacks_members: bool,
    /// How many of its members the trace holds.
    expected: usize,
    /// The first member and its call.
    example: (Rank, PathId),
    arrivals: Vec<Arrival<F>>,
    latest_ns: Ns,
    /// The arrivals before the last exit as one, and the times and places of the rest.
    before_exit: Option<Arrival<F>>,
    after_exit: BinaryHeap<Reverse<(Ns, usize)>>,
    first_exit_ns: Ns,
    root: Option<usize>,
    /// The places of the arrivals: by own rank for a prefix, and by world rank for neighbours.
    places: FxHashMap<u32, usize>,
    /// For each own rank from 1 on, all the lower ones as one.
    prefixes: Vec<Arrival<F>>,
    /// The entries to the calls that complete it, if it is nonblocking.
    returns: BTreeMap<(Ns, usize), Arrival<F>>,
    /// Whether a member has ended without one that it needs.
    is_contradicted: bool,
}

/// One rank's part in a collective.
pub struct Member<F: Follower> {
    meeting: Rc<RefCell<Meeting<F>>>,
    pub communicator: CommunicatorId,
    own_rank: u32,
    is_root: bool,
    bytes: u64,
    /// Each with whether it is a source.
    pub neighbours: Vec<(Rank, bool)>,
}

impl<F: Follower> Clone for Member<F> {
    fn clone(&self) -> Self {
        Self { meeting: self.meeting.clone(), neighbours: self.neighbours.clone(), ..*self }
    }
}

pub struct Collectives<'a, F: Follower> {
    trace: &'a Trace,
    /// Whether all ranks have all their events.
    is_whole: bool,
    /// Those that members have yet to enter.
    open: FxHashMap<(SeriesKey, u64), Rc<RefCell<Meeting<F>>>>,
}

impl<'a, F: Follower> Collectives<'a, F> {
    pub fn new(trace: &'a Trace) -> Self {
        let is_whole =
            trace.has_all_ranks() && trace.ranks.iter().all(|it| it.has_start && it.has_finished);
        Self { trace, is_whole, open: FxHashMap::default() }
    }

    /// `None` if the rank is its only member.
    pub fn post(
        &mut self,
        facts: &Collective,
        call: PathId,
        arrival: &Arrival<F>,
        faults: &mut Faults,
    ) -> Option<Member<F>> {
        if facts.members <= 1 {
            return None;
        }
        let (key, rank) =
            ((series_of(facts), facts.sequence), self.trace.threads[arrival.thread].rank);
        let meeting = match self.open.get(&key) {
            Some(meeting) => meeting.clone(),
            None => {
                let new = Rc::new(RefCell::new(self.new_meeting(facts, (rank, call), faults)));
                self.open.insert(key, new.clone());
                new
            }
        };
        if meeting.borrow_mut().enter(facts, rank, arrival) {
            faults.contradictions += u64::from(meeting.borrow().is_contradicted);
            self.open.remove(&key);
        }
        let Collective { communicator, own_rank, is_root, bytes, .. } = *facts;
        Some(Member { meeting, communicator, own_rank, is_root, bytes, neighbours: Vec::new() })
    }

    fn new_meeting(
        &self,
        facts: &Collective,
        example: (Rank, PathId),
        faults: &mut Faults,
    ) -> Meeting<F> {
        let Trace { attendance, paths, .. } = self.trace;
        let (own_function, expected) = (paths.label(example.1).function(), attendance.count(facts));
        let mut pattern = match facts.series {
            // A series' own function tells what it does, but the call that makes a request does none of that.
            Some(series) if Some(series.function) == own_function => CollectivePattern::LOOSE,
            Some(series) => CollectivePattern::of(Some(series.function)),
            None => CollectivePattern::of(own_function),
        };
        let is_one = facts.communicator != CommunicatorId::OTHERS && expected <= facts.members;
        let is_full = is_one && expected == facts.members;
        pattern.is_certain &= is_full && attendance.is_one_group(facts);
        if !is_one || !is_full && self.is_whole {
            faults.collectives.add(example);
        }
        Meeting {
            pattern,
            // Otherwise the members that aren't here lie outside the covered stretch.
            lacks_members: !is_one || !is_full && (self.is_whole || !self.trace.has_all_ranks()),
            expected: if is_one { expected as usize } else { 1 },
            example,
            arrivals: Vec::new(),
            latest_ns: Ns::MIN,
            before_exit: None,
            after_exit: BinaryHeap::new(),
            first_exit_ns: Ns::MAX,
            root: None,
            places: FxHashMap::default(),
            prefixes: Vec::new(),
            returns: BTreeMap::new(),
            is_contradicted: false,
        }
    }

    pub fn finish(&self, faults: &mut Faults) {
        self.open.values().for_each(|meeting| faults.collectives.add(meeting.borrow().example));
    }
}

impl<F: Follower> Meeting<F> {
    /// Says whether it was the last.
    fn enter(&mut self, facts: &Collective, rank: Rank, arrival: &Arrival<F>) -> bool {
        let place = self.arrivals.len();
        self.arrivals.push(arrival.clone());
        self.after_exit.push(Reverse((arrival.ns, place)));
        self.latest_ns = self.latest_ns.max(arrival.ns);
        self.root = self.root.or(facts.is_root.then_some(place));
        match self.pattern.flow {
            DataFlow::Prefix => _ = self.places.insert(facts.own_rank, place),
            DataFlow::Neighbours => _ = self.places.insert(rank.0, place),
            _ => {}
        }
        self.arrivals.len() >= self.expected
    }

    /// All ranks below this one, if they are there.
    fn below(&mut self, own_rank: u32) -> Option<&Arrival<F>> {
        while self.prefixes.len() < own_rank as usize {
            let next = &self.arrivals[*self.places.get(&(self.prefixes.len() as u32))?];
            let mut all = self.prefixes.last().cloned();
            next.join_into(&mut all);
            self.prefixes.extend(all);
        }
        self.prefixes.get((own_rank as usize).checked_sub(1)?)
    }

    /// A member can have waited only for those that entered before it left.
    fn pass_exit(&mut self, exit_ns: Ns) {
        let mut join = |Reverse((_, place)): Reverse<(Ns, usize)>| {
            self.arrivals[place].join_into(&mut self.before_exit)
        };
        if self.latest_ns < exit_ns {
            self.after_exit.drain().for_each(&mut join);
        }
        while self.after_exit.peek().is_some_and(|Reverse((ns, _))| *ns < exit_ns) {
            self.after_exit.pop().map(&mut join);
        }
        self.first_exit_ns = self.first_exit_ns.min(exit_ns);
    }
}

impl<F: Follower> Member<F> {
    pub fn enter_completion(&self, arrival: &Arrival<F>) {
        self.meeting.borrow_mut().returns.insert((arrival.ns, arrival.thread), arrival.clone());
    }

    fn needs_all(&self, flow: DataFlow) -> bool {
        flow == DataFlow::AllToAll || flow == DataFlow::ToRoot && self.is_root
    }

    pub fn need(&self) -> Need {
        let meeting = &mut *self.meeting.borrow_mut();
        let CollectivePattern { flow, is_certain, has_data } = meeting.pattern;
        let is_full = meeting.arrivals.len() >= meeting.expected;
        let entry_ns = match flow {
            _ if !is_certain || has_data && self.bytes == 0 || meeting.is_contradicted => {
                return Need::Nothing;
            }
            _ if self.needs_all(flow) => is_full.then_some(meeting.latest_ns),
            DataFlow::FromRoot if !self.is_root => {
                meeting.root.map(|root| meeting.arrivals[root].ns)
            }
            DataFlow::Prefix if self.own_rank > 0 => meeting.below(self.own_rank).map(|all| all.ns),
            _ => return Need::Nothing,
        };
        entry_ns.map_or(if is_full { Need::Nothing } else { Need::PATIENT }, Need::Entry)
    }

    pub fn end(&self, ties: &mut Ties<F>) {
        let is_contradicted = matches!(self.need(), Need::Missing { .. });
        let meeting = &mut *self.meeting.borrow_mut();
        let flow = meeting.pattern.flow;
        meeting.is_contradicted |= is_contradicted;
        ties.lacks_partner |= meeting.lacks_members;
        let last_ns = match flow {
            DataFlow::Neighbours => self.tie_to_neighbours(meeting, ties),
            _ => self.tie_to_members(meeting, ties),
        };
        let mut returns =
            meeting.returns.range((ties.entry_ns, 0)..(ties.exit_ns, 0)).map(|(_, it)| it).rev();
        let is_partner =
            |other: &&Arrival<F>| flow != DataFlow::Neighbours || self.is_neighbour(meeting, other);
        if let Some((other, last_ns)) = returns.find(is_partner).zip(last_ns)
            && ties.stalls_for(other, last_ns, self.bytes)
        {
            ties.add(other, WaitKind::Collective);
        }
    }

    /// Gives the entry of the last that it can have waited for.
    fn tie_to_members(&self, meeting: &mut Meeting<F>, ties: &mut Ties<F>) -> Option<Ns> {
        let flow = meeting.pattern.flow;
        let needed = match flow {
            DataFlow::FromRoot if !self.is_root => meeting.root.map(|root| &meeting.arrivals[root]),
            DataFlow::Prefix => meeting.below(self.own_rank),
            _ => None,
        };
        let needed = needed.filter(|needed| needed.ns <= ties.exit_ns);
        needed.inspect(|needed| ties.add(needed, WaitKind::Collective));
        let free_ns = needed.map_or(ties.entry_ns, |needed| needed.ns.max(ties.entry_ns));

        // A coarse clock may show the entry that it must have waited for at its very exit.
        meeting.pass_exit(ties.exit_ns + Ns::from(self.needs_all(flow)));
        let all = meeting.before_exit.as_ref()?;
        let has_held_all =
            meeting.arrivals.len() >= meeting.expected && meeting.latest_ns < meeting.first_exit_ns;
        let must_wait = match flow {
            DataFlow::Loose => has_held_all,
            _ => self.needs_all(flow) || self.bytes > USUALLY_EAGER_BYTES,
        };
        if must_wait || all.ns > free_ns + BRIEF_NS {
            ties.add(all, WaitKind::Collective);
        }
        Some(all.ns)
    }

    fn tie_to_neighbours(&self, meeting: &Meeting<F>, ties: &mut Ties<F>) -> Option<Ns> {
        // Format 1 doesn't name them.
        ties.lacks_partner |= self.neighbours.is_empty();
        let (exit_ns, is_large) = (ties.exit_ns, self.bytes > USUALLY_EAGER_BYTES);
        let those = |are_sources: bool| {
            let ranks = self.neighbours.iter().filter(move |it| it.1 == are_sources);
            let arrivals = ranks
                .filter_map(|(rank, _)| Some(&meeting.arrivals[*meeting.places.get(&rank.0)?]));
            arrivals.filter(move |arrival| arrival.ns <= exit_ns)
        };
        those(true).for_each(|source| ties.add(source, WaitKind::Collective));
        // A small block leaves without its receiver.
        for destination in those(false).filter(|_| is_large) {
            ties.add(destination, WaitKind::Collective);
        }
        those(true).chain(those(false)).map(|arrival| arrival.ns).max()
    }

    fn is_neighbour(&self, meeting: &Meeting<F>, other: &Arrival<F>) -> bool {
        let mut places = self.neighbours.iter().filter_map(|(rank, _)| meeting.places.get(&rank.0));
        places.any(|&place| meeting.arrivals[place].thread == other.thread)
    }
}
