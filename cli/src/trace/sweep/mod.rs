//! One pass through the steps of all threads, which matches their calls as it goes.
//!
//! It is a discrete-event simulation. Each thread runs on to its next call that may wait, posts what that
//! posts, and stops. The thread whose call ends first goes next. By then every call that began earlier has been
//! entered, so all that the ending call can have waited for is at hand. Only the messages and
//! collectives in flight are kept, and a [`Follower`] hears of each step.
//!
//! What the alignment of the clocks has left shows as a call that ends before a partner begins. Such a
//! call stands back until its partner has come. Its end then moves to just after that, and its thread's
//! later steps move with it. The shift fades, as the clocks may drift the other way.

mod collectives;
mod faults;
mod follower;
mod locks;
mod messages;
pub mod pattern;
mod requests;
mod ties;

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
};

use mpiscope_analysis::summary::WaitKind;
use mpiscope_core::profile::CommunicatorId;

pub use faults::{Envelope, Faults, Unmatched};
pub use follower::{Delivery, Follower, MatchedStep, StepKind};
use requests::{Matcher, OpenCall};
use ties::{Arrival, Need, SLOW_LATENCY_NS, Ties};

use super::{
    activity::Activity,
    model::{LATEST_NS, Ns, Trace},
    steps::{Step, Steps},
};
use crate::progress::Progress;

/// A shift loses 1 ns in this many.
const FADING_NS: Ns = 1000;

/// A turn goes on through calls that need nobody, as each change of thread finds the caches cold.
/// But a thread that only sends must not run far ahead.
const MOST_CALLS_OF_A_TURN: usize = 32;

pub struct Swept {
    /// Of each thread, on the corrected clocks.
    pub ends: Vec<Ns>,
    pub faults: Faults,
}

/// A thread on its way.
struct Runner<'a, F: Follower> {
    steps: Steps<'a>,
    /// Whether it stops at every step, as others must find it where it is.
    is_paced: bool,
    /// The step at whose end it has stopped, on the corrected clock.
    pending: Option<Step>,
    call: OpenCall<F>,
    /// How long that has stood back for a partner.
    delay_ns: Ns,
    /// How far its clock is corrected.
    shift_ns: Ns,
    now_ns: Ns,
    left_mpi_ns: Ns,
}

struct Sweep<'a, F: Follower> {
    trace: &'a Trace,
    runners: Vec<Runner<'a, F>>,
    matcher: Matcher<'a, F>,
    follower: &'a mut F,
}

/// Goes on until every thread has reached `until_ns`. The faults are right only if that is [`LATEST_NS`].
pub fn sweep<F: Follower>(trace: &Trace, follower: &mut F, until_ns: Ns) -> anyhow::Result<Swept> {
    const TURNS_FOR_A_LOOK: u32 = 1 << 14;
    let shares_mpi = Vec::from_iter(trace.ranks.iter().map(|rank| {
        trace.threads[rank.threads.clone()].iter().any(|it| it.communicates && !it.is_main())
    }));
    let runners = trace.threads.iter().enumerate().map(|(index, thread)| Runner {
        steps: Steps::of(trace, index),
        is_paced: (trace.has_locks || shares_mpi[thread.rank_index])
            && (thread.is_main() || thread.communicates),
        pending: None,
        call: OpenCall::default(),
        delay_ns: 0,
        shift_ns: 0,
        now_ns: thread.times.from,
        left_mpi_ns: thread.times.from,
    });
    let mut sweep =
        Sweep { trace, runners: runners.collect(), matcher: Matcher::new(trace), follower };

    let starts = trace.threads.iter().map(|thread| thread.times.from);
    let first_ns = starts.clone().min().unwrap_or(0);
    let all_ns = trace.end_ns(&trace.recorded_ends()).min(until_ns).abs_diff(first_ns);
    let mut due: BinaryHeap<_> = starts.zip(0..).map(Reverse).collect();
    let (mut progress, mut turns) = (Progress::new("following the trace"), 0_u32);
    while let Some(mut first) = due.peek_mut() {
        let Reverse((ns, thread)) = *first;
        match sweep.take_turn(thread, until_ns) {
            Some(next_ns) => *first = Reverse((next_ns, thread)),
            None => _ = PeekMut::pop(first),
        }
        turns = turns.wrapping_add(1);
        if turns.is_multiple_of(TURNS_FOR_A_LOOK) {
            progress.show(ns.abs_diff(first_ns), all_ns);
        }
    }
    trace.check_reads()?;
    Ok(Swept {
        ends: sweep.runners.iter().map(|it| it.now_ns).collect(),
        faults: sweep.matcher.finish(),
    })
}

impl<F: Follower> Sweep<'_, F> {
    /// Gives the time of its next turn, or `None` at its end.
    fn take_turn(&mut self, thread: usize, until_ns: Ns) -> Option<Ns> {
        match self.runners[thread].pending {
            Some(step) if step.has_effects => {
                if let Some(retry_ns) = self.leave_call(thread, step) {
                    return Some(retry_ns);
                }
            }
            Some(step) => self.leave_plain(thread, step),
            None => self.start(thread),
        }
        let mut calls = 0;
        loop {
            let runner = &mut self.runners[thread];
            runner.pending = None;
            let mut step = runner.steps.next().filter(|_| runner.now_ns < until_ns)?;
            runner.shift_ns = (runner.shift_ns - (step.to - step.from) / FADING_NS).max(0);
            (step.from, step.to) =
                (runner.now_ns, (step.to + runner.shift_ns).min(LATEST_NS).max(runner.now_ns));
            if !step.has_effects && !runner.is_paced {
                self.leave_plain(thread, step);
                continue;
            }
            self.enter(thread, step);
            let Runner { is_paced, call, .. } = &self.runners[thread];
            calls += 1;
            if *is_paced || calls == MOST_CALLS_OF_A_TURN || !self.matcher.is_settled(call, &step) {
                return Some(step.to);
            }
            self.leave_call(thread, step);
        }
    }

    fn start(&mut self, thread: usize) {
        let main = self.trace.rank_of(thread).threads.start;
        if let Some(step) = &self.runners[main].pending
            && self.runners[thread].is_paced
            && self.trace.threads[thread].has_start
        {
            self.follower.start_worker(thread, main, step);
        }
    }

    fn enter(&mut self, thread: usize, step: Step) {
        let runner = &mut self.runners[thread];
        runner.pending = Some(step);
        let may_serve_lock =
            self.trace.has_locks && self.trace.paths.activity(step.path) != Activity::Work;
        if !step.has_effects && !may_serve_lock {
            return;
        }
        let arrival = Arrival {
            thread,
            ns: step.from,
            away_since_ns: runner.left_mpi_ns,
            mark: self.follower.mark(thread),
        };
        if may_serve_lock {
            self.matcher.locks.enter_mpi(self.trace.threads[thread].rank, &arrival);
        }
        if step.has_effects {
            self.matcher.enter((&step, runner.steps.effects()), &arrival, &mut runner.call);
        }
    }

    fn leave_plain(&mut self, thread: usize, step: Step) {
        let activity = self.trace.paths.activity(step.path);
        let kind = match activity {
            Activity::Work => StepKind::Own,
            // A loop that has found nothing, or nothing that the trace tells of.
            Activity::Poll if step.to - step.from > SLOW_LATENCY_NS => StepKind::Unseen,
            Activity::Transfer | Activity::Poll => StepKind::Network,
            Activity::Blocking | Activity::Joint | Activity::Refused => StepKind::Unseen,
        };
        let (awaited, communicator) = (WaitKind::LateSender, CommunicatorId::OTHERS);
        self.follower.step(
            thread,
            &MatchedStep { step, kind, ready_ns: step.from, awaited, communicator },
            None,
        );
        let runner = &mut self.runners[thread];
        runner.now_ns = step.to;
        if activity != Activity::Work {
            runner.left_mpi_ns = step.to;
        }
    }

    /// Gives the time of the next try, if a partner has yet to come.
    fn leave_call(&mut self, thread: usize, mut step: Step) -> Option<Ns> {
        const FIRST_DELAY_NS: Ns = 1000;
        let (runner, window) = (&mut self.runners[thread], self.trace.window);
        let mut last_entry_ns = Ns::MIN;
        for awaited in &runner.call.awaited {
            match self.matcher.need(awaited) {
                Need::Entry(ns) => last_entry_ns = last_entry_ns.max(ns),
                // Outside the window, a ring may have lost the partner.
                Need::Missing { patience_ns }
                    if runner.delay_ns < patience_ns
                        && (window.from..=window.to).contains(&step.to) =>
                {
                    runner.delay_ns = FIRST_DELAY_NS.max(2 * runner.delay_ns);
                    return Some(step.to + runner.delay_ns);
                }
                Need::Missing { .. } | Need::Nothing => {}
            }
        }
        if last_entry_ns > step.to {
            runner.shift_ns += last_entry_ns + 1 - step.to;
            step.to = last_entry_ns + 1;
            let faults = &mut self.matcher.faults;
            faults.corrected_calls += 1;
            faults.correction_ns = faults.correction_ns.max(runner.shift_ns as u64);
        }

        let mut ties = Ties::new(step.from, step.to, runner.call.has_other_cause());
        self.matcher.leave(thread, &mut runner.call, &mut ties, self.follower);
        let kind = match self.trace.paths.activity(step.path) {
            _ if ties.lacks_partner => StepKind::Unseen,
            Activity::Refused => StepKind::Unseen,
            Activity::Joint => StepKind::Own,
            _ => StepKind::Network,
        };
        let communicator =
            runner.call.communicator.take().map_or(CommunicatorId::OTHERS, CommunicatorId::plain);
        let matched = MatchedStep {
            step,
            kind,
            ready_ns: ties.ready_ns(),
            awaited: ties.awaited(),
            communicator,
        };
        self.follower.step(thread, &matched, ties.partners.as_ref().map(|all| &all.mark));
        (runner.now_ns, runner.left_mpi_ns, runner.delay_ns) = (step.to, step.to, 0);
        None
    }
}
