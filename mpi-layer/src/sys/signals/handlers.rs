//! Our signal handlers, which save the profile and then let the signal take its course.
//!
//! Where a signal has its default action, our handler emulates that action after the save. Where the
//! program handles one of a few signals itself, we chain: a trampoline notes the signal, and calls
//! the program's handler at once. The program may in turn chain to our handler, and we to its new
//! one. So each handler that we displace gets a trampoline of its own, and the chain never forms a loop.
//! Everything here is async-signal-safe.

use std::{
    ffi::{c_int, c_void},
    mem::transmute,
    process,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use libc::{
    SA_ONSTACK, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV,
    SIGTERM, SIGXCPU, sigaction, siginfo_t,
};

use super::{
    actions::{Handler, default_action, exchange, replace},
    timer_signal,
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
}

struct HandlerTable {
    listener: OnceLock<fn(c_int, Effect)>,
    /// A bit for each signal.
    signals: AtomicU32,
    /// A bit for each signal that is ending the process, whose handler no other thread may install again.
    fatal: AtomicU32,
    /// A child inherits the handlers, and has no use for them.
    process: AtomicU32,
    /// The program's handler behind each of [`TRAMPOLINES`].
    displaced: [AtomicUsize; TRAMPOLINES.len()],
    /// How many threads are in a handler of the program's on an alternate stack.
    on_small_stacks: AtomicU32,
    is_dying: AtomicBool,
}

/// A static, as a handler has no other way to it.
static HANDLERS: HandlerTable = HandlerTable {
    listener: OnceLock::new(),
    signals: AtomicU32::new(0),
    fatal: AtomicU32::new(0),
    process: AtomicU32::new(0),
    displaced: [const { AtomicUsize::new(0) }; TRAMPOLINES.len()],
    on_small_stacks: AtomicU32::new(0),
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
    (1..32).filter(|signal| watched & 1 << signal != 0).for_each(uninstall);
}

/// Puts the fitting handler of ours in place, if the signal is watched.
pub(super) fn install(signal: c_int) {
    let watched = HANDLERS.signals.load(SeqCst) & !HANDLERS.fatal.load(SeqCst);
    let is_watched = (1..32).contains(&signal) && watched & 1 << signal != 0;
    if !is_watched || signal == SIGABRT && HANDLERS.on_small_stacks.load(SeqCst) > 0 {
        return;
    }
    let found = exchange(signal, None);
    let mut ours = found;
    let wants_chaining = matches!(signal, SIGTERM | SIGXCPU | SIGABRT)
        || is_fault(signal) && found.sa_flags & SA_ONSTACK != 0;
    match found.sa_sigaction {
        SIG_DFL => {
            (ours.sa_sigaction, ours.sa_flags) =
                (emulate_default as Handler as usize, SA_ONSTACK | SA_RESTART);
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

fn tell(signal: c_int, effect: Effect) {
    let errno_before = errno::errno();
    if let Some(listener) = HANDLERS.listener.get().filter(|_| is_own_process()) {
        listener(signal, effect);
    }
    errno::set_errno(errno_before);
}

// Never inlined or copied, as its address is compared.
#[inline(never)]
extern "C" fn emulate_default(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // A handler that calls the one before it has taken the place of the default action.
    if without_ours(exchange(signal, None)).sa_sigaction != SIG_DFL {
        return;
    }
    // After `vfork`, the memory is still the parent's.
    if is_own_process() {
        HANDLERS.is_dying.store(true, SeqCst);
        HANDLERS.fatal.fetch_or(1 << signal, SeqCst);
        tell(signal, Effect::Fatal);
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
extern "C" fn trampoline<const SLOT: usize>(
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) {
    call_displaced(SLOT, signal, info, context);
}

#[inline(never)]
fn call_displaced(slot: usize, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // Rust reports a stack overflow on an alternate stack, and aborts there. A second handler might
    // not fit, and that would change the exit code.
    if is_fault(signal) {
        HANDLERS.on_small_stacks.fetch_add(1, SeqCst);
        uninstall(SIGABRT);
    } else if signal != SIGABRT {
        tell(signal, Effect::Handled);
    }
    let address = HANDLERS.displaced[slot].load(SeqCst);
    // SAFETY: the address is of a handler that the program set, and the slot tells its signature.
    unsafe {
        match slot % 2 {
            0 => transmute::<usize, extern "C" fn(c_int)>(address)(signal),
            _ => transmute::<usize, Handler>(address)(signal, info, context),
        }
    }
    // It may have put the default action back, and raised the signal again.
    let errno_after = errno::errno();
    install(signal);
    if is_fault(signal) {
        HANDLERS.on_small_stacks.fetch_sub(1, SeqCst);
        install(SIGABRT);
    }
    errno::set_errno(errno_after);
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
