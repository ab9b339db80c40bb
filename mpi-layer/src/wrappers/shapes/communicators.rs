//! The calls that make and name communicators, and those that set and get error handlers.

use std::{
    ffi::{CStr, c_char, c_int},
    hash::BuildHasher,
};

use mpi::ffi::{MPI_Comm, MPI_Errhandler, MPI_Request};
use mpiscope_core::limits::NAME_BYTES;
use rustc_hash::FxBuildHasher;

use super::begin::begin_without_message;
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
        arguments::TransferMode,
        awaited::Awaited,
        booking::Booker,
        requests::{TracedPost, TransferKind},
        series,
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
    // SAFETY: the call has just accepted the parent, and written a communicator, or null.
    wrapper.record(Awaited::Unknown, |booker| unsafe {
        communicator::inherit(*comm, parent, descent);
        trace_making(booker, parent, true);
    })
}

/// Traces a call that all members of `comm` make, and that makes or is the first to use one.
///
/// # Safety
/// `comm` is valid or null.
unsafe fn trace_making(booker: Booker, comm: MPI_Comm, is_blocking: bool) -> TracedPost {
    // SAFETY: passed on from the caller.
    let known = booker.tracer().and_then(|it| Some((it, unsafe { communicator::inspect(comm) }?)));
    known.map_or(TracedPost::NONE, |(tracer, comm)| {
        series::making(tracer, &comm, booker.function, is_blocking).1
    })
}

/// For a call that the members of the new communicator make. Learning that at once numbers it alike on all.
pub unsafe fn new_communicator(wrapper: &Wrapper, comm: *mut MPI_Comm) -> c_int {
    // SAFETY: the call has just written a communicator, or null.
    wrapper.record(Awaited::Unknown, |booker| unsafe {
        if communicator::inspect(*comm).is_some_and(|comm| comm.is_within_world) {
            trace_making(booker, *comm, true);
        }
    })
}

/// What tells the calls apart that several threads make at once.
#[derive(Clone, Copy)]
pub enum CreationTag {
    InParent(MPI_Comm, c_int),
    Text(*mut c_char),
}

pub unsafe fn tagged_communicator(
    wrapper: &Wrapper,
    comm: *mut MPI_Comm,
    tag: CreationTag,
) -> c_int {
    // SAFETY: the call has just accepted the tag, and written a communicator, or null.
    wrapper.record(Awaited::Unknown, |booker| unsafe {
        let tag = match tag {
            CreationTag::InParent(parent, tag) => {
                FxBuildHasher.hash_one((communicator::inspect(parent).map(|it| it.lineage.id), tag))
            }
            CreationTag::Text(text) if text.is_null() => 0,
            CreationTag::Text(text) => FxBuildHasher.hash_one(CStr::from_ptr(text)),
        };
        communicator::inspect_tagged(*comm, tag);
        trace_making(booker, *comm, true);
    })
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
        let code = wrapper.record(Awaited::Unknown, |booker| {
            let traced = trace_making(booker, parent, false);
            begin_without_message(
                booker,
                TransferKind::Nothing,
                TransferMode::Posted(request),
                traced,
            );
        });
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
