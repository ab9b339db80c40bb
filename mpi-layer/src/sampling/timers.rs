//! Timers on the CPU clocks of threads.

use std::{ffi::c_int, mem::zeroed, ptr, time::Duration};

use mpiscope_core::process::Task;

/// Such a thread may be waiting for the signal with `sigwait`. Our own threads block them all.
pub fn blocks(task: Task, signal: c_int) -> bool {
    let mask = task.status("SigBlk:").and_then(|mask| u128::from_str_radix(&mask, 16).ok());
    mask.is_none_or(|mask| mask >> (signal - 1) & 1 == 1)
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
