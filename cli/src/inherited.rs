//! What this process was started with, so that `mpiscope run` can pass it on.
//!
//! Before `main`, Rust's runtime ignores SIGPIPE and opens any standard stream that is closed, and
//! `Command` then gives SIGPIPE its default action. So we look even earlier.

use std::{ffi::c_int, sync::OnceLock};

/// With the second ignored, we could not wait for `ldd`.
const SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGCHLD];

struct Inherited {
    actions: [libc::sighandler_t; SIGNALS.len()],
    is_closed: [bool; 3],
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[cfg_attr(target_os = "linux", used, unsafe(link_section = ".init_array"))]
#[allow(dead_code)]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        // SAFETY: there is no handler yet to displace, and any number will do as a descriptor.
        INHERITED.get_or_init(|| unsafe {
            Inherited {
                actions: SIGNALS.map(|signal| libc::signal(signal, libc::SIG_DFL)),
                is_closed: [0, 1, 2].map(|stream| libc::fcntl(stream, libc::F_GETFD) < 0),
            }
        });
    }
    at_load
};

/// For the last moment before `exec`.
pub fn restore() {
    let Some(inherited) = INHERITED.get() else { return };
    // SAFETY: an inherited action is the default or none, and the streams close only if `exec` succeeds.
    unsafe {
        for (signal, action) in SIGNALS.into_iter().zip(inherited.actions) {
            libc::signal(signal, action);
        }
        for (stream, _) in (0..).zip(inherited.is_closed).filter(|&(_, is_closed)| is_closed) {
            libc::fcntl(stream, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
}
