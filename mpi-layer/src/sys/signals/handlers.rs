//! Our signal handlers, which save the profile and then let the signal take its course.
//!
//! Where a signal has its default action, our handler emulates that action after the save. Where the
//! program has a handler after which the process may end unseen, we chain: a trampoline calls that
//! handler, and looks before and after. The program may in turn chain to our handler, and we to its new
//! one. So each handler that we displace gets a trampoline of its own, and the chain never forms a loop.
//! Everything here is async-signal-safe.

use std::{
    ffi::{c_int, c_void},
    mem::{transmute, zeroed},
    process, ptr,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use libc::{
    SA_ONSTACK, SA_RESETHAND, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGABRT, SIGBUS, SIGFPE,
    SIGILL, SIGSEGV, SIGTERM, SIGXCPU, sigaction, siginfo_t,
};

use mpiscope_core::process::{cpu_ns, keeping_errno};

use super::{
    actions::{Handler, default_action, exchange, replace},
    kinds, timer_signal,
};
use crate::sys::masks;

/// The even ones are for handlers that take only the signal's number.
const TRAMPOLINES: [Handler; 12] = [
    trampoline::<0>,
    trampoline::<1>,
    trampoline::<2>,
    trampoline::<3>,
    trampoline::<4>,
    trampoline::<5>,
    trampoline::<6>,
    trampoline::<7>,
    trampoline::<8>,
    trampoline::<9>,
    trampoline::<10>,
    trampoline::<11>,
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// The process ends when the listener returns.
    Fatal,
    /// The program's handler is next, so the listener must not wait.
    Handled,
    /// The process may end unseen after the listener has returned, or it may live on.
    Unknown,
}

struct HandlerTable {
    listener: OnceLock<fn(c_int, Effect)>,
    /// A bit for each signal.
    signals: AtomicU64,
    /// A bit for each signal that is ending the process, whose handler no other thread may install again.
    fatal: AtomicU64,
    /// A child inherits the handlers, and has no use for them.
    process: AtomicU32,
    /// The program's handler behind each of [`TRAMPOLINES`].
    displaced: [AtomicUsize; TRAMPOLINES.len()],
    /// Until then SIGABRT is left alone, as a handler of the program's is short of stack. It is 0 if
    /// that has never been so.
    short_of_stack_until_ns: AtomicU64,
    is_dying: AtomicBool,
}

/// A static, as a handler has no other way to it.
static HANDLERS: HandlerTable = HandlerTable {
    listener: OnceLock::new(),
    signals: AtomicU64::new(0),
    fatal: AtomicU64::new(0),
    process: AtomicU32::new(0),
    displaced: [const { AtomicUsize::new(0) }; TRAMPOLINES.len()],
    short_of_stack_until_ns: AtomicU64::new(0),
    is_dying: AtomicBool::new(false),
};

fn is_fault(signal: c_int) -> bool {
    matches!(signal, SIGSEGV | SIGBUS | SIGFPE | SIGILL)
}

/// Calling it again puts back a handler of ours that has been displaced unseen.
pub fn watch(signal: c_int, listener: fn(c_int, Effect)) {
    // No default action ends the first process of a container.
    if process::id() != 1 {
        HANDLERS.listener.get_or_init(|| listener);
        HANDLERS.process.store(process::id(), SeqCst);
        HANDLERS.signals.fetch_or(1 << signal, SeqCst);
        install(signal);
    }
}

pub fn withdraw_all() {
    let watched = HANDLERS.signals.swap(0, SeqCst);
    kinds::fatal().filter(|signal| watched & 1 << signal != 0).for_each(uninstall);
}

/// Puts the fitting handler of ours in place, if the signal is watched.
pub(super) fn install(signal: c_int) {
    let watched = HANDLERS.signals.load(SeqCst) & !HANDLERS.fatal.load(SeqCst);
    let is_watched = (1..u64::BITS as c_int).contains(&signal) && watched & 1 << signal != 0;
    if !is_watched || signal == SIGABRT && now_ns() < HANDLERS.short_of_stack_until_ns.load(SeqCst)
    {
        return;
    }
    let found = exchange(signal, None);
    let mut ours = found;
    let wants_chaining = matches!(signal, SIGTERM | SIGXCPU | SIGABRT)
        || found.sa_flags & SA_RESETHAND != 0
        || is_fault(signal) && found.sa_flags & SA_ONSTACK != 0;
    match found.sa_sigaction {
        SIG_DFL => {
            // An overflow needs the alternate stack. If that is too small, the kernel sends SIGSEGV.
            let stack = if signal == SIGSEGV { SA_ONSTACK } else { 0 };
            (ours.sa_sigaction, ours.sa_flags) =
                (emulate_default as Handler as usize, stack | SA_RESTART);
            ours.sa_mask = masks::full_set();
        }
        handler
            if handler == SIG_IGN
                || !wants_chaining
                || without_ours(found).sa_sigaction != handler =>
        {
            return;
        }
        handler => {
            let takes = |&slot: &usize| {
                let before = HANDLERS.displaced[slot].compare_exchange(0, handler, SeqCst, SeqCst);
                before.is_ok() || before == Err(handler)
            };
            let first = usize::from(found.sa_flags & SA_SIGINFO != 0);
            let Some(slot) = (first..TRAMPOLINES.len()).step_by(2).find(takes) else { return };
            ours.sa_sigaction = TRAMPOLINES[slot] as usize;
        }
    }
    ours.sa_flags |= SA_SIGINFO;
    replace(signal, &found, &ours);
}

fn uninstall(signal: c_int) {
    let found = exchange(signal, None);
    if without_ours(found).sa_sigaction != found.sa_sigaction {
        replace(signal, &found, &without_ours(found));
    }
}

/// The action that would be in place without us.
pub(super) fn without_ours(mut action: sigaction) -> sigaction {
    if action.sa_sigaction == emulate_default as Handler as usize
        || timer_signal::is_our_handler(action.sa_sigaction)
    {
        return default_action();
    }
    if let Some(slot) =
        TRAMPOLINES.iter().position(|&trampoline| trampoline as usize == action.sa_sigaction)
    {
        action.sa_sigaction = HANDLERS.displaced[slot].load(SeqCst);
        if slot % 2 == 0 {
            action.sa_flags &= !SA_SIGINFO;
        }
    }
    action
}

fn is_own_process() -> bool {
    HANDLERS.process.load(SeqCst) == process::id()
}

fn now_ns() -> u64 {
    cpu_ns(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

fn tell(signal: c_int, effect: Effect) {
    if let Some(listener) = HANDLERS.listener.get().filter(|_| is_own_process()) {
        listener(signal, effect);
    }
}

// Never inlined or copied, as its address is compared.
#[inline(never)]
extern "C-unwind" fn emulate_default(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // A handler that calls the one before it has taken the place of the default action.
    if without_ours(exchange(signal, None)).sa_sigaction != SIG_DFL {
        return;
    }
    // After `vfork`, the memory is still the parent's.
    if is_own_process() {
        HANDLERS.fatal.fetch_or(1 << signal, SeqCst);
        // The first signal decides how the process ends.
        match HANDLERS.is_dying.swap(true, SeqCst) {
            true => wait_if_dying(),
            false => keeping_errno(|| tell(signal, Effect::Fatal)),
        }
    }
    exchange(signal, Some(&default_action()));
    // SAFETY: the kernel passes the signal's facts.
    let is_from_kernel =
        unsafe { info.as_ref() }.is_some_and(|info| (1..=4).contains(&info.si_code));
    // A fault comes again by itself, and so leaves the core dump that it would have.
    if !(is_fault(signal) && is_from_kernel) {
        masks::unblock(signal);
        // SAFETY: it only ends the process, as the signal would have.
        unsafe { libc::raise(signal) };
    }
}

#[inline(never)]
extern "C-unwind" fn trampoline<const SLOT: usize>(
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) {
    call_displaced(SLOT, signal, info, context);
}

#[inline(never)]
fn call_displaced(slot: usize, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let is_cramped = is_fault(signal) && is_short_of_stack();
    keeping_errno(|| {
        // The kernel has just put the default action back, if the handler was for one shot.
        install(signal);
        if is_cramped {
            leave_abort_alone(signal);
        } else if matches!(signal, SIGTERM | SIGXCPU) {
            tell(signal, Effect::Handled);
        }
    });
    let address = HANDLERS.displaced[slot].load(SeqCst);
    // SAFETY: the address is of a handler that the program set, and the slot tells its signature.
    unsafe {
        match slot % 2 {
            0 => transmute::<usize, extern "C-unwind" fn(c_int)>(address)(signal),
            _ => transmute::<usize, Handler>(address)(signal, info, context),
        }
    }
    keeping_errno(|| {
        // It may have put the default action back, and raised the signal again.
        install(signal);
        if is_cramped {
            HANDLERS.short_of_stack_until_ns.store(1, SeqCst);
            install(SIGABRT);
        }
        // If this is `abort`, it goes on to end the process past any handler.
        if signal == SIGABRT && !masks::is_pending(signal) {
            tell(signal, Effect::Unknown);
        }
    });
}

/// Whether this thread is on an alternate stack that may have no room for a second signal.
fn is_short_of_stack() -> bool {
    const ROOM_BYTES: usize = 32 << 10;
    // SAFETY: it is plain data, and the call only fills it in.
    let stack = unsafe {
        let mut stack: libc::stack_t = zeroed();
        libc::sigaltstack(ptr::null(), &mut stack);
        stack
    };
    let left = (&raw const stack).addr().wrapping_sub(stack.ss_sp.addr());
    stack.ss_flags & libc::SS_ONSTACK != 0 && left < ROOM_BYTES
}

/// Rust reports a stack overflow on a small alternate stack, and aborts there. Our handler might not
/// fit, which would change the exit code. So we save beforehand, but only once: faults may be routine.
fn leave_abort_alone(fault: c_int) {
    /// The handler may jump away, and then nothing tells us that it is over.
    const LONGEST_HANDLER_NS: u64 = 1_000_000_000;
    if HANDLERS.short_of_stack_until_ns.load(SeqCst) == 0 {
        tell(fault, Effect::Unknown);
    }
    HANDLERS.short_of_stack_until_ns.store(now_ns() + LONGEST_HANDLER_NS, SeqCst);
    uninstall(SIGABRT);
}

/// Stops one more of the threads that run on while this one holds a fatal signal. The kernel gives the
/// signal to a thread that isn't in its handler yet, and leaves it pending once there is none.
pub fn hold_other_threads(signal: c_int) {
    if !masks::is_pending(signal) {
        // SAFETY: it only ends the process, as the first signal is about to.
        unsafe { libc::kill(libc::getpid(), signal) };
    }
}

/// While one thread saves, the others must not end the process in a way of their own.
pub fn wait_if_dying() {
    const BEYOND_ANY_SAVE: Duration = Duration::from_secs(7);
    if HANDLERS.is_dying.load(SeqCst) && is_own_process() {
        thread::sleep(BEYOND_ANY_SAVE);
        HANDLERS.is_dying.store(false, SeqCst);
    }
}

/// A signal is blocked while its handler runs, and that is all that shows.
pub fn is_in_signal_handler() -> bool {
    masks::blocked().any(|signal| {
        ![SIG_DFL, SIG_IGN].contains(&without_ours(exchange(signal, None)).sa_sigaction)
    })
}
