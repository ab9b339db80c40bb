//! The happens-before graph: which calls can't end before which others have begun.
//!
//! Correcting clocks and replaying both give every step a new time, which takes the new times of
//! each call's partners. So the calls are sorted topologically once, and both walk that order.

use std::ops::Range;

use mpiscope_analysis::summary::WaitKind;

use super::model::{CallId, LATEST_NS, Ns, Trace};

/// The calls by which the members of one collective arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MeetingId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallPartner {
    Call(CallId),
    /// So many of the first arrivals. This keeps a collective of N ranks to N dependencies.
    Arrivals(MeetingId, u32),
    /// It was part of a cycle, which only a wrong match can make.
    Dropped,
}

#[derive(Clone, Copy, Debug)]
struct Dependency {
    call: CallId,
    partner: CallPartner,
    kind: WaitKind,
}

#[derive(Default)]
pub struct GraphBuilder {
    dependencies: Vec<Dependency>,
    arrivals: Vec<CallId>,
    /// Where each meeting starts in `arrivals`.
    meetings: Vec<usize>,
}

pub struct DependencyGraph {
    parts: GraphBuilder,
    /// Where each call's dependencies start, and then their end.
    firsts: Vec<usize>,
    /// Every call. Each comes after all calls that end before one of its partners begins.
    pub order: Vec<CallId>,
    pub dropped: u64,
}

impl GraphBuilder {
    pub fn add(&mut self, call: CallId, partner: CallPartner, kind: WaitKind) {
        self.dependencies.push(Dependency { call, partner, kind });
    }

    pub fn add_meeting(&mut self, arrivals: impl IntoIterator<Item = CallId>) -> MeetingId {
        self.meetings.push(self.arrivals.len());
        self.arrivals.extend(arrivals);
        MeetingId(self.meetings.len() as u32 - 1)
    }

    pub fn finish(mut self, trace: &Trace) -> DependencyGraph {
        self.dependencies.sort_unstable_by_key(|it| (it.call, it.kind));
        let mut firsts = vec![0; trace.calls.len() + 1];
        self.dependencies.iter().for_each(|it| firsts[it.call.index() + 1] += 1);
        (1..firsts.len()).for_each(|at| firsts[at] += firsts[at - 1]);
        let order = Vec::with_capacity(trace.calls.len());
        let mut graph = DependencyGraph { parts: self, firsts, order, dropped: 0 };
        graph.put_in_order(trace);
        graph
    }
}

impl DependencyGraph {
    fn of_call(&self, call: CallId) -> Range<usize> {
        self.firsts[call.index()]..self.firsts[call.index() + 1]
    }

    /// Runs each thread until a call lacks a partner, and then that partner's thread up to it. So a
    /// thread that is asked for while it is itself held up closes a cycle.
    fn put_in_order(&mut self, trace: &Trace) {
        // Each thread has entered its next call, and is at this dependency of it.
        let mut next: Vec<usize> = trace.threads.iter().map(|it| it.calls.start).collect();
        let mut checked: Vec<usize> = next.iter().map(|&call| self.firsts[call]).collect();
        let mut arrived = vec![0; self.parts.meetings.len()];
        let mut is_held_up = vec![false; trace.threads.len()];
        let mut goals: Vec<(usize, usize)> =
            trace.threads.iter().map(|it| it.calls.end).enumerate().rev().collect();

        while let Some(&(thread, goal)) = goals.last() {
            is_held_up[thread] = next[thread] < goal;
            if !is_held_up[thread] {
                goals.pop();
                continue;
            }
            if checked[thread] == self.firsts[next[thread] + 1] {
                self.order.push(CallId(next[thread] as u32));
                next[thread] += 1;
                continue;
            }
            let is_entered = |call: CallId| call.index() <= next[trace.call(call).thread as usize];
            let lacking = match self.parts.dependencies[checked[thread]].partner {
                CallPartner::Call(call) => Some(call).filter(|&call| !is_entered(call)),
                CallPartner::Arrivals(MeetingId(meeting), count) => {
                    let arrivals = &self.parts.arrivals[self.parts.meetings[meeting as usize]..];
                    let arrived = &mut arrived[meeting as usize];
                    while *arrived < count && is_entered(arrivals[*arrived as usize]) {
                        *arrived += 1;
                    }
                    (*arrived < count).then(|| arrivals[*arrived as usize])
                }
                CallPartner::Dropped => None,
            };
            match lacking.map(|call| (trace.call(call).thread as usize, call.index())) {
                None => checked[thread] += 1,
                Some((other, _)) if is_held_up[other] => {
                    self.parts.dependencies[checked[thread]].partner = CallPartner::Dropped;
                    self.dropped += 1;
                }
                Some(goal) => goals.push(goal),
            }
        }
    }
}

/// Tells when the partners of calls began. It keeps the latest of each meeting's first arrivals, so
/// a call's time must be final once it has been asked for.
pub struct Partners<'a> {
    graph: &'a DependencyGraph,
    latest: Vec<CallId>,
    /// How many of each meeting's `latest` are known.
    known: Vec<u32>,
}

impl<'a> Partners<'a> {
    pub fn new(graph: &'a DependencyGraph) -> Self {
        let GraphBuilder { arrivals, meetings, .. } = &graph.parts;
        Self { graph, latest: arrivals.clone(), known: vec![1; meetings.len()] }
    }

    /// The last call of each dependency to begin, with senders first.
    pub fn of(
        &mut self,
        call: CallId,
        entry_ns: impl Fn(CallId) -> Ns,
    ) -> impl Iterator<Item = (CallId, WaitKind)> {
        let Self { graph, latest, known } = self;
        graph.parts.dependencies[graph.of_call(call)].iter().filter_map(move |dependency| {
            let partner = match dependency.partner {
                CallPartner::Call(partner) => partner,
                CallPartner::Arrivals(MeetingId(meeting), count @ 1..) => {
                    let latest = &mut latest[graph.parts.meetings[meeting as usize]..];
                    let known = &mut known[meeting as usize];
                    for at in *known as usize..count as usize {
                        if entry_ns(latest[at - 1]) >= entry_ns(latest[at]) {
                            latest[at] = latest[at - 1];
                        }
                    }
                    *known = count.max(*known);
                    latest[count as usize - 1]
                }
                CallPartner::Arrivals(..) | CallPartner::Dropped => return None,
            };
            Some((partner, dependency.kind))
        })
    }

    /// When the last partner began.
    pub fn ready_ns(&mut self, trace: &Trace, times: &[Ns], call: CallId) -> Option<Ns> {
        let entry_ns = |call| times[trace.entry(call)];
        self.of(call, entry_ns).map(|(partner, _)| entry_ns(partner)).max()
    }
}

pub trait StepTiming {
    /// When a step outside all calls ends, if it begins at `entry_ns`.
    fn end_of_step(&mut self, step: usize, entry_ns: Ns) -> Ns;

    /// When a call ends, if it begins at `entry_ns` and its last partner at `ready_ns`.
    fn end_of_call(&mut self, call: CallId, entry_ns: Ns, ready_ns: Option<Ns>) -> Ns;
}

/// Gives every step a new time, in the graph's order. Each thread starts when it did.
pub fn retime(trace: &Trace, graph: &DependencyGraph, timing: &mut impl StepTiming) -> Vec<Ns> {
    let mut times = trace.times.clone();
    for (index, thread) in trace.threads.iter().enumerate() {
        run_to_call(trace, (index, thread.calls.start), thread.steps.start, &mut times, timing);
    }
    let mut partners = Partners::new(graph);
    for &call in &graph.order {
        let (entry, exit) = (trace.entry(call), trace.exit(call));
        let (entry_ns, ready_ns) = (times[entry], partners.ready_ns(trace, &times, call));
        let exit_ns = timing.end_of_call(call, entry_ns, ready_ns).min(LATEST_NS).max(entry_ns);
        // Regions within a call, such as a reduction's, keep their distance from its end.
        let steps = entry + 1..=exit;
        for (ns, traced_ns) in times[steps.clone()].iter_mut().zip(&trace.times[steps]) {
            *ns = entry_ns.max(exit_ns - (trace.times[exit] - traced_ns));
        }
        let next = (trace.call(call).thread as usize, call.index() + 1);
        run_to_call(trace, next, exit, &mut times, timing);
    }
    times
}

/// Up to this call of the thread or, if it has no such call, to its end.
fn run_to_call(
    trace: &Trace,
    (thread, call): (usize, usize),
    first_step: usize,
    times: &mut [Ns],
    timing: &mut impl StepTiming,
) {
    let thread = &trace.threads[thread];
    let end = match thread.calls.contains(&call) {
        true => trace.calls[call].entry as usize,
        false => thread.last_step(),
    };
    for step in first_step..end {
        times[step + 1] = timing.end_of_step(step, times[step]).min(LATEST_NS).max(times[step]);
    }
}
