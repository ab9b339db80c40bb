//! Sends, receives and probes.

use std::{ffi::c_int, mem::MaybeUninit};

use mpi::ffi::{MPI_Comm, MPI_Message, MPI_Request, MPI_Status};
use mpiscope_core::{
    measure::communicators::CommunicatorNumber,
    profile::{Bytes, Rank},
};

use super::begin::{begin, book_start};
use crate::{
    ffi::{
        communicator::{self, CommunicatorRef},
        constants::{self, SUCCESS},
        handles::Handle,
    },
    trace::TracedPost,
    wrappers::{
        arguments::{Endpoint, Partner, TransferMode, TypedCount},
        awaited::Awaited,
        call::{TimedCall, Wrapper},
        events::{self, Found},
        requests::{Transfer, TransferKind, with_table},
        status::arrived,
    },
};

/// # Safety
/// A call has just accepted these arguments.
#[inline(always)]
unsafe fn sending(data: TypedCount, to: Endpoint) -> Transfer {
    if to.is_nobody() {
        return Transfer::nothing();
    }
    // SAFETY: passed on from the caller.
    let (peer, bytes) = unsafe { (to.world_rank(), data.bytes()) };
    Transfer { kind: TransferKind::Send, peer, bytes: Bytes::outgoing(bytes) }
}

/// # Safety
/// A call has just accepted this endpoint.
#[inline(always)]
unsafe fn trace_start(
    call: &impl TimedCall,
    transfer: Transfer,
    other: Endpoint,
    mode: TransferMode,
) -> TracedPost {
    match call.tracer() {
        // SAFETY: passed on from the caller.
        Some(tracer) => unsafe { events::begun(tracer, transfer, other, mode) },
        None => TracedPost::NONE,
    }
}

/// Keeps a receive for the call that completes it. `size` is what will come, if that is known.
///
/// # Safety
/// A call has just accepted this endpoint, and the request in `mode` is that call's.
#[inline(always)]
unsafe fn begin_receive(
    call: &mut impl TimedCall,
    from: Endpoint,
    size: Option<u64>,
    also_sent: u64,
    mode: TransferMode,
) {
    let is_wildcard = size.is_none() && from.rank == constants::any_source();
    // SAFETY: passed on from the caller.
    unsafe {
        let transfer = match from.is_nobody() {
            true => Transfer::nothing(),
            false => Transfer {
                kind: if size.is_some() {
                    TransferKind::SizedReceive
                } else {
                    TransferKind::Receive
                },
                peer: from.world_rank(),
                bytes: Bytes { incoming: size.unwrap_or(0), outgoing: also_sent },
            },
        };
        let wildcard = || if is_wildcard { communicator::with_peers(from.comm) } else { None };
        let traced = trace_start(call, transfer, from, mode);
        begin(call, transfer, mode, wildcard, (from.into(), traced));
    }
}

/// Books what a blocking receive got, and returns its size. `None` if it was from nobody.
#[inline(always)]
fn book_arrival(
    call: &mut impl TimedCall,
    status: &MPI_Status,
    world_rank: impl FnOnce(c_int) -> Option<Rank>,
) -> Option<u64> {
    if status.MPI_SOURCE == constants::proc_null() {
        return None;
    }
    let (from, bytes) = (world_rank(status.MPI_SOURCE), arrived(status).bytes);
    let mut booker = call.booker();
    booker.note_match(from, status.MPI_TAG);
    booker.received(from, bytes);
    Some(bytes)
}

/// The same for a receive that names its communicator.
///
/// # Safety
/// The call has just accepted this endpoint, and filled in the status.
#[inline(always)]
unsafe fn book_arrival_from(
    call: &mut impl TimedCall,
    status: &MPI_Status,
    from: Endpoint,
) -> Option<u64> {
    if from.is_nobody() {
        return None;
    }
    if let Some(tracer) = call.tracer() {
        // SAFETY: passed on from the caller.
        unsafe { events::found(tracer, from.comm, status, Found::Taken) };
    }
    // SAFETY: passed on from the caller.
    book_arrival(call, status, |rank| unsafe { Endpoint { rank, ..from }.world_rank() })
}

#[inline]
pub unsafe fn send(
    wrapper: impl Wrapper,
    data: TypedCount,
    to: Endpoint,
    mode: TransferMode,
) -> c_int {
    wrapper.intercept(
        #[inline(always)]
        |call| {
            let code = call.time(Awaited::Peer(to), || wrapper.forward());
            if code == SUCCESS {
                // SAFETY: the call has succeeded.
                unsafe {
                    let sent = sending(data, to);
                    let traced = trace_start(call, sent, to, mode);
                    begin(call, sent, mode, || None, (to.into(), traced));
                }
            }
            code
        },
    )
}

#[inline]
pub unsafe fn receive(wrapper: impl Wrapper, from: Endpoint, status: *mut MPI_Status) -> c_int {
    // SAFETY: the status is the caller's, and the communicator is inspected only after success.
    wrapper.intercept(
        #[inline(always)]
        |call| unsafe {
            let (code, status) =
                call.time(Awaited::Peer(from), || wrapper.forward_for_status(status));
            if let Some(status) = status
                && let Some(bytes) = book_arrival_from(call, &status, from)
            {
                call.book_timing(bytes);
            }
            code
        },
    )
}

/// `size` is given for a partitioned transfer, whose two sides must agree on it.
#[inline]
pub unsafe fn post_receive(
    wrapper: impl Wrapper,
    from: Endpoint,
    size: Option<TypedCount>,
    mode: TransferMode,
) -> c_int {
    wrapper.intercept(
        #[inline(always)]
        |call| {
            let code = call.time(Awaited::Peer(from), || wrapper.forward());
            if code == SUCCESS {
                // SAFETY: the call has succeeded.
                unsafe { begin_receive(call, from, size.map(|size| size.bytes()), 0, mode) };
            }
            code
        },
    )
}

#[inline(always)]
fn sent_bytes(transfer: &Transfer) -> Option<u64> {
    (transfer.kind == TransferKind::Send).then_some(transfer.bytes.outgoing)
}

#[inline]
pub unsafe fn send_receive(
    wrapper: impl Wrapper,
    data: TypedCount,
    to: Endpoint,
    from: Endpoint,
    status: *mut MPI_Status,
) -> c_int {
    let awaited = Awaited::Peer(if from.is_nobody() { to } else { from });
    // SAFETY: the status is the caller's, and the rest is inspected only after success.
    wrapper.intercept(
        #[inline(always)]
        |call| unsafe {
            let (code, status) = call.time(awaited, || wrapper.forward_for_status(status));
            if let Some(status) = status {
                let sent = sending(data, to);
                book_start(&mut call.booker(), sent);
                trace_start(call, sent, to, TransferMode::Now);
                let received = book_arrival_from(call, &status, from);
                if let Some(size) = sent_bytes(&sent).max(received) {
                    call.book_timing(size);
                }
            }
            code
        },
    )
}

pub unsafe fn post_send_receive(
    wrapper: impl Wrapper,
    data: TypedCount,
    to: Endpoint,
    room: TypedCount,
    from: Endpoint,
    request: *mut MPI_Request,
) -> c_int {
    // SAFETY: the arguments are inspected only after success.
    wrapper.intercept(|call| unsafe {
        let code = call.time(Awaited::Peer(from), || wrapper.forward());
        if code == SUCCESS {
            let sent = sending(data, to);
            book_start(&mut call.booker(), sent);
            trace_start(call, sent, to, TransferMode::Posted(request));
            // MPICH leaves this request's status as some earlier request had it.
            let size = (constants::is_mpich() != 0 && !from.is_nobody()).then(|| room.bytes());
            let also_sent = sent_bytes(&sent).unwrap_or(0);
            begin_receive(call, from, size, also_sent, TransferMode::Posted(request));
        }
        code
    })
}

/// Makes and times a probe, and says whether it has found a message. Only a trace needs the status.
///
/// # Safety
/// The communicator, flag and status are the call's.
#[inline(always)]
unsafe fn look(
    (wrapper, call): (impl Wrapper, &mut impl TimedCall),
    (awaited, comm): (Awaited, MPI_Comm),
    (flag, status): (Option<*mut c_int>, *mut MPI_Status),
    found: Found,
) -> (c_int, bool) {
    let mut own = MaybeUninit::zeroed();
    let status = if call.tracer().is_some() && status == constants::status_ignore() {
        own.as_mut_ptr()
    } else {
        status
    };
    let code = call.time(awaited, || wrapper.forward_with(status));
    // SAFETY: a call that succeeds has set the flag, and with that the status.
    unsafe {
        let has_found = code == SUCCESS && flag.is_none_or(|flag| *flag != 0);
        if let Some(tracer) =
            call.tracer().filter(|_| has_found && status != constants::status_ignore())
        {
            events::found(tracer, comm, &*status, found);
        }
        (code, has_found)
    }
}

/// A poll has nothing to book but its time.
#[inline]
pub unsafe fn poll(
    wrapper: impl Wrapper,
    comm: MPI_Comm,
    flag: *mut c_int,
    status: *mut MPI_Status,
) -> c_int {
    // SAFETY: the arguments are the call's.
    wrapper.intercept(
        #[inline(always)]
        |call| unsafe {
            let awaited = Awaited::On(communicator::number(comm));
            look((wrapper, call), (awaited, comm), (Some(flag), status), Found::OnlySeen).0
        },
    )
}

#[inline]
pub unsafe fn probe(wrapper: impl Wrapper, from: Endpoint, status: *mut MPI_Status) -> c_int {
    // SAFETY: the arguments are the call's.
    wrapper.intercept(|call| unsafe {
        let (code, has_found) = look(
            (wrapper, call),
            (Awaited::Peer(from), from.comm),
            (None, status),
            Found::OnlySeen,
        );
        if has_found && !from.is_nobody() {
            call.book_timing(0);
        }
        code
    })
}

/// `flag` is that of `MPI_Improbe`.
#[inline]
pub unsafe fn matched_probe(
    wrapper: impl Wrapper,
    from: Endpoint,
    flag: Option<*mut c_int>,
    message: *mut MPI_Message,
    status: *mut MPI_Status,
) -> c_int {
    // SAFETY: the flag, message and communicator are read only after success.
    wrapper.intercept(
        #[inline(always)]
        |call| unsafe {
            let (code, has_found) = look(
                (wrapper, call),
                (Awaited::Peer(from), from.comm),
                (flag, status),
                Found::Taken,
            );
            if has_found && !from.is_nobody() {
                call.book_timing(0);
                if let Some(comm) = communicator::with_peers(from.comm) {
                    with_table(|table| {
                        table.messages.insert((*message).key(), (comm, call.communicator()))
                    });
                }
            }
            code
        },
    )
}

/// Taken before the receive, which nulls the handle and frees it for reuse.
///
/// # Safety
/// `message` is null or valid.
unsafe fn take_message(message: *mut MPI_Message) -> (Option<CommunicatorRef>, Awaited<'static>) {
    // SAFETY: passed on from the caller.
    let message = unsafe { message.as_ref() }.map(|message| message.key());
    let (comm, number) =
        message.and_then(|message| with_table(|table| table.messages.remove(&message))).unzip();
    (comm, Awaited::On(number.unwrap_or(CommunicatorNumber::NONE)))
}

#[inline]
pub unsafe fn matched_receive(
    wrapper: impl Wrapper,
    message: *mut MPI_Message,
    status: *mut MPI_Status,
) -> c_int {
    // SAFETY: the message and the status are the caller's.
    wrapper.intercept(
        #[inline(always)]
        |call| unsafe {
            let (comm, awaited) = take_message(message);
            let (code, status) = call.time(awaited, || wrapper.forward_for_status(status));
            if let Some(status) = status
                && let Some(bytes) = book_arrival(call, &status, |rank| comm?.world_rank(rank))
            {
                call.book_timing(bytes);
            }
            code
        },
    )
}

pub unsafe fn post_matched_receive(
    wrapper: impl Wrapper,
    message: *mut MPI_Message,
    request: *mut MPI_Request,
) -> c_int {
    // SAFETY: the message is the caller's, and the request is read only after success.
    wrapper.intercept(|call| unsafe {
        // `MPI_MESSAGE_NO_PROC` has no entry.
        let (wildcard, awaited) = take_message(message);
        let code = call.time(awaited, || wrapper.forward());
        if code == SUCCESS {
            let kind =
                if wildcard.is_some() { TransferKind::Receive } else { TransferKind::Nothing };
            begin(
                call,
                Transfer::new(kind, Bytes::NONE),
                TransferMode::Posted(request),
                || wildcard,
                (Partner::default(), TracedPost::NONE),
            );
        }
        code
    })
}
