//! Where the main thread is, and whether it computes, polls or is blocked.

use std::time::{Duration, Instant};

use mpiscope_core::{
    measure::{
        live::{Motion, Whereabouts},
        samples::{self, Sighting, ThreadState},
        sites,
    },
    profile::{OpenCall, Rank},
    recorder::{self, main_thread_mpi_ns},
};

/// What is older says nothing of the present.
const LATELY: Duration = Duration::from_secs(2);
/// A sample may be booked this long after it was taken.
const BOOKING: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
struct Reading {
    ns: u64,
    at: Instant,
}

pub struct MpiWatch {
    /// The time of all calls but polls, and when that was first seen.
    calls: Option<Reading>,
    /// That of the polls, at least half a second ago, and the share that they had before.
    polls: Option<Reading>,
    polls_percent: u64,
}

impl MpiWatch {
    pub const fn new() -> Self {
        Self { calls: None, polls: None, polls_percent: 0 }
    }

    pub fn look(&mut self) {
        let [calls, polls] =
            [false, true].map(|it| Reading { ns: main_thread_mpi_ns(it), at: Instant::now() });
        self.calls.take_if(|seen| seen.ns != calls.ns || recorder::is_paused());
        self.calls.get_or_insert(calls);
        let before = *self.polls.get_or_insert(polls);
        let passed = polls.at - before.at;
        if passed >= LATELY / 4 {
            let ns = polls.ns.saturating_sub(before.ns);
            (self.polls, self.polls_percent) =
                (Some(polls), ns.div_ceil(passed.as_nanos() as u64 / 100));
        }
    }

    pub fn whereabouts(&mut self, rank: Rank, open_call: Option<&OpenCall>) -> Whereabouts {
        /// Work that polls as it goes spends less than this in its polls.
        const TIGHT_LOOP_PERCENT: u64 = 10;
        self.look();
        let wait =
            open_call.filter(|call| !call.function.known().is_some_and(|it| it.is_polling()));
        let since = wait.map_or(LATELY, |call| Duration::from_nanos(call.elapsed_ns));
        let mut seen = samples::sightings(since.saturating_sub(BOOKING).min(LATELY));
        let is_blocked = seen.last().is_some_and(|it| it.state == ThreadState::Blocked);
        let is_mostly_in_mpi = seen.iter().filter(|it| it.is_in_mpi).count() > seen.len() / 2;
        let without_mpi = self.calls.map(|calls| calls.at.elapsed()).unwrap_or_default();
        // A rank that gets on may have polled a moment ago, and be at work now.
        let may_poll = without_mpi >= LATELY / 2 || open_call.is_some();
        let motion = match if may_poll { self.polls_percent } else { 0 } {
            TIGHT_LOOP_PERCENT.. => Motion::Polling,
            1.. if is_blocked || is_mostly_in_mpi => Motion::Polling,
            _ if is_blocked => Motion::Blocked,
            _ if seen.iter().all(|it| it.is_in_mpi) => Motion::Unseen,
            _ => Motion::Running,
        };
        let is_in_mpi = wait.is_some() || motion == Motion::Polling;
        seen.retain(|it| it.is_in_mpi == is_in_mpi);
        Whereabouts {
            rank,
            motion,
            stack: commonest(&seen).map(|it| it.stack.clone()).unwrap_or_default(),
            call: sites::latest_call(),
            without_mpi_ns: without_mpi.as_nanos() as u64,
        }
    }
}

/// The latest of those in the function and state that most have, if it has the last one's state.
fn commonest(seen: &[Sighting]) -> Option<&Sighting> {
    let function = |it: &Sighting| it.stack.last().map(|frame| frame.at_function_start());
    let alike = |one: &&Sighting| seen.iter().filter(|it| function(it) == function(one)).count();
    let state = seen.last()?.state;
    seen.iter().filter(|it| it.state == state).max_by_key(alike)
}
