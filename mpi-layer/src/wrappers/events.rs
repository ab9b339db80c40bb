//! Puts what the shapes know of a transfer into the trace.

use std::ffi::c_int;

use mpi::ffi::{MPI_Comm, MPI_Status};
use mpiscope_core::{
    measure::trace::{Channel, Event, Message},
    profile::{Bytes, CommunicatorId, Rank},
};

use super::{
    arguments::TransferMode,
    requests::{LiveRequest, TracedPost, Transfer, TransferKind},
    status::arrived,
};
use crate::{
    ffi::{communicator, constants},
    trace::{
        Tracer, next_post,
        sequences::{self, ChannelEnd},
    },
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
        return TracedPost { post: None, communicator: comm.lineage.id };
    }
    let transfer = Transfer { peer, ..Transfer::new(kind, Bytes::outgoing(bytes)) };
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
    let post = next_post();
    match (transfer.kind, transfer.peer) {
        (TransferKind::Send, Some(peer)) => {
            let (channel, bytes) = (Channel { communicator, peer, tag }, transfer.bytes.outgoing);
            let sequence = sequences::take(channel, ChannelEnd::Sent);
            tracer.write(Event::Send(Message { post, is_blocking, channel, sequence, bytes }));
        }
        _ if transfer.is_receive() => tracer.write(Event::ReceivePosted(post)),
        _ => return TracedPost { post: None, communicator },
    }
    TracedPost { post: Some(post), communicator }
}

/// `bytes` are those that a receive has got.
#[cold]
pub fn completed(tracer: Tracer, request: &LiveRequest, status: &MPI_Status, bytes: u64) {
    let Some(post) = request.traced.post else { return };
    let (peer, tag) = match request.transfer.kind {
        TransferKind::Receive => (request.sender(status.MPI_SOURCE), status.MPI_TAG),
        // Its status says nothing.
        TransferKind::SizedReceive => (request.transfer.peer, request.matching.number as c_int),
        _ => return tracer.write(Event::Completed(post)),
    };
    if let Some(peer) = peer {
        let channel = Channel { communicator: request.traced.communicator, peer, tag };
        let sequence = sequences::take(channel, ChannelEnd::Received);
        let message = Message { post, is_blocking: false, channel, sequence, bytes };
        tracer.write(Event::Received(message));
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
    if status.MPI_SOURCE == constants::proc_null() {
        return;
    }
    // SAFETY: passed on from the caller.
    let Some(comm) = (unsafe { communicator::with_peers(comm) }) else { return };
    let Some(peer) = comm.world_rank(status.MPI_SOURCE) else { return };
    let channel = Channel { communicator: comm.lineage.id, peer, tag: status.MPI_TAG };
    let (post, bytes) = (next_post(), arrived(status).bytes);
    let message = |sequence| Message { post, is_blocking: true, channel, sequence, bytes };
    tracer.write(match found {
        Found::Taken => Event::Received(message(sequences::take(channel, ChannelEnd::Received))),
        Found::OnlySeen => Event::Probed(message(sequences::peek(channel))),
    });
}
