//! The actions that the kernel holds.

use std::{ffi::c_int, mem::zeroed, ptr};

use libc::sigaction;

#[cfg(wraps_libc)]
use crate::sys::next::NextDefinition;

/// The program's own may throw an exception through ours.
pub type Handler = extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut std::ffi::c_void);

pub type Sigaction = unsafe extern "C" fn(c_int, *const sigaction, *mut sigaction) -> c_int;

/// The C library's `sigaction`, past our own.
#[cfg(wraps_libc)]
pub fn next_sigaction() -> Sigaction {
    use std::ffi::c_void;
    unsafe extern "C" {
        fn __sigaction(signal: c_int, new: *const sigaction, old: *mut sigaction) -> c_int;
    }
    static NEXT: NextDefinition = NextDefinition::new(c"sigaction");
    // SAFETY: both names have this signature.
    unsafe {
        std::mem::transmute::<*mut c_void, Sigaction>(NEXT.address(__sigaction as *mut c_void))
    }
}

#[cfg(not(wraps_libc))]
pub fn next_sigaction() -> Sigaction {
    sigaction
}

/// Sets an action if one is given, and returns the one that was in place.
pub fn exchange(signal: c_int, new: Option<&sigaction>) -> sigaction {
    let mut old = default_action();
    // SAFETY: a new action holds a handler of ours, or one that was in place.
    unsafe { next_sigaction()(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old) };
    old
}

/// Unless another thread has just set its own.
pub fn replace(signal: c_int, found: &sigaction, new: &sigaction) {
    let replaced = exchange(signal, Some(new));
    if replaced.sa_sigaction != found.sa_sigaction {
        exchange(signal, Some(&replaced));
    }
}

pub fn default_action() -> sigaction {
    // SAFETY: an action is plain data, and `SIG_DFL` is 0.
    unsafe { zeroed() }
}
