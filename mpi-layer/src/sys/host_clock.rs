//! The host's monotonic clock as a number, which `Instant` doesn't show.

/// All processes of a host share it. It is safe in a signal handler.
pub fn monotonic_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    std::time::Duration::new(now.tv_sec as u64, now.tv_nsec as u32).as_nanos() as u64
}
