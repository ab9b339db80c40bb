//! Puts what the shapes know of a transfer into the trace.

use std::ffi::c_int;

use mpi::ffi::{MPI_Comm, MPI_Status};
use mpiscope_core::{
    measure::trace::Channel,
    profile::{Bytes, CommunicatorId, Rank},
};

use super::{
    arguments::TransferMode,
    requests::{LiveRequest, Transfer, TransferKind},
    status::arrived,
};
use crate::{
    ffi::{communicator, constants},
    trace::{TracedPost, Tracer},
};

/// For a send of `bytes`, or a receive that is not blocking.
///
/// # Safety
/// A call has just accepted the communicator.
#[cold]
pub unsafe fn begun(
    tracer: Tracer,
    (kind, peer): (TransferKind, Option<Rank>),
    (comm, tag): (MPI_Comm, c_int),
    bytes: u64,
    mode: TransferMode,
) -> TracedPost {
    // SAFETY: passed on from the caller.
    let Some(comm) = (unsafe { communicator::inspect(comm) }) else { return TracedPost::NONE };
    if let TransferMode::Persistent(_) = mode {
        return TracedPost::new(None, comm.lineage.id);
    }
    let transfer = Transfer { kind, peer, bytes: Bytes::outgoing(bytes) };
    start(tracer, transfer, (comm.lineage.id, tag), matches!(mode, TransferMode::Now))
}

/// For a persistent request.
pub fn restarted(tracer: Tracer, request: &LiveRequest) -> TracedPost {
    let tag = request.matching.number as c_int;
    start(tracer, request.transfer, (request.traced.communicator, tag), false)
}

fn start(
    tracer: Tracer,
    transfer: Transfer,
    (communicator, tag): (CommunicatorId, c_int),
    is_blocking: bool,
) -> TracedPost {
    let post = match (transfer.kind, transfer.peer) {
        (TransferKind::Send, Some(peer)) => {
            let channel = Channel { communicator, peer, tag };
            Some(tracer.send(channel, transfer.bytes.outgoing, is_blocking))
        }
        _ => transfer.is_receive().then(|| tracer.post_receive()),
    };
    TracedPost::new(post, communicator)
}

/// `bytes` are those that a receive has got.
#[cold]
pub fn completed(tracer: Tracer, request: &LiveRequest, status: &MPI_Status, bytes: u64) {
    let Some(post) = request.traced.post() else { return };
    let (peer, tag) = match request.transfer.kind {
        TransferKind::Receive => (request.sender(status.MPI_SOURCE), status.MPI_TAG),
        // Its status says nothing.
        TransferKind::SizedReceive => (request.transfer.peer, request.matching.number as c_int),
        _ => return tracer.completed(post),
    };
    if let Some(peer) = peer {
        tracer.received(
            Some(post),
            Channel { communicator: request.traced.communicator, peer, tag },
            bytes,
        );
    }
}

/// What a call has done with the message that its status describes.
#[derive(Clone, Copy)]
pub enum Found {
    Taken,
    OnlySeen,
}

/// For a blocking receive, or a probe.
///
/// # Safety
/// A call has just accepted the communicator, and filled in the status.
#[cold]
pub unsafe fn found(tracer: Tracer, comm: MPI_Comm, status: &MPI_Status, found: Found) {
    // SAFETY: passed on from the caller.
    let comm = (status.MPI_SOURCE != constants::proc_null())
        .then(|| unsafe { communicator::with_peers(comm) })
        .flatten();
    let Some((comm, peer)) =
        comm.and_then(|comm| Some((comm.lineage.id, comm.world_rank(status.MPI_SOURCE)?)))
    else {
        return;
    };
    let (channel, bytes) =
        (Channel { communicator: comm, peer, tag: status.MPI_TAG }, arrived(status).bytes);
    match found {
        Found::Taken => tracer.received(None, channel, bytes),
        Found::OnlySeen => tracer.probed(channel, bytes),
    }
}
