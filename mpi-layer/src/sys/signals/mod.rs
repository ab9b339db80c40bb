//! Lets us save the profile when a signal ends the process, without changing what the signal does.
//!
//! Signal actions belong to the program. So our handlers chain to its own, and `sigaction` is
//! interposed to show it the actions that it would find without us.

mod actions;
mod handlers;
#[cfg(wraps_libc)]
mod interposed;
mod kinds;
pub mod timer_signal;

pub use handlers::{
    Effect, hold_other_threads, is_in_signal_handler, wait_if_dying, watch, withdraw_all,
};
#[cfg(wraps_libc)]
pub use interposed::look_up;
pub use kinds::{fatal, is_crash, name};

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
