//! The calls that make and name communicators, and ask for their error handlers.

use std::ffi::{CStr, c_char, c_int};

use mpi::ffi::{MPI_Comm, MPI_Errhandler, MPI_Request};
use mpiscope_core::limits::NAME_BYTES;

use super::other::post_nothing;
use crate::{
    ffi::{
        communicator::{self, Descent},
        constants::SUCCESS,
        fatal_errors,
    },
    state::phase::Phase,
    wrappers::{
        awaited::Awaited,
        wrapper::{Wrapper, only_time},
    },
};

/// For a call that all members of `parent` make.
pub unsafe fn descendant(
    wrapper: &Wrapper,
    parent: MPI_Comm,
    comm: *mut MPI_Comm,
    descent: Descent,
) -> c_int {
    // SAFETY: the call has just written a communicator, or null.
    wrapper
        .record(Awaited::Unknown, |_| _ = unsafe { communicator::inherit(*comm, parent, descent) })
}

/// Learning a communicator at once numbers it alike on all its members.
pub unsafe fn new_communicator(wrapper: &Wrapper, comm: *mut MPI_Comm) -> c_int {
    // SAFETY: the call has just written a communicator, or null.
    wrapper.record(Awaited::Unknown, |_| _ = unsafe { communicator::inspect(*comm) })
}

pub unsafe fn post_duplicate(
    wrapper: &Wrapper,
    parent: MPI_Comm,
    comm: *mut MPI_Comm,
    request: *mut MPI_Request,
) -> c_int {
    // SAFETY: the arguments are the call's, and are read only after success.
    unsafe {
        let code = post_nothing(wrapper, request);
        if code == SUCCESS && Phase::Parallel.is_current() {
            communicator::expect_duplicate(*comm, parent);
        }
        code
    }
}

pub unsafe fn name_communicator(wrapper: &Wrapper, comm: MPI_Comm, name: *mut c_char) -> c_int {
    wrapper.record(Awaited::Unknown, |_| {
        // SAFETY: the call has just accepted the communicator and the string.
        let name = unsafe {
            communicator::inspect(comm);
            CStr::from_ptr(name)
        }
        .to_string_lossy();
        communicator::rename(comm, name.trim_end().chars().take(NAME_BYTES / 4).collect());
    })
}

/// Our own handler is hidden whether or not the call is recorded.
pub unsafe fn get_errhandler(wrapper: &Wrapper, found: *mut MPI_Errhandler) -> c_int {
    let code = only_time(wrapper.function, wrapper.real, wrapper.anchor, wrapper.forward);
    if code == SUCCESS {
        // SAFETY: the call has just written the handle.
        unsafe { fatal_errors::hide(&mut *found) };
    }
    code
}
