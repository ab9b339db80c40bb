//! The calling thread's signal mask.

use std::{ffi::c_int, mem::zeroed};

use libc::{SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, sigset_t};

fn set_of(signals: &[c_int]) -> sigset_t {
    // SAFETY: a set is plain data, and the pointers are to a live local.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

fn holds(set: &sigset_t, signal: c_int) -> bool {
    // SAFETY: the set is initialised.
    unsafe { libc::sigismember(set, signal) == 1 }
}

/// Returns the mask as it was.
fn change(how: c_int, set: &sigset_t) -> sigset_t {
    let mut before = set_of(&[]);
    // SAFETY: both sets are initialised.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}

#[derive(Clone, Copy)]
pub(super) struct Mask(sigset_t);

impl Mask {
    pub fn of_this_thread() -> Self {
        Self(change(SIG_BLOCK, &set_of(&[])))
    }

    pub fn apply(&self) {
        change(SIG_SETMASK, &self.0);
    }
}

/// Holds the mask as it was, and puts that back on drop.
struct Blocked(Mask);

impl Blocked {
    fn new(set: &sigset_t) -> Self {
        Self(Mask(change(SIG_BLOCK, set)))
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        self.0.apply();
    }
}

pub(super) fn full_set() -> sigset_t {
    let mut all = set_of(&[]);
    // SAFETY: the pointer is to a live local.
    unsafe { libc::sigfillset(&mut all) };
    all
}

pub fn with_all_blocked<R>(work: impl FnOnce() -> R) -> R {
    let _blocked = Blocked::new(&full_set());
    work()
}

pub(super) fn unblock(signal: c_int) {
    change(SIG_UNBLOCK, &set_of(&[signal]));
}

/// Makes a write to a closed pipe, or past the limit on file size, fail rather than kill.
/// `write` must not unwind.
pub fn without_write_signals<R>(write: impl FnOnce() -> R) -> R {
    const RAISED_BY_WRITES: [c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
    let _blocked = Blocked::new(&set_of(&RAISED_BY_WRITES));
    let before = pending();
    let result = write();
    let after = pending();
    for signal in RAISED_BY_WRITES {
        if holds(&after, signal) && !holds(&before, signal) {
            discard(signal);
        }
    }
    result
}

/// Whether the signal waits for this thread, or for any.
pub(super) fn is_pending(signal: c_int) -> bool {
    holds(&pending(), signal)
}

fn pending() -> sigset_t {
    let mut set = set_of(&[]);
    // SAFETY: the pointer is to a live local.
    unsafe { libc::sigpending(&mut set) };
    set
}

#[cfg(target_os = "linux")]
fn discard(signal: c_int) {
    // SAFETY: the set is initialised, and a time of zero means not to wait.
    unsafe { libc::sigtimedwait(&set_of(&[signal]), std::ptr::null_mut(), &zeroed()) };
}

#[cfg(not(target_os = "linux"))]
fn discard(signal: c_int) {
    // SAFETY: the set is initialised, and the signal is pending, so this doesn't wait.
    unsafe { libc::sigwait(&set_of(&[signal]), &mut 0) };
}

/// The signals below the real-time ones that this thread blocks.
pub(super) fn blocked() -> impl Iterator<Item = c_int> {
    let Mask(blocked) = Mask::of_this_thread();
    (1..32).filter(move |&signal| holds(&blocked, signal))
}
