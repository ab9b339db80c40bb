//! Starts and stops the sampler, and runs the thread that serves it.

use std::{
    mem,
    sync::{Mutex, MutexGuard},
    thread,
    time::{Duration, UNIX_EPOCH},
};

use mpiscope_core::{
    measure::{
        resident,
        samples::{Method, SamplingFacts},
        usage,
    },
    process::cpu_ns,
};

use super::{sampler::Sampler, timer};
use crate::{
    state::settings::choices::{Sampling, SamplingPlan},
    sys::{
        BRIEFLY, locked_within,
        thread::{resting, spawn},
    },
};

/// The rest after a new thread has been found is the shortest, as more may follow and be brief.
const SHORTEST_REST: Duration = Duration::from_millis(1);
const LONGEST_REST: Duration = Duration::from_millis(100);

struct SamplingState {
    sampler: Option<Sampler>,
    /// Tells a thread of ours whether it serves this sampler, or one that has ended.
    starts: u64,
    /// What was last asked for, other than an end.
    plan: SamplingPlan,
    /// Of the last sampler.
    unseen_percent: u64,
}

/// A static, as a snapshot has no other way to it.
static STATE: Mutex<SamplingState> = Mutex::new(SamplingState {
    sampler: None,
    starts: 0,
    plan: SamplingPlan::OFF,
    unseen_percent: 0,
});
/// Of the last sampler. They stand apart, as a round may hold the other lock while it waits for a disk.
static FACTS: Mutex<SamplingFacts> =
    Mutex::new(SamplingFacts { method: None, obstacle: None, has_counters: false });

/// `None` if a signal has stopped the lock's holder.
fn state() -> Option<MutexGuard<'static, SamplingState>> {
    let mut state = locked_within(&STATE, BRIEFLY)?;
    mem::forget(state.sampler.take_if(|sampler| !sampler.is_of_this_process()));
    Some(state)
}

impl SamplingState {
    fn note_progress(&mut self) {
        const BRIEF_RUN_NS: u64 = 50_000_000;
        let Some(sampler) = &self.sampler else { return };
        let unseen_ns = sampler.unseen_ns().saturating_sub(sampler.not_yet_due_ns() + BRIEF_RUN_NS);
        self.unseen_percent = unseen_ns / ((sampler.unseen_ns() + sampler.seen_ns()) / 100).max(1);
    }
}

/// Starts, changes or ends the sampling. The samples so far are kept.
pub fn follow(plan: SamplingPlan) {
    let Some(mut state) = state() else { return };
    if state.sampler.is_some() && state.plan == plan {
        return;
    }
    state.sampler.iter_mut().for_each(Sampler::book_samples);
    state.note_progress();
    state.sampler.take().iter_mut().for_each(Sampler::stop_all);
    if plan.sampling != Sampling::Off {
        (state.sampler, state.plan, state.starts) =
            (Some(Sampler::new(plan)), plan, state.starts + 1);
        let start = state.starts;
        // The first perf event of a host takes milliseconds to open, so the program doesn't wait for that.
        let _ = spawn(Box::new(move || serve(start)));
    }
}

fn serve(start: u64) {
    let mut rounds = Rounds { rest: SHORTEST_REST, ..Rounds::default() };
    let mut round = || {
        resting(|| thread::sleep(rounds.next_rest()));
        let Some(mut state) = state() else { return Some(()) };
        let is_ours = state.starts == start;
        let sampler = state.sampler.as_mut().filter(|_| is_ours)?;
        rounds.take_one(sampler);
        // One that has yet to find out says nothing.
        if sampler.facts != SamplingFacts::default() {
            *locked_within(&FACTS, BRIEFLY)? = sampler.facts;
        }
        Some(())
    };
    while round().is_some() {}
}

#[derive(Default)]
struct Rounds {
    rest: Duration,
    is_calm: bool,
    /// Since the last look for threads, and what was unseen then.
    without_look: u32,
    unseen_ns: u64,
}

impl Rounds {
    /// A round holds its rank up, and with it all that wait for that rank. So all ranks take their
    /// rounds at the same times of day, and the job is held up once, not once for each rank.
    fn next_rest(&self) -> Duration {
        let now = UNIX_EPOCH.elapsed().ok().filter(|_| self.is_calm).unwrap_or_default();
        self.rest - Duration::from_nanos((now.as_nanos() % self.rest.as_nanos()) as u64)
    }

    /// A look costs more than the rest of a round. A new thread shows by using CPU time unseen.
    fn take_one(&mut self, sampler: &mut Sampler) {
        const MOST_WITHOUT_LOOK: u32 = 8;
        /// So threads that come and go cost at most 2% of a core.
        const REST_FOR_LOOK: u32 = 50;
        let own_cpu = || Duration::from_nanos(cpu_ns(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0));
        sampler.book_samples();
        sampler.look_if_blocked();
        self.without_look = self.without_look.saturating_add(1);
        self.rest += self.rest / 2;
        let mut has_new_threads = false;
        if !sampler.is_in_vain()
            && (sampler.thin_out()
                || !self.is_calm
                || self.without_look == MOST_WITHOUT_LOOK
                || sampler.unseen_ns() > self.unseen_ns + sampler.not_yet_due_ns() / 4 * 3)
        {
            let before = own_cpu();
            has_new_threads = sampler.find_threads();
            if has_new_threads {
                self.rest = SHORTEST_REST.max(own_cpu().saturating_sub(before) * REST_FOR_LOOK);
            }
            (self.without_look, self.unseen_ns) = (0, sampler.unseen_ns());
        }
        usage::scan_if_due(has_new_threads);
        resident::look_if_due();
        let longest = sampler.longest_rest().min(LONGEST_REST);
        (self.rest, self.is_calm) = (self.rest.min(longest), self.rest >= longest);
    }
}

/// Books the samples that are still on their way.
pub fn collect() {
    if let Some(mut state) = state() {
        state.sampler.iter_mut().for_each(Sampler::book_samples);
        state.note_progress();
    }
}

pub fn facts() -> SamplingFacts {
    locked_within(&FACTS, BRIEFLY).map(|facts| *facts).unwrap_or_default()
}

/// Only of what was asked for. The report shows in any case how much time has no samples.
pub fn warnings() -> Vec<String> {
    const TOLERATED_PERCENT: u64 = 10;
    let Some(state) = state() else { return Vec::new() };
    let (facts, mut warnings) = (facts(), Vec::new());
    if timer::is_signal_taken() {
        let text = "samples are missing: the program has its own use for SIGURG, which sampling needs \
            without perf events and has left alone; annotate regions instead";
        warnings.push(text.into());
    } else if state.plan.sampling.is_asked_for() && state.unseen_percent >= TOLERATED_PERCENT {
        let which = match facts.method {
            Some(Method::Timer) => "block SIGURG",
            _ => "found no locked memory for a ring",
        };
        warnings.push(format!(
            "samples miss over {}% of the CPU time, in threads that {which} or live only for \
             milliseconds; use a pool of threads, or annotate their work",
            (state.unseen_percent / 10 * 10).min(90)
        ));
    }
    if state.plan.with_counters && !facts.has_counters && facts != SamplingFacts::default() {
        let why = match facts.method {
            Some(Method::PerfEvents) => {
                "the kernel offers no hardware counters here, as in many virtual machines"
            }
            _ => "they need perf events, which can't be used here",
        };
        warnings.push(format!("instructions and cycles were not counted: {why}"));
    }
    warnings
}
