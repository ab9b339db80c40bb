//! Ends the process when the program's last thread has ended, as after `pthread_exit` in `main`.
//!
//! The C library calls `exit` when no thread is left, and ours would be left for good. Nor may one of
//! ours be the last: the exit handlers would run without the program's descriptors. So when the thread
//! that started us ends, an *heir* takes its place. It waits until only guests remain, and then exits.

use std::{
    ffi::c_void,
    fs,
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    ptr,
    sync::{LazyLock, atomic::Ordering::SeqCst},
    thread,
    time::Duration,
};

use super::guest::{ENDED, STARTED, spawn_as_program};
use crate::sys::{fork, masks, shield::shielded};

pub fn appoint_heir_when_this_thread_ends() {
    // A `thread_local!` would not do, as `pthread_exit` in `main` runs no such destructor.
    static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: the pointer is to a live local, and the destructor never unwinds.
        (unsafe { libc::pthread_key_create(&mut key, Some(appoint)) } == 0).then_some(key)
    });
    if let Some(key) = *KEY {
        // SAFETY: the key is valid, and its value is never read.
        unsafe { libc::pthread_setspecific(key, ptr::dangling()) };
    }
}

extern "C" fn appoint(_: *mut c_void) {
    let mask = masks::Mask::of_this_thread();
    let wait_and_exit = move || {
        let mut nap = Duration::from_millis(1);
        while !are_only_guests_left() {
            fork::allowed_during(|| thread::sleep(nap));
            nap = (2 * nap).min(Duration::from_millis(100));
        }
        mask.apply();
        // SAFETY: it is what the C library does when the last thread ends.
        fork::allowed_during(|| unsafe { libc::exit(0) })
    };
    shielded(|| spawn_as_program(Box::new(wait_and_exit)));
}

/// Beside the heir. It opens no descriptor.
fn are_only_guests_left() -> bool {
    // The first thread stays listed after its end, but that takes the process's links away: see proc(5).
    let has_first_ended =
        fs::read_link("/proc/self/exe").is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let started = STARTED.load(SeqCst);
    let links = fs::metadata("/proc/self/task").map_or(0, |folder| folder.nlink() as usize);
    let guests = started.saturating_sub(ENDED.load(SeqCst));
    // The folder has two links of its own, and one for each thread: the first, the heir and the rest.
    has_first_ended && links == 2 + 2 + guests
}
