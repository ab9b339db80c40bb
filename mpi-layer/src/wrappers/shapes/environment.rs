//! Calls about error handlers and sessions. What they need is done whether or not they are recorded.

use std::ffi::c_int;

use mpi::ffi::MPI_Errhandler;

use crate::{
    ffi::{constants::SUCCESS, fatal_errors, library},
    wrappers::{
        awaited::Awaited,
        call::{TimedCall, Wrapper},
    },
};

fn timed_only(wrapper: impl Wrapper) -> c_int {
    wrapper.intercept(|call| call.time(Awaited::Unknown, || wrapper.forward()))
}

pub unsafe fn get_errhandler(wrapper: impl Wrapper, found: *mut MPI_Errhandler) -> c_int {
    let code = timed_only(wrapper);
    if code == SUCCESS {
        // SAFETY: the call has just written the handle.
        unsafe { fatal_errors::hide(&mut *found) };
    }
    code
}

/// `change` is 1 for a call that opens a session, and -1 for one that closes it.
pub unsafe fn count_session(wrapper: impl Wrapper, change: i32) -> c_int {
    let code = timed_only(wrapper);
    if code == SUCCESS {
        library::SESSIONS.change(change);
    }
    code
}
