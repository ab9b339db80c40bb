//! The calls that make, free and synchronise windows. Only a trace needs more of them than their time.

use std::{ffi::c_int, hash::BuildHasher};

use mpi::ffi::{MPI_Comm, MPI_Win};
pub use mpiscope_core::measure::trace::LockAction;
use mpiscope_core::measure::trace::{Event, WindowLock};
use rustc_hash::FxBuildHasher;

use super::owners::{end_owner, make_owner};
use crate::{
    ffi::{constants, handles::Handle},
    wrappers::{
        awaited::Awaited,
        series::{Series, SeriesOwner},
        wrapper::Wrapper,
    },
};

pub unsafe fn new_window(wrapper: &Wrapper, comm: MPI_Comm, window: *mut MPI_Win) -> c_int {
    // SAFETY: the arguments are the call's.
    unsafe { make_owner(wrapper, comm, &|| SeriesOwner::Window((*window).key())) }
}

pub unsafe fn free_window(wrapper: &Wrapper, window: *mut MPI_Win) -> c_int {
    // SAFETY: the handle is the caller's.
    end_owner(wrapper, unsafe { window.as_ref() }.map(|window| SeriesOwner::Window(window.key())))
}

pub unsafe fn fence(wrapper: &Wrapper, window: MPI_Win) -> c_int {
    wrapper.record(Awaited::Unknown, |booker| {
        if let Some(tracer) = booker.tracer() {
            Series::next_call(
                tracer,
                SeriesOwner::Window(window.key()),
                Some(booker.function),
                true,
            );
        }
    })
}

pub fn lock_action(lock_type: c_int) -> LockAction {
    if lock_type == constants::lock_exclusive() {
        LockAction::Exclusive
    } else {
        LockAction::Shared
    }
}

/// For the calls of a passive-target epoch. Without a `target`, the call is for all ranks.
pub unsafe fn passive(
    wrapper: &Wrapper,
    window: MPI_Win,
    target: Option<c_int>,
    action: LockAction,
) -> c_int {
    wrapper.record(Awaited::Unknown, |booker| {
        let Some(tracer) = booker.tracer() else { return };
        Series::with(SeriesOwner::Window(window.key()), |Series { comm, last, .. }| {
            let window =
                FxBuildHasher.hash_one((last.communicator, last.series.map(|it| it.number)));
            let in_world = target.and_then(|rank| comm.world_rank(rank));
            if in_world.is_some() == target.is_some() {
                tracer.write(Event::Lock(WindowLock { action, window, target: in_world }));
            }
        });
    })
}
