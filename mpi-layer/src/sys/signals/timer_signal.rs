//! The signal of the sampling timers. We claim it only if it has its default action, and give it up
//! as soon as the program sets an action of its own.

#![cfg_attr(not(wraps_libc), allow(dead_code, unused_imports))]

use std::{ffi::c_int, sync::OnceLock};

use super::actions::{Handler, default_action, exchange, replace};

struct TimerSignal {
    signal: c_int,
    handler: Handler,
    give_way: fn(),
}

/// A static, as the interposed `sigaction` has no other way to it.
static CLAIMED: OnceLock<TimerSignal> = OnceLock::new();

/// Says whether the signal was free. `give_way` runs before the program sets an action for it,
/// where we can see that, and must be safe in a handler.
#[cfg(target_os = "linux")]
pub fn claim(signal: c_int, handler: Handler, give_way: fn()) -> bool {
    let (claimed, found) =
        (CLAIMED.get_or_init(|| TimerSignal { signal, handler, give_way }), exchange(signal, None));
    if found.sa_sigaction == libc::SIG_DFL {
        let mut ours = default_action();
        ours.sa_sigaction = claimed.handler as usize;
        // Not on the alternate stack, which may be too small for the kernel's frame.
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        replace(signal, &found, &ours);
    }
    is_still_ours(signal)
}

pub fn is_still_ours(signal: c_int) -> bool {
    is_our_handler(exchange(signal, None).sa_sigaction)
}

pub(super) fn is_our_handler(address: usize) -> bool {
    CLAIMED.get().is_some_and(|claimed| claimed.handler as usize == address)
}

#[cfg(wraps_libc)]
pub(super) fn before_program_sets(signal: c_int) {
    CLAIMED
        .get()
        .filter(|claimed| claimed.signal == signal)
        .inspect(|claimed| (claimed.give_way)());
}
