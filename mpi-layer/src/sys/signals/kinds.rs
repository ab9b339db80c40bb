//! The signals whose default action ends the process: see signal(7).

use std::ffi::c_int;

macro_rules! named {
    ($($(#[$only:meta])? $signal:ident)*) => { &[$($(#[$only])? (libc::$signal, stringify!($signal))),*] };
}

/// Those by which a job is told to stop. Each batch system has its own.
const STOPS: &[(c_int, &str)] = named! {
    SIGTERM SIGINT SIGHUP SIGQUIT SIGXCPU SIGALRM SIGVTALRM SIGPROF SIGUSR1 SIGUSR2
    #[cfg(target_os = "linux")] SIGIO
    #[cfg(target_os = "linux")] SIGPWR
    #[cfg(target_os = "linux")] SIGSTKFLT
};

/// Those of the process's own making.
const CRASHES: &[(c_int, &str)] =
    named! { SIGABRT SIGSEGV SIGBUS SIGFPE SIGILL SIGTRAP SIGSYS SIGPIPE SIGXFSZ };

/// All but SIGKILL, and the last real-time signal, which valgrind keeps for itself.
pub fn fatal() -> impl Iterator<Item = c_int> {
    #[cfg(target_os = "linux")]
    let real_time = libc::SIGRTMIN()..libc::SIGRTMAX().min(u64::BITS as c_int);
    #[cfg(not(target_os = "linux"))]
    let real_time = 0..0;
    STOPS.iter().chain(CRASHES).map(|&(signal, _)| signal).chain(real_time)
}

pub fn is_crash(signal: c_int) -> bool {
    CRASHES.iter().any(|&(crash, _)| crash == signal)
}

pub fn name(signal: c_int) -> String {
    let known = STOPS.iter().chain(CRASHES).find(|(known, _)| *known == signal);
    known.map_or_else(|| format!("signal {signal}"), |&(_, name)| name.into())
}
