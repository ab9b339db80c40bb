//! Reads a thread as a row of *steps*. Each lies in one path, and lasts until the next begins.
//!
//! An MPI call is one step, with any regions that run inside it. So is a loop of polls, as the thread
//! waits in that just as in a blocking call.

use std::collections::VecDeque;

use mpiscope_core::{
    function::Role,
    measure::{polls::CHORE_NS, trace::Event},
};

use super::{
    activity::Activity,
    code::{MixId, SiteId},
    files::Events,
    model::{Ns, StretchKind, Trace, TracedRank, TracedThread},
    paths::{PathId, PathTable},
};

#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Ascends within its thread.
    pub index: u64,
    pub path: PathId,
    pub from: Ns,
    pub to: Ns,
    /// What it ends with.
    pub next_path: PathId,
    pub next_site: Option<SiteId>,
    /// Only work has one.
    pub mix: Option<MixId>,
    /// Whether events tell what this call did.
    pub has_effects: bool,
}

impl Step {
    /// With its magnitude, and for all lengths.
    pub fn kinds(&self) -> [StretchKind; 2] {
        let Self { path, next_path, next_site, .. } = *self;
        let magnitude = (self.to - self.from).max(1).ilog2() / 2;
        [Some(magnitude), None].map(|magnitude| StretchKind {
            path,
            next_path,
            next_site,
            magnitude,
        })
    }
}

/// The start of a step.
#[derive(Clone, Copy)]
struct Start {
    path: PathId,
    ns: Ns,
    /// For a poll: whether the thread has been off its core since the last.
    has_rested: bool,
}

pub struct Steps<'a> {
    paths: &'a PathTable,
    rank: &'a TracedRank,
    thread: &'a TracedThread,
    events: Events<'a>,
    /// The next event, which has a time.
    ahead: Option<Event>,
    /// `None` at the end.
    current: Option<Start>,
    count: u64,
    /// What followed a poll, and has proved to be no part of its loop.
    held_back: VecDeque<Step>,
    effects: Vec<Event>,
}

impl<'a> Steps<'a> {
    pub fn of(trace: &'a Trace, thread: usize) -> Self {
        let (rank, thread) = (trace.rank_of(thread), &trace.threads[thread]);
        let path = thread.first_path.unwrap_or(PathId::ROOT);
        let mut events = rank.file.events_of_run(thread.place);
        let mut steps = Self {
            paths: &trace.paths,
            rank,
            thread,
            ahead: events.find(|event| event.ns().is_some()),
            events,
            current: Some(Start { path, ns: thread.times.from, has_rested: false }),
            count: 0,
            held_back: VecDeque::new(),
            effects: Vec::new(),
        };
        if thread.first_path.is_none() {
            steps.up_to_next_event();
        }
        steps
    }

    /// Of the last step that has any.
    pub fn effects(&self) -> &[Event] {
        &self.effects
    }

    fn up_to_next_event(&mut self) -> Option<Step> {
        let Start { path, ns: from, .. } = self.current?;
        let event = self.ahead.take();
        let (next_path, next_site, own_ns) = match event {
            Some(Event::Enter { path, site, ns }) => {
                (self.rank.path(path), self.rank.site(site), ns)
            }
            Some(Event::Leave { to, ns }) => (self.rank.path(to), None, ns),
            Some(Event::EnterUntimed { function, ns }) => {
                let label = self.paths.untimed_label(path, function);
                (label.and_then(|label| self.paths.child(path, &label)).unwrap_or(path), None, ns)
            }
            // Without its end, the thread stops at its last event.
            _ => (PathId::ROOT, None, if self.thread.has_end { u64::MAX } else { 0 }),
        };
        let to = self.rank.ns(own_ns).max(from);
        let mut next = Start { path: next_path, ns: to, has_rested: false };
        self.effects.clear();
        for further in &mut self.events {
            match further {
                _ if further.ns().is_some() => {
                    self.ahead = Some(further);
                    break;
                }
                Event::Rested => next.has_rested = true,
                _ => self.effects.push(further),
            }
        }
        (self.current, self.count) = (event.map(|_| next), self.count + 1);
        let has_effects = !self.effects.is_empty();
        Some(Step {
            index: self.count,
            path,
            from,
            to,
            next_path,
            next_site,
            mix: None,
            has_effects,
        })
    }

    /// A step of work, or a whole call.
    fn plain(&mut self) -> Option<Step> {
        let mut step = self.up_to_next_event()?;
        let paths = self.paths;
        if paths.activity(step.path) != Activity::Work {
            let (call, parent) = (step.path, paths.parent(step.path));
            while !step.has_effects && step.next_path != parent && paths.holds(call, step.next_path)
            {
                let Some(inner) = self.up_to_next_event() else { break };
                step = Step { path: call, from: step.from, ..inner };
            }
        } else if !self.thread.mixes.is_empty() {
            step.mix = step.kinds().iter().find_map(|kind| self.thread.mixes.get(kind).copied());
        }
        Some(step)
    }

    /// Goes on from a poll that has found nothing to the end of its loop, which may be a wait.
    fn rest_of_loop(&mut self, mut polls: Step) -> Step {
        /// The loop may leave and enter some regions around its polls.
        const MOST_STEPS_BETWEEN: usize = 8;
        let paths = self.paths;
        let mut polled_ns = polls.to - polls.from;
        while paths.activity(polls.path) == Activity::Poll && !polls.has_effects {
            let Some(next) = self.current else { break };
            if paths.activity(next.path) == Activity::Work {
                let is_around =
                    paths.holds(next.path, polls.path) && self.held_back.len() < MOST_STEPS_BETWEEN;
                let between = is_around.then(|| self.plain()).flatten();
                self.held_back.extend(between);
                match between {
                    Some(step) if !step.has_effects => continue,
                    _ => break,
                }
            }
            let role = paths.label(next.path).function().map(|function| function.role());
            // An interrupt makes a gap that is long, but small beside the polling so far.
            let is_brief = next.ns - polls.to <= (polled_ns / 4).max(CHORE_NS as Ns);
            if !matches!(role, Some(Role::Polling | Role::Waiting))
                || !(is_brief || next.has_rested)
            {
                break;
            }
            let Some(call) = self.plain() else { break };
            self.held_back.clear();
            polled_ns += call.to - call.from;
            polls = Step { from: polls.from, ..call };
        }
        polls
    }
}

impl Iterator for Steps<'_> {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        if let Some(step) = self.held_back.pop_front() {
            return Some(step);
        }
        let step = self.plain()?;
        Some(if self.paths.activity(step.path) == Activity::Poll {
            self.rest_of_loop(step)
        } else {
            step
        })
    }
}
