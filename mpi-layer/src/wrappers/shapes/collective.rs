//! Collectives.

use std::{cell::Cell, ffi::c_int};

use mpi::ffi::MPI_Comm;
use mpiscope_core::profile::Bytes;

use super::begin::begin;
use crate::{
    ffi::{
        barrier,
        communicator::{self, Communicator},
        constants::SUCCESS,
        handles::Handle,
    },
    state::switches::Switch,
    trace::TracedPost,
    wrappers::{
        arguments::{Partner, TransferMode},
        awaited::Awaited,
        blocks::BlockSink,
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
                    let sink = BlockSink::new(call.booker(), mode);
                    let (comm, is_root) = (known.or_else(learn), &Cell::new(false));
                    let bytes = comm
                        .as_ref()
                        .map(|comm| payload(CollectiveCall { comm, raw, sink: &sink, is_root }))
                        .unwrap_or_default();
                    sink.finish();
                    let traced = match (call.tracer(), &comm, mode) {
                        (Some(tracer), Some(comm), TransferMode::Now | TransferMode::Posted(_)) => {
                            let is_blocking = matches!(mode, TransferMode::Now);
                            let post = tracer.collective(
                                comm,
                                partner.number as u64,
                                is_blocking,
                                is_root.get(),
                                bytes.larger(),
                            );
                            TracedPost::new(Some(post), comm.lineage.id)
                        }
                        _ => TracedPost::NONE,
                    };
                    begin(
                        call,
                        Transfer::new(TransferKind::Payload, bytes),
                        mode,
                        || None,
                        (partner, traced),
                    );
                }
            }
            code
        },
    )
}
