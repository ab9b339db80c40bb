//! Collectives, and the calls that make communicators.

use std::ffi::c_int;

use mpi::ffi::MPI_Comm;
use mpiscope_core::profile::Bytes;

use super::begin::begin;
use crate::{
    ffi::{
        barrier,
        communicator::{self, Communicator, Descent},
        constants::SUCCESS,
        handles::Handle,
    },
    state::switches::Switch,
    wrappers::{
        arguments::{Partner, TransferMode},
        awaited::Awaited,
        call::{TimedCall, Wrapper},
        payload::CollectiveCall,
        requests::{Transfer, TransferKind},
    },
};

/// Counts a collective as entered. A persistent one is not, as it starts elsewhere.
#[inline(always)]
fn enter(comm: &Communicator, mode: TransferMode) -> i64 {
    if matches!(mode, TransferMode::Persistent(_)) { 0 } else { comm.count_collective() as i64 }
}

#[inline]
pub unsafe fn collective(
    wrapper: impl Wrapper,
    raw: MPI_Comm,
    mode: TransferMode,
    payload: &dyn Fn(CollectiveCall) -> Bytes,
) -> c_int {
    wrapper.intercept(
        #[inline(always)]
        |call| {
            let known = communicator::find(raw);
            let mut partner = Partner {
                comm: raw.key(),
                number: known.as_ref().map_or(0, |comm| enter(comm, mode)),
            };
            let synchronises = Switch::Synchronise.is_on() && matches!(mode, TransferMode::Now);
            // SAFETY: a communicator that is not valid would fail the call itself in the same way.
            let arrive = || unsafe { barrier::before_collective(raw) };
            let forward = || (synchronises.then(arrive).flatten(), wrapper.forward());
            let (arrival, code) = call.time(Awaited::Collective(partner), forward);
            if let Some(arrival) = arrival {
                call.booker().arrival(arrival);
            }
            if code == SUCCESS {
                // SAFETY: the call has succeeded.
                unsafe {
                    let learn = || {
                        communicator::inspect(raw)
                            .inspect(|comm| partner.number = enter(comm, mode))
                    };
                    let bytes = known
                        .or_else(learn)
                        .map(|comm| payload(CollectiveCall { comm: &comm, raw }));
                    begin(
                        call,
                        Transfer::new(TransferKind::Payload, bytes.unwrap_or_default()),
                        mode,
                        || None,
                        partner,
                    );
                }
            }
            code
        },
    )
}

/// For a call that all members of `parent` make.
pub unsafe fn descendant(
    wrapper: impl Wrapper,
    parent: MPI_Comm,
    comm: *mut MPI_Comm,
    descent: Descent,
) -> c_int {
    // SAFETY: the call has just written a communicator, or null.
    learning(wrapper, &|| _ = unsafe { communicator::inherit(*comm, parent, descent) })
}

/// Learning a communicator at once numbers it alike on all its members.
pub unsafe fn new_communicator(wrapper: impl Wrapper, comm: *mut MPI_Comm) -> c_int {
    // SAFETY: the call has just written a communicator, or null.
    learning(wrapper, &|| _ = unsafe { communicator::inspect(*comm) })
}

fn learning(wrapper: impl Wrapper, learn: &dyn Fn()) -> c_int {
    wrapper.intercept(|call| {
        let code = call.time(Awaited::Unknown, || wrapper.forward());
        if code == SUCCESS {
            learn();
        }
        code
    })
}
