//! The process's threads as the kernel knows them, and timers on their CPU clocks.

use std::{ffi::c_int, fs, mem::zeroed, ptr, time::Duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task(libc::pid_t);

impl Task {
    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Self)).collect()
    }

    /// Such a thread may be waiting for the signal with `sigwait`. Our own threads block them all.
    pub fn blocks(self, signal: c_int) -> bool {
        let status = fs::read(format!("/proc/self/task/{}/status", self.0)).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let mask = status
            .lines()
            .find_map(|line| u128::from_str_radix(line.strip_prefix("SigBlk:")?.trim(), 16).ok());
        mask.is_none_or(|mask| mask >> (signal - 1) & 1 == 1)
    }

    /// What `pthread_getcpuclockid` gives, for a thread whose handle we don't have.
    fn clock(self) -> libc::clockid_t {
        const OF_ONE_THREAD: libc::clockid_t = 4;
        const AS_SCHEDULED: libc::clockid_t = 2;
        !self.0 << 3 | OF_ONE_THREAD | AS_SCHEDULED
    }

    pub fn cpu_ns(self) -> u64 {
        cpu_ns(self.clock())
    }
}

/// It is safe in a signal handler.
pub fn cpu_ns(clock: libc::clockid_t) -> u64 {
    let mut time = timespec(Duration::ZERO);
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos() as _ }
}

/// By the kernel's own ID, which a signal carries and an atomic can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timer(pub c_int);

impl Timer {
    /// Its signal goes to that thread, with `value`.
    pub fn new(task: Task, signal: c_int, value: usize) -> Option<Self> {
        let mut timer = Self(0);
        // SAFETY: an event is plain data, and the pointers are to live locals.
        let result = unsafe {
            let mut event: libc::sigevent = zeroed();
            (event.sigev_notify, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, task.0);
            (event.sigev_signo, event.sigev_value.sival_ptr) =
                (signal, ptr::without_provenance_mut(value));
            libc::syscall(libc::SYS_timer_create, task.clock(), &raw const event, &raw mut timer.0)
        };
        (result == 0).then_some(timer)
    }

    pub fn start(self, first: Duration, interval: Duration) {
        let times = libc::itimerspec { it_value: timespec(first), it_interval: timespec(interval) };
        // SAFETY: the pointer is to a live local.
        unsafe {
            libc::syscall(
                libc::SYS_timer_settime,
                self.0,
                0,
                &raw const times,
                ptr::null_mut::<libc::itimerspec>(),
            )
        };
    }

    pub fn delete(self) {
        // SAFETY: it takes no pointer.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
