//! Collectives.

use std::ffi::c_int;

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
    wrappers::{
        arguments::{Matching, TransferMode},
        awaited::Awaited,
        payload::{CollectiveBuffers, CollectiveCall},
        requests::{TracedPost, Transfer, TransferKind, with_table},
        wrapper::{Forward, Wrapper},
    },
};

/// CountArray a collective as entered, and gives its number. A persistent one starts elsewhere.
#[inline]
fn enter(comm: &Communicator, mode: TransferMode) -> i64 {
    if matches!(mode, TransferMode::Persistent(_)) { 0 } else { comm.count_collective() as i64 }
}

#[inline]
pub unsafe fn collective(
    wrapper: &Wrapper<impl Forward>,
    raw: MPI_Comm,
    mode: TransferMode,
    buffers: CollectiveBuffers,
) -> c_int {
    wrapper.intercept(|call| {
        let known = communicator::find(raw);
        let number = known.as_ref().map_or(0, |comm| enter(comm, mode));
        let mut matching = Matching { comm: raw.key(), number };
        let is_blocking = matches!(mode, TransferMode::Now);
        let ((arrival, code), booker) = call.time(Awaited::Collective(matching), || {
            let synchronises = is_blocking && Switch::Synchronise.is_on();
            // SAFETY: a communicator that is not valid would fail the call itself in the same way.
            let barrier = || unsafe { barrier::before_collective(raw) };
            let arrival = if synchronises { barrier() } else { None };
            (arrival, wrapper.forward())
        });
        if let Some(arrival) = arrival {
            booker.arrival(arrival);
        }
        if code != SUCCESS {
            return code;
        }
        // SAFETY: the call has accepted its arguments, and has written its request.
        unsafe {
            if let TransferMode::Persistent(request) = mode {
                with_table(|table| table.blocks.remove(&(*request).key()));
            }
            let learn =
                || communicator::inspect(raw).inspect(|comm| matching.number = enter(comm, mode));
            let (mut bytes, mut traced) = (Bytes::NONE, TracedPost::NONE);
            if let Some(comm) = &known.or_else(learn) {
                bytes = CollectiveCall { comm, raw, booker, mode }.bytes(buffers);
                if let Some(tracer) = booker.tracer()
                    && !matches!(mode, TransferMode::Persistent(_))
                {
                    let (sequence, is_root) = (matching.number as u64, buffers.has_root_here(comm));
                    let post =
                        tracer.collective(comm, sequence, is_blocking, is_root, bytes.larger());
                    traced = TracedPost { post: Some(post), communicator: comm.lineage.id };
                }
            }
            begin(
                booker,
                Transfer::new(TransferKind::Payload, bytes),
                mode,
                None,
                matching,
                traced,
            );
        }
        code
    })
}
