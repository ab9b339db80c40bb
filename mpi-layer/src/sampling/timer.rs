//! Samples by a timer's signal, where perf events can't be had.
//!
//! Each thread gets a timer on its own CPU clock, so one that sleeps is never woken. The handler only
//! copies registers and stack, and neither locks, allocates nor reads a thread-local. Time in the kernel
//! needs no care here: the signal waits for the thread's return, and a sample stands for all the time
//! since the last.
//!
//! A thread that blocks the signal is not sampled. If it starts to block it during the run, one
//! signal may still reach its `ppoll` or `sigwait`.

use std::{
    ffi::{c_int, c_void},
    mem::zeroed,
    process,
    ptr::{self, NonNull},
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use mpiscope_core::{
    measure::samples::MOST_THREADS,
    process::{Task, cpu_ns, keeping_errno},
};

use super::ring::{Ring, RingSize, WORD};
use crate::sys::{
    pages::{LEAST_PAGE_BYTES, is_readable},
    signals::timer_signal,
};

/// Programs hardly use it, and by default it is ignored, so a stray one ends nobody.
const SIGNAL: c_int = libc::SIGURG;
const NO_TIMER: c_int = -1;

/// Serves one thread at a time, and is never freed.
pub struct Timer {
    is_in_use: AtomicBool,
    /// The kernel's.
    id: AtomicI32,
    /// The thread's CPU clock at its last sample.
    sampled_to_ns: AtomicU64,
    /// Its CPU clock when it was last found to block the signal.
    blocked_at_ns: AtomicU64,
    pub ring: Ring,
}

// Statics, as the handler has no other way to them.
/// By the value that a timer's signal carries.
static TIMERS: [OnceLock<Box<Timer>>; MOST_THREADS] = [const { OnceLock::new() }; MOST_THREADS];
/// The one that made them.
static PROCESS: AtomicU32 = AtomicU32::new(0);
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

fn all() -> impl Iterator<Item = &'static Timer> {
    TIMERS.iter().map_while(|timer| Some(&**timer.get()?))
}

pub fn claim_signal() {
    PROCESS.store(process::id(), SeqCst);
    IS_TAKEN.fetch_or(!timer_signal::claim(SIGNAL, on_signal, give_way), SeqCst);
}

/// Whether the program has a use for the signal.
pub fn is_signal_taken() -> bool {
    IS_TAKEN.load(SeqCst)
}

/// For a program that sets its action where we can't see that.
pub fn give_way_if_displaced() {
    if !timer_signal::is_still_ours(SIGNAL) {
        give_way();
    }
}

/// The program is about to set an action of its own.
fn give_way() {
    if PROCESS.load(SeqCst) == process::id() {
        IS_TAKEN.store(true, SeqCst);
        all().for_each(Timer::stop);
    }
}

/// Such a thread may be waiting for the signal with `sigwait`.
fn blocks_signal(task: Task) -> bool {
    let mask = task.status("SigBlk:").and_then(|mask| u128::from_str_radix(&mask, 16).ok());
    mask.is_none_or(|mask| mask >> (SIGNAL - 1) & 1 == 1)
}

impl Timer {
    /// Its first sample comes after `first`. Calls must not overlap.
    pub fn start(task: Task, first: Duration, period: Duration) -> Option<&'static Self> {
        if is_signal_taken() || blocks_signal(task) {
            return None;
        }
        let number = all().take_while(|timer| timer.is_in_use.load(SeqCst)).count();
        let place = TIMERS.get(number)?;
        let timer =
            place.get().or_else(|| Self::new().map(|new| place.get_or_init(|| Box::new(new))))?;
        timer.sampled_to_ns.store(task.cpu_ns()?, SeqCst);
        timer.blocked_at_ns.store(0, SeqCst);
        let timespec = |time: Duration| libc::timespec {
            tv_sec: time.as_secs() as _,
            tv_nsec: time.subsec_nanos() as _,
        };
        let times = libc::itimerspec { it_value: timespec(first), it_interval: timespec(period) };
        // SAFETY: an event is plain data, and the pointers are to live locals.
        unsafe {
            let (mut event, mut id): (libc::sigevent, c_int) = (zeroed(), NO_TIMER);
            (event.sigev_notify, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, task.0);
            (event.sigev_signo, event.sigev_value.sival_ptr) =
                (SIGNAL, ptr::without_provenance_mut(number));
            (libc::syscall(libc::SYS_timer_create, task.clock(), &raw const event, &raw mut id)
                == 0)
                .then_some(())?;
            timer.id.store(id, SeqCst);
            // If the program takes the signal after this look, it finds the timer and deletes it.
            match is_signal_taken() {
                true => timer.stop(),
                false => {
                    _ = libc::syscall(libc::SYS_timer_settime, id, 0, &raw const times, 0_usize)
                }
            }
        }
        timer.is_in_use.store(true, SeqCst);
        Some(timer)
    }

    fn new() -> Option<Self> {
        let (size, rights) = (RingSize::USUAL, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: it asks for new memory, which is never unmapped.
        let ring = unsafe {
            let start = libc::mmap(
                ptr::null_mut(),
                size.mapped_bytes(),
                rights,
                libc::MAP_PRIVATE | libc::MAP_ANON,
                -1,
                0,
            );
            Ring::at(NonNull::new(start).filter(|_| start != libc::MAP_FAILED)?.cast(), size, false)
        };
        let (is_in_use, sampled_to_ns, blocked_at_ns) = Default::default();
        Some(Self { is_in_use, id: NO_TIMER.into(), sampled_to_ns, blocked_at_ns, ring })
    }

    pub fn stop(&self) {
        let id = self.id.swap(NO_TIMER, SeqCst);
        // A child has none of its parent's timers, and may have its own with those IDs.
        if id != NO_TIMER && PROCESS.load(SeqCst) == process::id() {
            // SAFETY: it takes no pointer.
            unsafe { libc::syscall(libc::SYS_timer_delete, id) };
        }
    }

    /// Lets another thread have it, once it is stopped and its ring has been read.
    pub fn release(&self) {
        self.is_in_use.store(false, SeqCst);
    }

    /// For good: a signal that waits for the thread would disturb its `ppoll` or `sigwait`.
    pub fn stop_if_blocked(&self, task: Task, period: Duration) {
        const LONGEST_TICK: Duration = Duration::from_millis(10);
        const LONGEST_HANDLER_NS: u64 = 1_000_000;
        let now_ns = task.cpu_ns().unwrap_or(0);
        let since = Duration::from_nanos(now_ns.saturating_sub(self.sampled_to_ns.load(SeqCst)));
        if self.id.load(SeqCst) == NO_TIMER
            || since <= period + LONGEST_TICK
            || !blocks_signal(task)
        {
            return;
        }
        // Our own handler blocks it too, and may lose its core. But it doesn't run on without a sample.
        let blocked_at_ns = self.blocked_at_ns.load(SeqCst);
        if blocked_at_ns <= self.sampled_to_ns.load(SeqCst) {
            self.blocked_at_ns.store(now_ns, SeqCst);
        } else if now_ns > blocked_at_ns + LONGEST_HANDLER_NS {
            self.stop();
        }
    }
}

extern "C-unwind" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the signal's facts, of which a timer's have a value, and the thread's context.
    let (number, context) = unsafe {
        let of_timer = info.as_ref().filter(|info| info.si_code == libc::SI_TIMER);
        (
            of_timer.map(|info| info.si_value().sival_ptr.addr()),
            &*context.cast::<libc::ucontext_t>(),
        )
    };
    let Some(timer) = number.and_then(|number| TIMERS.get(number)?.get()) else { return };
    // SAFETY: the set is the kernel's.
    let was_blocked = unsafe { libc::sigismember(&context.uc_sigmask, SIGNAL) } == 1;
    keeping_errno(|| {
        // Then it has waited for a call such as `ppoll` to let it in, and has cut that call short.
        if was_blocked || timer.id.load(SeqCst) == NO_TIMER {
            return timer.stop();
        }
        // The timer fires on the kernel's ticks, so the period is not the time that has passed.
        let now_ns = cpu_ns(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0);
        let since_ns = now_ns.saturating_sub(timer.sampled_to_ns.swap(now_ns, SeqCst));
        timer.ring.push(since_ns, registers(&context.uc_mcontext), readable_words);
    });
}

/// From an address of this thread's stack, up to the first page that can't be read.
fn readable_words(start: usize) -> impl Iterator<Item = u64> {
    let is_safe = move |&address: &usize| {
        let is_first_in_page = address == start || address.is_multiple_of(LEAST_PAGE_BYTES);
        address.is_multiple_of(WORD as usize) && (!is_first_in_page || is_readable(address))
    };
    // SAFETY: each page has just been checked.
    let read = |address| unsafe { ptr::with_exposed_provenance::<u64>(address).read_volatile() };
    (start..).step_by(WORD as usize).take_while(is_safe).map(read)
}

/// In the ring's order, and zero on a processor that we don't know.
#[allow(unreachable_code, unused_variables)]
fn registers(all: &libc::mcontext_t) -> [u64; 5] {
    #[cfg(target_arch = "x86_64")]
    return [libc::REG_RBX, libc::REG_RBP, libc::REG_RSP, libc::REG_RIP, libc::REG_R10]
        .map(|it| all.gregs[it as usize] as u64);
    #[cfg(target_arch = "aarch64")]
    return [all.regs[19], all.regs[29], all.regs[30], all.sp, all.pc];
    [0; 5]
}
