//! Hears of a signal first. Then the signal does what it would have.
//!
//! The program may set a handler over ours, and call ours from it; we may then set ours over that.
//! So each action that we displace gets a handler of its own, and the chain never forms a loop.

use std::{
    ffi::{c_int, c_void},
    mem::{transmute, zeroed},
    ptr,
    sync::OnceLock,
};

use libc::{SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, sigaction, siginfo_t};

use super::masks;

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

const HANDLERS: [Handler; 8] = [
    handle::<0>,
    handle::<1>,
    handle::<2>,
    handle::<3>,
    handle::<4>,
    handle::<5>,
    handle::<6>,
    handle::<7>,
];

/// Told of a signal, and whether that is about to end the process.
pub type Listener = fn(signal: c_int, is_fatal: bool);

#[derive(Clone, Copy, PartialEq, Eq)]
struct Displaced {
    address: usize,
    flags: c_int,
}

static DISPLACED: [OnceLock<Displaced>; HANDLERS.len()] =
    [const { OnceLock::new() }; HANDLERS.len()];

static LISTENER: OnceLock<Listener> = OnceLock::new();

/// Sets an action if one is given, and returns the one that was in place.
fn exchange(signal: c_int, new: Option<&sigaction>) -> sigaction {
    // SAFETY: an action is plain data, and a new one holds our handler or one that was in place.
    unsafe {
        let mut old = zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

fn slot_of(action: &sigaction) -> Option<usize> {
    HANDLERS.iter().position(|&handler| handler as usize == action.sa_sigaction)
}

fn has_handler(signal: c_int) -> bool {
    ![SIG_DFL, SIG_IGN].contains(&exchange(signal, None).sa_sigaction)
}

/// Puts our handler in front, unless it is there or the signal is ignored.
pub fn watch(signal: c_int, listener: Listener) {
    LISTENER.get_or_init(|| listener);
    let found = exchange(signal, None);
    if found.sa_sigaction == SIG_IGN || slot_of(&found).is_some() {
        return;
    }
    let displaced = Displaced { address: found.sa_sigaction, flags: found.sa_flags };
    let free_or_same = |slot: &OnceLock<Displaced>| *slot.get_or_init(|| displaced) == displaced;
    let Some(slot) = DISPLACED.iter().position(free_or_same) else { return };

    let mut ours = found;
    ours.sa_sigaction = HANDLERS[slot] as usize;
    ours.sa_flags =
        SA_SIGINFO | if displaced.address == SIG_DFL { SA_RESTART } else { found.sa_flags };
    let replaced = exchange(signal, Some(&ours));
    if replaced.sa_sigaction != found.sa_sigaction {
        // Another thread has just set its own.
        exchange(signal, Some(&replaced));
    }
}

/// Puts back what our handler displaced, if ours is still in front.
#[cfg(feature = "mpi")]
pub fn withdraw(signal: c_int) {
    let mut action = exchange(signal, None);
    if let Some(displaced) = slot_of(&action).and_then(|slot| DISPLACED[slot].get()) {
        (action.sa_sigaction, action.sa_flags) = (displaced.address, displaced.flags);
        exchange(signal, Some(&action));
    }
}

extern "C" fn handle<const SLOT: usize>(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    handle_in_slot(SLOT, signal, info, context);
}

#[inline(never)]
fn handle_in_slot(slot: usize, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(&Displaced { address, flags }) = DISPLACED[slot].get() else { return };
    let errno_before = errno::errno();
    // A handler that calls the one before it has taken the place of the default action.
    let is_fatal = address == SIG_DFL && slot_of(&exchange(signal, None)) == Some(slot);
    if let Some(listener) = LISTENER.get() {
        listener(signal, is_fatal);
    }
    errno::set_errno(errno_before);

    // SAFETY: the address is of a handler that the program set, and its flags tell its signature.
    unsafe {
        match address {
            SIG_DFL if is_fatal => {
                libc::signal(signal, SIG_DFL);
                masks::unblock(signal);
                libc::raise(signal);
            }
            SIG_DFL => {}
            _ if flags & SA_SIGINFO != 0 => {
                transmute::<usize, Handler>(address)(signal, info, context)
            }
            _ => transmute::<usize, extern "C" fn(c_int)>(address)(signal),
        }
    }
}

/// A signal is blocked while its handler runs, and that is all that shows.
pub fn is_in_signal_handler() -> bool {
    masks::blocked().any(has_handler)
}
