//! Lets us save the profile when a signal ends the process, without changing what the signal does.
//!
//! Signal actions belong to the program. So our handlers chain to its own, and `sigaction` is
//! interposed to show it the actions that it would find without us.

mod actions;
mod handlers;
#[cfg(wraps_libc)]
mod interposed;
pub mod timer_signal;

use std::ffi::c_int;

pub use handlers::{Effect, is_in_signal_handler, wait_if_dying, watch, withdraw_all};

/// Signals by which a job is told to stop. Each batch system has its own.
pub const STOPS: [(c_int, &str); 7] = [
    (libc::SIGTERM, "SIGTERM"),
    (libc::SIGINT, "SIGINT"),
    (libc::SIGHUP, "SIGHUP"),
    (libc::SIGXCPU, "SIGXCPU"),
    (libc::SIGALRM, "SIGALRM"),
    (libc::SIGUSR1, "SIGUSR1"),
    (libc::SIGUSR2, "SIGUSR2"),
];

/// Signals of the process's own making.
pub const CRASHES: [(c_int, &str); 5] = [
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGILL, "SIGILL"),
];

pub fn name(signal: c_int) -> &'static str {
    STOPS
        .iter()
        .chain(&CRASHES)
        .find(|(known, _)| *known == signal)
        .map_or("a signal", |(_, name)| name)
}

/// Whether the program, and its libraries, are shown the actions that they would find without us.
pub fn is_hidden() -> bool {
    #[cfg(wraps_libc)]
    return interposed::is_in_effect();
    #[cfg(not(wraps_libc))]
    false
}

/// Open MPI's handlers call `backtrace`, whose first call allocates. If the signal has come in the
/// middle of an allocation of ours, that would hang.
pub fn prepare_backtraces() {
    // SAFETY: the buffer has room for the one frame.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::backtrace([std::ptr::null_mut()].as_mut_ptr(), 1)
    };
}
