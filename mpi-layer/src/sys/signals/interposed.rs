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

use super::{
    actions::{Sigaction, default_action, next_sigaction},
    handlers::{install, without_ours},
    timer_signal::before_program_sets,
};
use crate::sys::next::NextDefinition;

static WAS_REACHED: AtomicBool = AtomicBool::new(false);

/// False in a library that was loaded with `dlopen`, which comes after the C library.
pub fn is_in_effect() -> bool {
    black_box(sigaction as Sigaction);
    look_up_all();
    WAS_REACHED.store(false, SeqCst);
    // SAFETY: the name is a C string, every definition has this signature, and the call changes nothing.
    unsafe {
        let first = libc::dlsym(libc::RTLD_DEFAULT, c"sigaction".as_ptr());
        transmute::<*mut c_void, Option<Sigaction>>(first)
            .map(|first| first(libc::SIGTERM, ptr::null(), &mut default_action()));
    }
    WAS_REACHED.load(SeqCst)
}

fn install_keeping_errno(signal: c_int) {
    let errno = errno::errno();
    install(signal);
    errno::set_errno(errno);
}

#[cfg_attr(feature = "mpi", unsafe(no_mangle))]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    WAS_REACHED.store(true, SeqCst);
    look_up_all();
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
            install_keeping_errno(signal);
        }
        result
    }
}

type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;

/// # Safety
/// `next` names a function like `signal`, and the arguments are its caller's.
unsafe fn set_handler(next: &NextDefinition, signal: c_int, handler: sighandler_t) -> sighandler_t {
    look_up_all();
    before_program_sets(signal);
    let mut old = default_action();
    // SAFETY: passed on from the caller.
    old.sa_sigaction =
        unsafe { transmute::<*mut c_void, Signal>(next.address(ssignal as _))(signal, handler) };
    install_keeping_errno(signal);
    without_ours(old).sa_sigaction
}

unsafe extern "C" {
    /// Another name for `signal`.
    fn ssignal(signal: c_int, handler: sighandler_t) -> sighandler_t;
}

/// Gives a function its C name in the serial build. A cdylib would export a `no_mangle` function,
/// but it hides a symbol from assembly. A program still exports that, as the C library has it too.
macro_rules! define_symbol {
    ($function:ident) => {
        #[cfg(all(not(feature = "mpi"), target_arch = "x86_64"))]
        define_symbol!($function, "jmp {}");
        // The hint is a landing pad for branch target identification.
        #[cfg(all(not(feature = "mpi"), target_arch = "aarch64"))]
        define_symbol!($function, "hint #34; b {}");
    };
    ($function:ident, $jump:literal) => {
        std::arch::global_asm!(
            ".p2align 2",
            concat!(".globl ", stringify!($function)),
            concat!(".type ", stringify!($function), ", %function"),
            concat!(stringify!($function), ": ", $jump),
            sym $function,
        );
    };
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

        /// The first call of any does this, as a later one may come from a handler, where it isn't safe.
        fn look_up_all() {
            next_sigaction();
            $(black_box(($function as Signal, $next.address(ssignal as _)));)*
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
