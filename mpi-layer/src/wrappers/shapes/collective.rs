//! Collectives.

use std::ffi::c_int;

use mpi::ffi::MPI_Comm;
use mpiscope_core::{function::MpiFunction, measure::trace::Collective, profile::Bytes};

use super::begin::begin;
use crate::{
    ffi::{
        barrier,
        communicator::{self, Communicator, CommunicatorRef},
        constants::SUCCESS,
        handles::Handle,
    },
    state::switches::Switch,
    trace::{Tracer, member_of},
    wrappers::{
        arguments::{Matching, TransferMode},
        awaited::Awaited,
        neighbours::Neighbours,
        payload::{CollectiveBuffers, CollectiveCall},
        requests::{TracedPost, Transfer, TransferKind, with_table},
        series::{Series, SeriesOwner},
        wrapper::{Forward, Wrapper},
    },
};

/// Counts a collective as entered, and gives its number. A persistent one starts elsewhere.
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
                if let Some(tracer) = booker.tracer() {
                    let facts = Collective {
                        is_blocking,
                        is_root: buffers.has_root_here(comm),
                        bytes: bytes.larger(),
                        ..member_of(comm, matching.number as u64)
                    };
                    let topology = buffers.are_of_neighbours().then_some(raw);
                    traced = trace(tracer, (comm, topology), (wrapper.function, mode), facts);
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

/// `topology` is the communicator of a neighbourhood collective.
///
/// # Safety
/// A call has just accepted that, and has written the request in `mode`.
#[cold]
unsafe fn trace(
    tracer: Tracer,
    (comm, topology): (&CommunicatorRef, Option<MPI_Comm>),
    (function, mode): (MpiFunction, TransferMode),
    facts: Collective,
) -> TracedPost {
    // SAFETY: passed on from the caller.
    let neighbours =
        topology.map_or(Vec::new(), |raw| unsafe { Neighbours::of(raw, comm.rank).events(raw) });
    if let TransferMode::Persistent(request) = mode {
        // SAFETY: passed on from the caller.
        let owner = SeriesOwner::Request(unsafe { *request }.key());
        Series::begin(
            tracer,
            owner,
            function,
            Series { comm: comm.clone(), last: facts, neighbours },
        );
        return TracedPost::NONE;
    }
    let post = tracer.collective(facts);
    neighbours.into_iter().for_each(|neighbour| tracer.write(neighbour));
    TracedPost { post: Some(post), communicator: comm.lineage.id }
}
