//! Collectives, and the calls that make communicators.

use std::{ffi::c_int, sync::atomic::Ordering::Relaxed};

use mpi::ffi::MPI_Comm;
use mpiscope_core::{profile::Bytes, recorder::Awaited};

use super::begin::begin;
use crate::{
    ffi::{barrier, communicator, constants::SUCCESS},
    state::switches::Switch,
    wrappers::{
        arguments::TransferMode,
        call::{TimedCall, Wrapper},
        payload::CollectiveCall,
        requests::{Transfer, TransferKind},
    },
};

/// Counts a collective as entered. A persistent one is not, as it starts elsewhere.
fn enter(comm: MPI_Comm, mode: TransferMode) -> Option<Awaited> {
    let comm = communicator::find(comm)?;
    let sequence = (!matches!(mode, TransferMode::Persistent(_)))
        .then(|| comm.collectives.fetch_add(1, Relaxed) + 1);
    Some(Awaited { communicator: Some(comm.id), sequence, ..Awaited::default() })
}

#[inline]
pub unsafe fn collective(
    wrapper: impl Wrapper,
    raw: MPI_Comm,
    mode: TransferMode,
    payload: &dyn Fn(CollectiveCall) -> Bytes,
) -> c_int {
    wrapper.intercept(|call| {
        let awaited = if call.is_described() { enter(raw, mode) } else { None };
        let synchronises = Switch::Synchronise.is_on() && matches!(mode, TransferMode::Now);
        // SAFETY: a communicator that is not valid would fail the call itself in the same way.
        let arrive = || unsafe { barrier::before_collective(raw) };
        let forward = || (synchronises.then(arrive).flatten(), wrapper.forward());
        let (arrival, code) = call.time(|| awaited, forward);
        if let Some(arrival) = arrival {
            call.booker().arrival(arrival);
        }
        if code == SUCCESS {
            // SAFETY: the call has succeeded.
            unsafe {
                let bytes = communicator::inspect(raw)
                    .map(|comm| payload(CollectiveCall { comm: &comm, raw }));
                begin(
                    call,
                    Transfer::new(TransferKind::Payload, bytes.unwrap_or_default()),
                    mode,
                    || None,
                    || awaited,
                );
            }
        }
        code
    })
}

/// Learning a communicator at once numbers it alike on all its members, and lets a call that
/// hangs on it name its peer.
pub unsafe fn new_communicator(wrapper: impl Wrapper, comm: *mut MPI_Comm) -> c_int {
    wrapper.intercept(|call| {
        let code = call.time(|| None, || wrapper.forward());
        if code == SUCCESS {
            // SAFETY: the call has just written a communicator, or null.
            unsafe { communicator::inspect(*comm) };
        }
        code
    })
}
