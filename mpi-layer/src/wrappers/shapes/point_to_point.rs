//! Sends and receives.

use std::ffi::c_int;

use mpi::ffi::{MPI_Request, MPI_Status};
use mpiscope_core::{function::MpiFunction, profile::Bytes};

use super::begin::{begin, book_start};
use crate::{
    ffi::{communicator, constants},
    wrappers::{
        arguments::{Envelope, TransferMode, TypedCount},
        awaited::Awaited,
        booking::Booker,
        events::{self, Found},
        requests::{TracedPost, Transfer, TransferKind},
        status::arrived,
        wrapper::{Forward, Wrapper},
    },
};

/// # Safety
/// A call has just accepted these arguments.
#[inline(always)]
unsafe fn sending(data: TypedCount, to: Envelope) -> Transfer {
    if to.is_proc_null() {
        return Transfer::NOTHING;
    }
    // SAFETY: passed on from the caller.
    let (peer, bytes, layout) = unsafe { (to.world_rank(), data.bytes(), data.layout()) };
    Transfer { kind: TransferKind::Send, peer, bytes: Bytes::outgoing(bytes), layout }
}

/// # Safety
/// A call has just accepted this envelope.
#[inline]
unsafe fn trace_start(
    booker: Booker,
    transfer: Transfer,
    other: Envelope,
    mode: TransferMode,
) -> TracedPost {
    let Some(tracer) = booker.tracer() else { return TracedPost::NONE };
    let Transfer { kind, peer, bytes, .. } = transfer;
    // SAFETY: passed on from the caller.
    unsafe {
        events::begun(
            tracer,
            (kind, peer),
            (other.comm, other.tag),
            bytes.outgoing,
            (booker.function, mode),
        )
    }
}

/// Keeps a receive for the call that completes it. `size` is what will come, if that is known.
///
/// # Safety
/// A call has just accepted this envelope, and the request in `mode` is that call's.
#[inline(always)]
unsafe fn begin_receive(
    booker: Booker,
    (room, from): (TypedCount, Envelope),
    size: Option<u64>,
    also_sent: u64,
    mode: TransferMode,
) {
    let kind = if size.is_some() { TransferKind::SizedReceive } else { TransferKind::Receive };
    let bytes = Bytes { incoming: size.unwrap_or(0), outgoing: also_sent };
    let is_wildcard = size.is_none() && from.rank == constants::any_source();
    // SAFETY: passed on from the caller.
    unsafe {
        let transfer = match from.is_proc_null() {
            true => Transfer::NOTHING,
            false => Transfer { kind, peer: from.world_rank(), bytes, layout: room.layout() },
        };
        let traced = trace_start(booker, transfer, from, mode);
        let wildcard = if is_wildcard { communicator::with_peers(from.comm) } else { None };
        begin(booker, transfer, mode, wildcard, from.into(), traced);
    }
}

/// Books what a blocking receive got, and returns its size. `None` if it was from `MPI_PROC_NULL`.
///
/// # Safety
/// The call has just accepted this envelope, and filled in the status.
#[inline(always)]
unsafe fn book_arrival(booker: Booker, status: &MPI_Status, from: Envelope) -> Option<u64> {
    let sender = Envelope { rank: status.MPI_SOURCE, ..from };
    if from.is_proc_null() || sender.is_proc_null() {
        return None;
    }
    if let Some(tracer) = booker.tracer() {
        // SAFETY: passed on from the caller.
        unsafe { events::found(tracer, from.comm, status, Found::Taken) };
    }
    let bytes = arrived(status).bytes;
    // SAFETY: passed on from the caller.
    booker.received(unsafe { sender.world_rank() }, status.MPI_TAG, bytes);
    Some(bytes)
}

#[inline]
pub unsafe fn send(
    wrapper: &Wrapper<impl Forward>,
    data: TypedCount,
    to: Envelope,
    mode: TransferMode,
) -> c_int {
    // SAFETY: the call has succeeded.
    wrapper.record(Awaited::Peer(to), |booker| unsafe {
        let sent = sending(data, to);
        let traced = trace_start(booker, sent, to, mode);
        begin(booker, sent, mode, None, to.into(), traced);
    })
}

#[inline]
pub unsafe fn receive(wrapper: &Wrapper<impl Forward>, room: TypedCount, from: Envelope) -> c_int {
    // SAFETY: the status is the caller's, and the communicator is inspected only after success.
    wrapper.intercept(|call| unsafe {
        wrapper.time_with_status(
            call,
            Awaited::Peer(from),
            #[inline(always)]
            |booker, status| {
                if let Some(bytes) = book_arrival(booker, status, from) {
                    booker.timing(bytes, room.layout());
                }
            },
        )
    })
}

/// A partitioned transfer fills its room, as its two sides must agree on the size.
#[inline]
pub unsafe fn post_receive(
    wrapper: &Wrapper<impl Forward>,
    room: TypedCount,
    from: Envelope,
    mode: TransferMode,
) -> c_int {
    // SAFETY: the call has succeeded.
    wrapper.record(Awaited::Peer(from), |booker| unsafe {
        let size = (wrapper.function == MpiFunction::Precv_init).then(|| room.bytes());
        begin_receive(booker, (room, from), size, 0, mode);
    })
}

#[inline]
pub unsafe fn send_receive(
    wrapper: &Wrapper<impl Forward>,
    data: TypedCount,
    to: Envelope,
    room: TypedCount,
    from: Envelope,
) -> c_int {
    let awaited = Awaited::Peer(if from.is_proc_null() { to } else { from });
    // SAFETY: the status is the caller's, and the rest is inspected only after success.
    wrapper.intercept(|call| unsafe {
        wrapper.time_with_status(call, awaited, |booker, status| {
            let sent = sending(data, to);
            book_start(booker, sent);
            trace_start(booker, sent, to, TransferMode::Now);
            let sent_bytes = (sent.kind == TransferKind::Send).then_some(sent.bytes.outgoing);
            let arrived = book_arrival(booker, status, from);
            if let Some(size) = sent_bytes.max(arrived) {
                booker
                    .timing(size, arrived.map_or(sent.layout, |_| sent.layout.max(room.layout())));
            }
        })
    })
}

pub unsafe fn post_send_receive(
    wrapper: &Wrapper,
    data: TypedCount,
    to: Envelope,
    room: TypedCount,
    from: Envelope,
    request: *mut MPI_Request,
) -> c_int {
    // SAFETY: the call has succeeded.
    wrapper.record(Awaited::Peer(from), |booker| unsafe {
        let (sent, mode) = (sending(data, to), TransferMode::Posted(request));
        book_start(booker, sent);
        trace_start(booker, sent, to, mode);
        // MPICH leaves this request's status as some earlier request had it.
        let size = (constants::is_mpich() != 0 && !from.is_proc_null()).then(|| room.bytes());
        begin_receive(booker, (room, from), size, sent.bytes.outgoing, mode);
    })
}
