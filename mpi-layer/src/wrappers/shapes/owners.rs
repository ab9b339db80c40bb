//! The making and the end of a window or a file, which all shapes trace alike.

use std::ffi::c_int;

use mpi::ffi::MPI_Comm;

use crate::{
    ffi::communicator,
    wrappers::{
        awaited::Awaited,
        series::{Series, SeriesOwner},
        wrapper::Wrapper,
    },
};

/// # Safety
/// `comm` is the call's argument, and `made` may be called once the call has succeeded.
pub(super) unsafe fn make_owner(
    wrapper: &Wrapper,
    comm: MPI_Comm,
    made: &dyn Fn() -> SeriesOwner,
) -> c_int {
    wrapper.record(Awaited::Unknown, |booker| {
        if let Some(tracer) = booker.tracer()
            // SAFETY: the call has just accepted the communicator.
            && let Some(comm) = unsafe { communicator::with_peers(comm) }
        {
            Series::begin(tracer, made(), booker.function, Series::without_data(comm));
        }
    })
}

/// `owner` is read before the call, which nulls its handle.
pub(super) fn end_owner(wrapper: &Wrapper, owner: Option<SeriesOwner>) -> c_int {
    wrapper.record(Awaited::Unknown, |booker| {
        if let Some((tracer, owner)) = booker.tracer().zip(owner) {
            Series::next_call(tracer, owner, Some(booker.function), true);
            Series::end(owner);
        }
    })
}
