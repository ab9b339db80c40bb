//! A signal that we use for as long as the program doesn't.

#![cfg_attr(not(wraps_libc), allow(dead_code, unused_imports))]

use std::{ffi::c_int, sync::OnceLock};

use super::actions::{Handler, default_action, exchange, replace};

struct Loan {
    signal: c_int,
    handler: Handler,
    give_way: fn(),
}

/// A static, as the wrapper of `sigaction` has no other way to it.
static LOAN: OnceLock<Loan> = OnceLock::new();

/// Says whether the signal was free. `give_way` runs before the program sets an action for it,
/// where we can see that, and must be safe in a handler.
#[cfg(target_os = "linux")]
pub fn borrow(signal: c_int, handler: Handler, give_way: fn()) -> bool {
    let (loan, found) =
        (LOAN.get_or_init(|| Loan { signal, handler, give_way }), exchange(signal, None));
    if found.sa_sigaction == libc::SIG_DFL {
        let mut ours = default_action();
        ours.sa_sigaction = loan.handler as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        replace(signal, &found, &ours);
    }
    is_still_ours(signal)
}

pub fn is_still_ours(signal: c_int) -> bool {
    is_our_handler(exchange(signal, None).sa_sigaction)
}

pub(super) fn is_our_handler(address: usize) -> bool {
    LOAN.get().is_some_and(|loan| loan.handler as usize == address)
}

#[cfg(wraps_libc)]
pub(super) fn before_program_sets(signal: c_int) {
    LOAN.get().filter(|loan| loan.signal == signal).inspect(|loan| (loan.give_way)());
}
