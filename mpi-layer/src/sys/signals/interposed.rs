//! Interposes the C library's functions that set a signal's action.
//!
//! Libraries ask whether a signal still has its default action, and programs put that action back
//! before they raise a signal again. So they are shown the actions that they set, and ours return
//! at once.

use std::{
    ffi::{c_int, c_void},
    hint::black_box,
    mem::transmute,
    ptr,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use libc::sighandler_t;
use mpiscope_core::process::keeping_errno;

use super::{
    actions::{Sigaction, default_action, next_sigaction},
    handlers::{install, without_ours},
    timer_signal::before_program_sets,
};
use crate::sys::next::{NextDefinition, define_symbol};

static WAS_REACHED: AtomicBool = AtomicBool::new(false);

/// False in a library that was loaded with `dlopen`, which comes after the C library.
pub fn is_in_effect() -> bool {
    WAS_REACHED.store(false, SeqCst);
    // SAFETY: the name is a C string, every definition has this signature, and the call changes nothing.
    unsafe {
        let first = libc::dlsym(libc::RTLD_DEFAULT, c"sigaction".as_ptr());
        transmute::<*mut c_void, Option<Sigaction>>(first)
            .map(|first| first(libc::SIGTERM, ptr::null(), &mut default_action()));
    }
    WAS_REACHED.load(SeqCst)
}

#[cfg_attr(feature = "mpi", unsafe(no_mangle))]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    WAS_REACHED.store(true, SeqCst);
    if !new.is_null() {
        before_program_sets(signal);
    }
    // SAFETY: the arguments are the caller's, and the old action is read only after success.
    unsafe {
        let result = next_sigaction()(signal, new, old);
        if result == 0 && !old.is_null() {
            *old = without_ours(*old);
        }
        if result == 0 && !new.is_null() {
            keeping_errno(|| install(signal));
        }
        result
    }
}

type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;

/// # Safety
/// `next` names a function like `signal`, and the arguments are its caller's.
unsafe fn set_handler(next: &NextDefinition, signal: c_int, handler: sighandler_t) -> sighandler_t {
    before_program_sets(signal);
    let mut old = default_action();
    // SAFETY: passed on from the caller.
    old.sa_sigaction =
        unsafe { transmute::<*mut c_void, Signal>(next.address(ssignal as _))(signal, handler) };
    keeping_errno(|| install(signal));
    without_ours(old).sa_sigaction
}

unsafe extern "C" {
    /// Another name for `signal`.
    fn ssignal(signal: c_int, handler: sighandler_t) -> sighandler_t;
}

define_symbol!(sigaction);

macro_rules! like_signal {
    ($($function:ident $next:ident $name:literal;)*) => {
        $(
            static $next: NextDefinition = NextDefinition::new($name);
            define_symbol!($function);

            #[cfg_attr(feature = "mpi", unsafe(no_mangle))]
            unsafe extern "C" fn $function(number: c_int, handler: sighandler_t) -> sighandler_t {
                // SAFETY: the arguments are the caller's.
                unsafe { set_handler(&$next, number, handler) }
            }
        )*

        pub fn look_up() {
            black_box((sigaction as Sigaction, next_sigaction()));
            $(black_box(($function as Signal, $next.look_up()));)*
        }
    };
}

like_signal! {
    signal SIGNAL c"signal";
    bsd_signal BSD c"bsd_signal";
    sysv_signal SYSTEM_V c"sysv_signal";
    __sysv_signal STRICT_C c"__sysv_signal";
    sigset SIGSET c"sigset";
}
