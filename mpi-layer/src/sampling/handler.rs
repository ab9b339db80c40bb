//! What runs in the signal's handler, and in the program's own call that takes the signal from us.
//! None of it locks, allocates or reads a thread-local.

use std::{
    ffi::{c_int, c_void},
    process,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, Ordering::SeqCst},
    },
};

use mpiscope_core::{measure::samples::SampleContext, process::cpu_ns};

use super::{
    ring::{Ring, Sample},
    timers::Timer,
};

/// Programs hardly use it, and by default it is ignored, so a stray one ends nobody.
pub const SIGNAL: c_int = libc::SIGURG;
pub const MOST_THREADS: usize = 1024;
const NO_TIMER: c_int = -1;

/// Serves one thread at a time.
pub struct SampledThread {
    timer: AtomicI32,
    /// Its CPU clock at the last sample.
    pub sampled_to_ns: AtomicU64,
    pub ring: Ring,
}

impl SampledThread {
    pub fn new() -> Self {
        Self {
            timer: AtomicI32::new(NO_TIMER),
            sampled_to_ns: AtomicU64::new(0),
            ring: Ring::new(),
        }
    }

    pub fn has_timer(&self) -> bool {
        self.timer.load(SeqCst) != NO_TIMER
    }

    /// Deletes the one before it.
    pub fn set_timer(&self, timer: Option<Timer>) {
        let before = self.timer.swap(timer.map_or(NO_TIMER, |timer| timer.0), SeqCst);
        // A child has none of its parent's timers, and may have its own with those IDs.
        if before != NO_TIMER && SHARED.process.load(SeqCst) == process::id() {
            Timer(before).delete();
        }
    }
}

pub struct HandlerState {
    /// By the value that a timer's signal carries.
    pub threads: [OnceLock<&'static SampledThread>; MOST_THREADS],
    /// The one that made the timers.
    pub process: AtomicU32,
    /// Whether the program has a use for the signal.
    pub is_taken: AtomicBool,
    /// The CPU time that samples stand for, also those that a pause drops.
    pub seen_ns: AtomicU64,
}

/// A static, as a handler has no other way to it.
pub static SHARED: HandlerState = HandlerState {
    threads: [const { OnceLock::new() }; MOST_THREADS],
    process: AtomicU32::new(0),
    is_taken: AtomicBool::new(false),
    seen_ns: AtomicU64::new(0),
};

pub fn delete_timers() {
    SHARED.threads.iter().map_while(OnceLock::get).for_each(|thread| thread.set_timer(None));
}

/// The program is about to set an action of its own.
pub fn give_way() {
    if SHARED.process.load(SeqCst) == process::id() {
        SHARED.is_taken.store(true, SeqCst);
        delete_timers();
    }
}

pub extern "C-unwind" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the signal's facts, and a timer's have a value.
    let number = unsafe {
        info.as_ref()
            .filter(|info| info.si_code == libc::SI_TIMER)
            .map(|info| info.si_value().sival_ptr.addr())
    };
    let Some(thread) = number.and_then(|number| SHARED.threads.get(number)?.get()) else { return };
    // SAFETY: the context is the kernel's.
    let was_blocked =
        unsafe { libc::sigismember(&(*context.cast::<libc::ucontext_t>()).uc_sigmask, SIGNAL) }
            == 1;
    // Then it has waited for a call such as `ppoll` to let it in, and has cut that call short.
    if was_blocked || !thread.has_timer() {
        return thread.set_timer(None);
    }
    // The timer fires on the kernel's ticks, so the interval is not the time that has passed.
    let now_ns = cpu_ns(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0);
    let cpu_ns = now_ns.saturating_sub(thread.sampled_to_ns.swap(now_ns, SeqCst));
    let push = |in_region| {
        // SAFETY: the context is the kernel's. Only this thread gets this timer's signal, which
        // is blocked while its handler runs.
        unsafe {
            thread.ring.push(Sample {
                context: in_region,
                instruction: instruction(context),
                cpu_ns,
            })
        }
    };
    if SampleContext::here().is_none_or(push) {
        SHARED.seen_ns.fetch_add(cpu_ns, SeqCst);
    }
}

/// Where the thread was interrupted; 0 on a processor that we don't know.
///
/// # Safety
/// `context` is what the kernel has passed to a handler.
#[allow(unreachable_code, unused_variables)]
unsafe fn instruction(context: *mut c_void) -> usize {
    // SAFETY: passed on from the caller.
    let registers = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
    #[cfg(target_arch = "x86_64")]
    return registers.gregs[libc::REG_RIP as usize] as usize;
    #[cfg(target_arch = "aarch64")]
    return registers.pc as usize;
    0
}
