//! Puts what the shapes know of a transfer into the trace.

use std::ffi::c_int;

use mpi::ffi::{MPI_Comm, MPI_Request, MPI_Status};
use mpiscope_core::{
    function::MpiFunction,
    measure::trace::{Channel, Event, Message, PostNumber},
    profile::{Bytes, CommunicatorId, Rank},
};

use super::{
    arguments::TransferMode,
    requests::{LiveRequest, TracedPost, Transfer, TransferKind},
    series::{Series, SeriesOwner},
    status::arrived,
};
use crate::{
    ffi::{communicator, constants, handles::Handle},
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
    (function, mode): (MpiFunction, TransferMode),
) -> TracedPost {
    // SAFETY: passed on from the caller.
    let Some(comm) = (unsafe { communicator::inspect(comm) }) else { return TracedPost::NONE };
    if let TransferMode::Persistent(_) = mode {
        let is_partitioned = matches!(function, MpiFunction::Psend_init | MpiFunction::Precv_init);
        let id = comm.lineage.id;
        return TracedPost {
            post: None,
            communicator: if is_partitioned { id.for_partitions() } else { id },
        };
    }
    let transfer = Transfer { peer, ..Transfer::new(kind, Bytes::outgoing(bytes)) };
    start(tracer, transfer, (comm.lineage.id, tag), matches!(mode, TransferMode::Now))
}

/// For a persistent request.
pub fn restarted(tracer: Tracer, handle: MPI_Request, request: &LiveRequest) -> TracedPost {
    if request.transfer.kind == TransferKind::Payload {
        return Series::next_call(tracer, SeriesOwner::Request(handle.key()), None, false);
    }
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
        // The probe has told of the message.
        TransferKind::Receive if request.traced.communicator == CLAIMED => {
            return tracer.write(Event::Completed(post));
        }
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

/// A receive that is freed while active still takes a message, unless it was cancelled.
#[cold]
pub fn freed(tracer: Tracer, handle: MPI_Request, request: &LiveRequest) {
    let LiveRequest { transfer, traced: TracedPost { post, communicator }, .. } = *request;
    if transfer.kind == TransferKind::Payload {
        return Series::end(SeriesOwner::Request(handle.key()));
    }
    let takes_message = transfer.is_receive() && request.is_active && !request.is_cancelled;
    let Some(post) = post.filter(|_| takes_message && communicator != CLAIMED) else { return };
    let tag = request.matching.number as c_int;
    tracer.write(match transfer.peer.filter(|_| tag != constants::any_tag()) {
        Some(peer) => {
            let channel = Channel { communicator, peer, tag };
            let sequence = sequences::take(channel, ChannelEnd::Received);
            Event::Freed(Message { post, is_blocking: false, channel, sequence, bytes: 0 })
        }
        None => Event::FreedWildcard(post),
    });
}

/// Stands for the communicator of a claimed message's request, whose completion needs none.
const CLAIMED: CommunicatorId = CommunicatorId::OTHERS;

/// For the call that asks for the data of the message that a matched probe has claimed.
#[cold]
pub fn asked_for(tracer: Tracer, post: PostNumber, is_blocking: bool) -> TracedPost {
    tracer.write(Event::Resumed(post));
    if is_blocking {
        tracer.write(Event::Completed(post));
    }
    TracedPost { post: Some(post), communicator: CLAIMED }
}

/// What a call has done with the message that its status describes.
#[derive(Clone, Copy)]
pub enum Found {
    Taken,
    Claimed,
    OnlySeen,
}

/// For a blocking receive, or a probe.
///
/// # Safety
/// A call has just accepted the communicator, and filled in the status.
#[cold]
pub unsafe fn found(
    tracer: Tracer,
    comm: MPI_Comm,
    status: &MPI_Status,
    found: Found,
) -> Option<PostNumber> {
    if status.MPI_SOURCE == constants::proc_null() {
        return None;
    }
    // SAFETY: passed on from the caller.
    let comm = unsafe { communicator::with_peers(comm) }?;
    let peer = comm.world_rank(status.MPI_SOURCE)?;
    let channel = Channel { communicator: comm.lineage.id, peer, tag: status.MPI_TAG };
    let (post, bytes) = (next_post(), arrived(status).bytes);
    let message = |sequence| Message { post, is_blocking: true, channel, sequence, bytes };
    let taken = || message(sequences::take(channel, ChannelEnd::Received));
    tracer.write(match found {
        Found::Taken => Event::Received(taken()),
        Found::Claimed => Event::Claimed(taken()),
        Found::OnlySeen => Event::Probed(message(sequences::peek(channel))),
    });
    Some(post)
}
