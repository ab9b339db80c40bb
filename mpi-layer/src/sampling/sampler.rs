//! Finds the threads, keeps a source of samples on each, and thins the samples out as they pile up.

use std::{
    mem, process,
    sync::atomic::Ordering::Acquire,
    time::{Duration, Instant},
};

use litemap::LiteMap;
use mpiscope_core::{
    measure::{
        samples::{Method, Obstacle, SamplingFacts, Watch},
        usage::{self, OWN_THREAD_NAME},
    },
    memory,
    process::{Task, cpu_ns},
};

use super::{
    blocked::BlockedLooks,
    booking::{Booked, Ledger},
    kernel::KernelTime,
    perf::{Allowance, PerfEvent, Refusal},
    ring::{Ring, RingSize},
    timer::{self, Timer},
};
use crate::{
    state::settings::choices::{Sampling, SamplingPlan},
    sys::unwind::Unwinder,
};

/// Out of step with the kernel's own ticks. It doubles after each so many samples, so many times.
/// To vary it from sample to sample, an event would have to keep a descriptor in the program's table.
const FIRST_PERIOD: Duration = Duration::from_micros(4100);
const SAMPLES_AT_ONE_RATE: u64 = 256;
const DOUBLINGS: u32 = 3;
/// A thread gets a ring once it has used this much, so that idle ones take none.
const WORTH_A_RING_NS: u64 = 200_000;

enum Source {
    Perf(PerfEvent),
    Timer(&'static Timer),
}

struct SampledThread {
    source: Source,
    watch: &'static Watch,
    ledger: Ledger,
}

impl SampledThread {
    fn ring(&self) -> Ring {
        match &self.source {
            Source::Perf(event) => event.ring,
            Source::Timer(timer) => timer.ring,
        }
    }
}

enum Thread {
    Sampled(Box<SampledThread>),
    /// It is tried again once its CPU clock has passed `next_try_ns`. Its time from `since_ns` has no samples yet.
    Waiting {
        since_ns: u64,
        next_try_ns: u64,
    },
    /// One of the profiler's, with its CPU clock as last read.
    Ours(u64),
}

pub struct Sampler {
    pub plan: SamplingPlan,
    /// A forked child has none of the rings.
    process: u32,
    pub facts: SamplingFacts,
    /// `None` until the first look for threads, as it takes files.
    allowance: Option<Allowance>,
    period: Duration,
    threads: LiteMap<Task, Thread>,
    unwinder: Unwinder,
    blocked: BlockedLooks,
    booked: Booked,
    /// The process's CPU clock at the start, and what our own threads have used since.
    started_at_ns: u64,
    own_ns: u64,
    /// For how long a sample interrupts its thread.
    sample_cost_ns: u64,
}

fn process_cpu_ns() -> u64 {
    cpu_ns(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

/// For what a round allocates in small pieces, any of which would abort the program if it failed.
fn has_memory() -> bool {
    memory::has_room(120 << 10)
}

impl Sampler {
    pub fn new(plan: SamplingPlan) -> Self {
        Self {
            plan,
            process: process::id(),
            facts: SamplingFacts::default(),
            allowance: None,
            period: if let Sampling::Every(period) = plan.sampling { period } else { FIRST_PERIOD },
            threads: LiteMap::new(),
            unwinder: Unwinder::default(),
            blocked: BlockedLooks::default(),
            booked: Booked::default(),
            started_at_ns: process_cpu_ns(),
            own_ns: 0,
            sample_cost_ns: 0,
        }
    }

    pub fn is_of_this_process(&self) -> bool {
        self.process == process::id()
    }

    /// Whether it can't ever take a sample.
    pub fn is_in_vain(&self) -> bool {
        self.facts.method.is_none() && self.facts.obstacle.is_some()
    }

    /// How long the rings can wait, with some room to spare.
    pub fn longest_rest(&self) -> Duration {
        let samples = self.sampled().map(|thread| thread.ring().size.samples()).min();
        self.period * samples.unwrap_or(RingSize::LARGEST.samples()) as u32 * 5 / 8
    }

    fn sampled(&self) -> impl Iterator<Item = &SampledThread> {
        self.threads.values().filter_map(|thread| match thread {
            Thread::Sampled(thread) => Some(&**thread),
            _ => None,
        })
    }

    /// The process's CPU time since the start that no sample stands for.
    pub fn unseen_ns(&self) -> u64 {
        process_cpu_ns().saturating_sub(self.started_at_ns + self.booked.cpu_ns + self.own_ns)
    }

    /// What the threads may have used since their last samples.
    pub fn not_yet_due_ns(&self) -> u64 {
        2 * self.period.as_nanos() as u64 * self.sampled().count() as u64
    }

    pub fn seen_ns(&self) -> u64 {
        self.booked.cpu_ns
    }

    pub fn book_samples(&mut self) {
        if !has_memory() {
            return;
        }
        self.unwinder.refresh();
        let earlier = self.booked.samples;
        for (_, thread) in self.threads.iter_mut() {
            if let Thread::Sampled(thread) = thread {
                let ring = thread.ring();
                thread.ledger.book(thread.watch, &ring, &mut self.unwinder, &mut self.booked);
            }
        }
        usage::add_own_time((self.booked.samples - earlier) * self.sample_cost_ns);
    }

    /// To be called right after [`Self::book_samples`], on a thread of ours.
    pub fn look_if_blocked(&mut self) {
        if has_memory() {
            self.blocked.look(&mut self.unwinder);
        }
    }

    /// Says whether it did. The threads must then be found again.
    pub fn thin_out(&mut self) -> bool {
        let doublings = (self.booked.samples / SAMPLES_AT_ONE_RATE).min(DOUBLINGS.into());
        let period = FIRST_PERIOD * (1 << doublings);
        let is_due = !matches!(self.plan.sampling, Sampling::Every(_)) && period > self.period;
        if is_due {
            self.period = period;
            self.stop_all();
        }
        is_due
    }

    pub fn stop_all(&mut self) {
        self.book_samples();
        for (task, thread) in self.threads.iter_mut() {
            if let Thread::Sampled(_) = thread {
                let waiting =
                    Thread::Waiting { since_ns: task.cpu_ns().unwrap_or(0), next_try_ns: 0 };
                stop(mem::replace(thread, waiting));
            }
        }
    }

    /// Says whether it has begun to sample a new one.
    pub fn find_threads(&mut self) -> bool {
        if !has_memory() {
            return false;
        }
        let is_first_look = self.allowance.is_none();
        if is_first_look {
            self.allowance = Some(Allowance::of_this_rank());
            self.sample_cost_ns = self.time_a_sample().unwrap_or(0);
        }
        if self.facts.method == Some(Method::Timer) {
            timer::give_way_if_displaced();
        }
        let ended: Vec<Task> =
            self.threads.keys().copied().filter(|it| it.cpu_ns().is_none()).collect();
        if !ended.is_empty() {
            self.book_samples();
            ended.iter().filter_map(|task| self.threads.remove(task)).for_each(stop);
        }
        let mut is_any_new = false;
        for task in Task::all() {
            let Some(now_ns) = task.cpu_ns().filter(|_| !self.is_in_vain()) else { continue };
            let since_ns = if is_first_look { now_ns } else { 0 };
            // The main thread must not wait for a second look.
            let next_try_ns =
                if task.0 as u32 == self.process { 0 } else { since_ns + WORTH_A_RING_NS };
            let thread =
                self.threads.remove(&task).unwrap_or(Thread::Waiting { since_ns, next_try_ns });
            let thread = match thread {
                Thread::Waiting { since_ns, next_try_ns } if now_ns >= next_try_ns => {
                    let thread = self.start(task, since_ns, now_ns);
                    is_any_new |= matches!(thread, Thread::Sampled(_));
                    thread
                }
                Thread::Ours(before_ns) => {
                    self.own_ns += now_ns.saturating_sub(before_ns);
                    Thread::Ours(now_ns)
                }
                Thread::Sampled(ref sampled) => {
                    if let Source::Timer(timer) = sampled.source {
                        timer.stop_if_blocked(task, self.period);
                    }
                    thread
                }
                Thread::Waiting { .. } => thread,
            };
            self.threads.insert(task, thread);
        }
        is_any_new
    }

    /// It takes ten times as long in some virtual machines as in others, so this thread tries it on itself.
    fn time_a_sample(&self) -> Option<u64> {
        const PERIOD: Duration = Duration::from_micros(100);
        let size = self.allowance?.sizes(0).last()?;
        let event = PerfEvent::open(Task::current(), PERIOD, size, false).ok()?;
        let (head, start) = (event.ring.head(), Instant::now());
        let mut longest = Duration::ZERO;
        let mut last = start;
        while head.load(Acquire) == 0 && last < start + 4 * PERIOD {
            let before = mem::replace(&mut last, Instant::now());
            longest = longest.max(last - before);
        }
        Some(longest.max(last.elapsed()).min(PERIOD / 2).as_nanos() as u64)
    }

    fn start(&mut self, task: Task, since_ns: u64, now_ns: u64) -> Thread {
        /// More is no longer that of a thread which has just begun.
        const MOST_BACKLOG_NS: u64 = 100_000_000;
        let is_named_like_ours =
            task.name().is_some_and(|name| name.as_bytes() == OWN_THREAD_NAME.to_bytes());
        if is_named_like_ours && task.0 as u32 != self.process {
            return Thread::Ours(since_ns);
        }
        let Some((watch, source)) =
            Watch::of(task).and_then(|watch| Some((watch, self.open(task)?)))
        else {
            // It may block the signal only while it starts, so it is tried again, ever less often.
            return Thread::Waiting {
                since_ns,
                next_try_ns: 2 * now_ns - since_ns + WORTH_A_RING_NS,
            };
        };
        let kernel = matches!(source, Source::Perf(_))
            .then(|| KernelTime::new(self.period, task.cpu_ns().unwrap_or(now_ns)));
        let backlog_ns = Some(now_ns - since_ns).filter(|&ns| ns <= MOST_BACKLOG_NS).unwrap_or(0);
        let ledger = Ledger::new(kernel, backlog_ns);
        let thread = Box::new(SampledThread { source, watch, ledger });
        // SAFETY: `stop` asks the watch before it lets the ring go.
        unsafe { watch.set_ring(thread.ring().head(), self.period) };
        Thread::Sampled(thread)
    }

    fn open(&mut self, task: Task) -> Option<Source> {
        if self.facts.method != Some(Method::Timer) {
            match self.open_event(task) {
                Ok(event) => {
                    (self.facts.method, self.facts.has_counters) =
                        (Some(Method::PerfEvents), self.plan.with_counters);
                    return Some(Source::Perf(event));
                }
                Err(Refusal::Counters) if self.facts.method.is_none() => {
                    self.plan.with_counters = false;
                    return self.open(task);
                }
                Err(Refusal::Of(obstacle)) if self.facts.method.is_none() => {
                    self.do_without_perf(obstacle)
                }
                Err(_) => {}
            }
        }
        // A brief thread must not have to wait a whole period.
        let first = Duration::from_micros(100);
        (self.facts.method == Some(Method::Timer))
            .then(|| Timer::start(task, first, self.period))?
            .map(Source::Timer)
    }

    fn open_event(&self, task: Task) -> Result<PerfEvent, Refusal> {
        let used_bytes = self.sampled().map(|thread| thread.ring().size.mapped_bytes()).sum();
        let no_memory = Refusal::Of(Obstacle::NoLockedMemory);
        let sizes = self.allowance.into_iter().flat_map(|allowance| allowance.sizes(used_bytes));
        let mut tries =
            sizes.map(|size| PerfEvent::open(task, self.period, size, self.plan.with_counters));
        tries.find(|result| result.as_ref().err() != Some(&no_memory)).unwrap_or(Err(no_memory))
    }

    /// Nobody gets a signal who hasn't asked for samples.
    fn do_without_perf(&mut self, obstacle: Obstacle) {
        if self.plan.sampling.is_asked_for() {
            timer::claim_signal();
            self.facts.method = Some(Method::Timer);
        } else {
            self.facts.obstacle = Some(obstacle);
        }
    }
}

fn stop(thread: Thread) {
    let Thread::Sampled(thread) = thread else { return };
    match (thread.watch.leave_ring(), thread.source) {
        (true, Source::Perf(event)) => drop(event),
        (false, Source::Perf(event)) => event.close_beside_readers(),
        (_, Source::Timer(timer)) => {
            timer.stop();
            timer.ring.take_up_to(timer.ring.head().load(Acquire), &mut |_| ());
            timer.release();
        }
    }
}
