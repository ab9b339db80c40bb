//! The calls that make and name communicators, and those that set and get error handlers.

use std::ffi::{CStr, c_char, c_int};

use mpi::ffi::{MPI_Comm, MPI_Errhandler, MPI_Request};
use mpiscope_core::limits::NAME_BYTES;

use super::other::post_nothing;
pub use crate::ffi::fatal_errors::Owner;
use crate::{
    ffi::{
        communicator::{self, Descent},
        constants::SUCCESS,
        fatal_errors,
    },
    state::phase::Phase,
    sys::inheritance,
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
    let inherit = || unsafe { communicator::inherit(*comm, parent, descent) };
    wrapper.record(Awaited::Unknown, |_| _ = inherit())
}

/// Learning a communicator at once numbers it alike on all its members.
pub unsafe fn new_communicator(wrapper: &Wrapper, comm: *mut MPI_Comm) -> c_int {
    // SAFETY: the call has just written a communicator, or null.
    wrapper.record(Awaited::Unknown, |_| _ = unsafe { communicator::inspect(*comm) })
}

pub unsafe fn spawn(wrapper: &Wrapper, comm: *mut MPI_Comm) -> c_int {
    // SAFETY: the argument is the call's.
    inheritance::passing_on(|| unsafe { new_communicator(wrapper, comm) })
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

pub unsafe fn set_errhandler(wrapper: &Wrapper, owner: Owner, handler: MPI_Errhandler) -> c_int {
    let code = only_time(wrapper.function, wrapper.real, wrapper.anchor, wrapper.forward);
    if code == SUCCESS {
        // SAFETY: the call has just set it.
        unsafe { fatal_errors::follow(owner, handler) };
    }
    code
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
