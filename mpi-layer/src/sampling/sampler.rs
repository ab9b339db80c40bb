//! Finds the threads, gives each its timer, and books their samples.

use std::{
    process,
    sync::{Mutex, MutexGuard, OnceLock, atomic::Ordering::SeqCst},
    thread,
    time::Duration,
};

use litemap::LiteMap;
use mpiscope_core::{
    memory,
    process::{Task, cpu_ns},
};

use super::{
    handler::{self, MOST_THREADS, SHARED, SIGNAL, SampledThread},
    timers::{self, Timer},
};
use crate::{
    state::settings::choices::Sampling,
    sys::{BRIEFLY, addresses, fork, locked_within, signals::timer_signal, thread::spawn},
};

/// How often to look for new threads: soon again after one was found, as they may be brief.
const ROUNDS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_millis(80);

const LONGEST_TICK: Duration = Duration::from_millis(10);

struct Sampler {
    interval: Duration,
    threads: LiteMap<Task, Watch>,
    /// Of [`SHARED`], those that are made and serve no thread.
    spare_numbers: Vec<usize>,
    round: u64,
    /// The process's CPU clock at the start, less the time that samples stood for by then.
    unseen_from_ns: u64,
    started_at_ns: u64,
    /// At the last look for threads.
    unseen_then_ns: u64,
    rounds_without_look: u32,
}

#[derive(Clone, Copy)]
enum Watch {
    Sampled {
        number: usize,
    },
    /// It may block the signal only while it starts, so it is looked at again, ever less often.
    Waiting {
        since_round: u64,
    },
}

struct SamplingState {
    sampler: Option<Sampler>,
    /// Tells a thread of ours whether it serves this sampler, or one that has ended.
    starts: u64,
    /// Of the last sampler.
    unseen_percent: u64,
}

static STATE: Mutex<SamplingState> =
    Mutex::new(SamplingState { sampler: None, starts: 0, unseen_percent: 0 });

/// `None` if a signal has stopped the lock's holder.
fn state() -> Option<MutexGuard<'static, SamplingState>> {
    locked_within(&STATE, BRIEFLY)
}

/// Starts, changes or ends the sampling. The samples so far are kept.
pub fn follow(sampling: Sampling) {
    let Some(mut state) = state() else { return };
    if let Some(sampler) = state.sampler.take() {
        handler::delete_timers();
        sampler.book_samples();
        state.unseen_percent = sampler.unseen_percent();
    }
    let Sampling::Every(interval) = sampling else { return };
    if !timer_signal::claim(SIGNAL, handler::on_signal, handler::give_way) {
        return SHARED.is_taken.store(true, SeqCst);
    }
    SHARED.process.store(process::id(), SeqCst);
    let mut sampler = Sampler::new(interval);
    sampler.find_threads();
    (state.sampler, state.starts) = (Some(sampler), state.starts + 1);
    let start = state.starts;
    // Without the thread, the rings fill, and the report says how much was not seen.
    let _ = spawn(Box::new(move || serve(start)));
}

fn serve(start: u64) {
    let round = |is_calm: bool| {
        let Some(mut state) = state() else { return Some(false) };
        let is_ours = state.starts == start;
        let sampler = state.sampler.as_mut().filter(|_| is_ours)?;
        if !timer_signal::is_still_ours(SIGNAL) {
            handler::give_way();
        }
        sampler.book_samples();
        (!SHARED.is_taken.load(SeqCst))
            .then(|| (!is_calm || sampler.is_look_due()) && sampler.find_threads())
    };
    let mut pause = *ROUNDS.start();
    loop {
        thread::sleep(pause);
        pause = match fork::held_off(|| round(pause == *ROUNDS.end())) {
            Some(true) => *ROUNDS.start(),
            Some(false) => (pause + pause / 4).min(*ROUNDS.end()),
            None => return,
        };
    }
}

/// Books the samples that are still on their way.
pub fn collect() {
    if let Some(SamplingState { sampler: Some(sampler), .. }) = state().as_deref() {
        sampler.book_samples();
    }
}

pub fn warnings() -> Option<String> {
    const TOLERATED_PERCENT: u64 = 10;
    if SHARED.is_taken.load(SeqCst) {
        return Some(
            "samples are missing: the program has its own use for SIGURG, which sampling needs and \
             has left alone; annotate regions instead"
                .into(),
        );
    }
    let state = state()?;
    let unseen_percent =
        state.sampler.as_ref().map_or(state.unseen_percent, Sampler::unseen_percent);
    (unseen_percent >= TOLERATED_PERCENT).then(|| {
        format!(
            "samples miss over {}% of the CPU time, in threads that block SIGURG or live only for \
             milliseconds; use a pool of threads, or annotate their work",
            (unseen_percent / 10 * 10).min(90)
        )
    })
}

fn sampled_thread(number: usize) -> Option<&'static SampledThread> {
    SHARED.threads.get(number).and_then(OnceLock::get).copied()
}

fn process_cpu_ns() -> u64 {
    cpu_ns(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

impl Sampler {
    fn new(interval: Duration) -> Self {
        let started_at_ns = process_cpu_ns();
        Self {
            interval,
            threads: LiteMap::new(),
            spare_numbers: (0..MOST_THREADS)
                .take_while(|&number| sampled_thread(number).is_some())
                .collect(),
            round: 0,
            unseen_from_ns: started_at_ns.wrapping_sub(SHARED.seen_ns.load(SeqCst)),
            started_at_ns,
            unseen_then_ns: 0,
            rounds_without_look: 0,
        }
    }

    /// A look costs far more than the rest of a round. A new thread shows by using CPU time unseen.
    fn is_look_due(&mut self) -> bool {
        const MOST_ROUNDS: u32 = 12;
        self.rounds_without_look += 1;
        let more_unseen =
            Duration::from_nanos(self.unseen_ns().saturating_sub(self.unseen_then_ns));
        self.rounds_without_look == MOST_ROUNDS || more_unseen > 2 * self.interval
    }

    fn unseen_ns(&self) -> u64 {
        process_cpu_ns()
            .wrapping_sub(self.unseen_from_ns)
            .saturating_sub(SHARED.seen_ns.load(SeqCst))
    }

    /// Says whether there was a new one.
    fn find_threads(&mut self) -> bool {
        (self.unseen_then_ns, self.rounds_without_look) = (self.unseen_ns(), 0);
        if !has_memory() {
            return false;
        }
        let (mut gone, mut is_any_new) = (std::mem::take(&mut self.threads), false);
        for task in Task::all() {
            let watch = gone.remove(&task).unwrap_or(Watch::Waiting { since_round: self.round });
            let watch = match watch {
                Watch::Waiting { since_round }
                    if (self.round - since_round + 1).is_power_of_two() =>
                {
                    let number =
                        self.start_timer(task, since_round == self.round && self.round > 0);
                    is_any_new |= number.is_some();
                    number.map_or(watch, |number| Watch::Sampled { number })
                }
                Watch::Sampled { number } => {
                    self.stop_if_blocked(task, number);
                    watch
                }
                Watch::Waiting { .. } => watch,
            };
            self.threads.insert(task, watch);
        }
        for (_, watch) in gone {
            if let Watch::Sampled { number } = watch {
                sampled_thread(number).inspect(|thread| thread.set_timer(None));
                self.spare_numbers.push(number);
            }
        }
        self.round += 1;
        is_any_new
    }

    /// For good: a signal that waits for the thread would disturb its `ppoll` or `sigwait`.
    fn stop_if_blocked(&self, task: Task, number: usize) {
        let Some(thread) = sampled_thread(number).filter(|thread| thread.has_timer()) else {
            return;
        };
        let since = |sampled_to_ns| {
            Duration::from_nanos(task.cpu_ns().unwrap_or(0).saturating_sub(sampled_to_ns))
        };
        let sampled_to_ns = thread.sampled_to_ns.load(SeqCst);
        // Our own handler blocks it too, but then takes a sample.
        if since(sampled_to_ns) > self.interval + LONGEST_TICK
            && timers::blocks(task, SIGNAL)
            && thread.sampled_to_ns.load(SeqCst) == sampled_to_ns
        {
            thread.set_timer(None);
        }
    }

    /// The first sample of a new thread comes at once, and stands for its time so far.
    fn start_timer(&mut self, task: Task, is_new: bool) -> Option<usize> {
        let number = (!timers::blocks(task, SIGNAL)).then(|| self.spare_number())??;
        let (thread, timer) = (sampled_thread(number)?, Timer::new(task, SIGNAL, number));
        let Some(timer) = timer else {
            self.spare_numbers.push(number);
            return None;
        };
        let (from_ns, first) = if is_new {
            (0, Duration::from_micros(100))
        } else {
            (task.cpu_ns().unwrap_or(0), self.interval)
        };
        thread.sampled_to_ns.store(from_ns, SeqCst);
        thread.set_timer(Some(timer));
        // If the program takes the signal after this look, it finds the timer and deletes it.
        match SHARED.is_taken.load(SeqCst) {
            true => thread.set_timer(None),
            false => timer.start(first, self.interval),
        }
        Some(number)
    }

    fn spare_number(&mut self) -> Option<usize> {
        self.spare_numbers.pop().or_else(|| {
            let number = SHARED.threads.iter().position(|thread| thread.get().is_none())?;
            SHARED.threads[number]
                .set(memory::try_leak(SampledThread::new())?)
                .ok()
                .map(|()| number)
        })
    }

    fn book_samples(&self) {
        for thread in (0..MOST_THREADS).map_while(sampled_thread) {
            // SAFETY: there is one sampler, behind a lock.
            while let Some(sample) = unsafe { thread.ring.take() } {
                sample.context.book(
                    &mut || has_memory().then(|| addresses::locate(sample.instruction))?,
                    sample.cpu_ns,
                );
            }
        }
    }

    fn unseen_percent(&self) -> u64 {
        const BRIEF_RUN_NS: u64 = 50_000_000;
        let (now_ns, unseen_ns) = (process_cpu_ns(), self.unseen_ns());
        let not_yet_due_ns =
            (self.interval.as_nanos() as u64).saturating_mul(self.threads.len() as u64);
        let unseen_ns = unseen_ns.saturating_sub(not_yet_due_ns).saturating_sub(BRIEF_RUN_NS);
        unseen_ns / (now_ns.saturating_sub(self.started_at_ns) / 100).max(1)
    }
}

/// For what a round allocates in small pieces, any of which would abort the program if it failed.
fn has_memory() -> bool {
    memory::has_room(64 << 10)
}
