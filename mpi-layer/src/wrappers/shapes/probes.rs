//! Probes, and the receives of the messages that matched probes have taken.

use std::ffi::c_int;

use mpi::ffi::{MPI_Comm, MPI_Message, MPI_Request};
use mpiscope_core::{
    measure::{communicators::CommunicatorNumber, trace::PostNumber},
    profile::Bytes,
    recorder::DataLayout::Contiguous,
};

use super::begin::begin;
use crate::{
    ffi::{
        communicator,
        constants::{self, SUCCESS},
        handles::Handle,
    },
    wrappers::{
        arguments::{Envelope, Matching, TransferMode},
        awaited::Awaited,
        booking::Booker,
        events::{self, Found},
        requests::{ClaimedMessage, TracedPost, Transfer, TransferKind, with_table},
        status::arrived,
        wrapper::{Forward, Wrapper},
    },
};

/// Makes and times a probe, and runs `book` if it has found a message.
///
/// # Safety
/// The communicator, flag and status are the call's.
#[inline]
unsafe fn record_probe(
    wrapper: &Wrapper<impl Forward>,
    from: Envelope,
    flag: Option<*mut c_int>,
    found: Found,
    book: impl FnOnce(Booker, Option<PostNumber>),
) -> c_int {
    // SAFETY: a call that succeeds has set the flag, and with that the status.
    wrapper.intercept(|call| unsafe {
        wrapper.time_with_status(call, Awaited::Peer(from), |booker, status| {
            if flag.is_some_and(|flag| *flag == 0) || from.is_proc_null() {
                return;
            }
            booker.found();
            book(
                booker,
                booker.tracer().and_then(|tracer| events::found(tracer, from.comm, status, found)),
            );
        })
    })
}

/// A poll has nothing to book but its time.
#[inline]
pub unsafe fn poll(wrapper: &Wrapper<impl Forward>, comm: MPI_Comm, flag: *mut c_int) -> c_int {
    // SAFETY: a call that succeeds has set the flag, and with that the status.
    wrapper.intercept(|call| unsafe {
        wrapper.time_with_status(call, Awaited::On(communicator::number(comm)), |booker, status| {
            if let Some(tracer) = booker.tracer().filter(|_| *flag != 0) {
                booker.found();
                events::found(tracer, comm, status, Found::OnlySeen);
            }
        })
    })
}

pub unsafe fn probe(wrapper: &Wrapper, from: Envelope) -> c_int {
    // SAFETY: the arguments are the call's.
    unsafe {
        record_probe(wrapper, from, None, Found::OnlySeen, |booker, _| booker.timing(0, Contiguous))
    }
}

/// `flag` is that of `MPI_Improbe`.
#[inline]
pub unsafe fn matched_probe(
    wrapper: &Wrapper<impl Forward>,
    from: Envelope,
    flag: Option<*mut c_int>,
    message: *mut MPI_Message,
) -> c_int {
    // SAFETY: the message and the communicator are read only once a message has been found.
    unsafe {
        record_probe(wrapper, from, flag, Found::Claimed, |booker, post| {
            booker.timing(0, Contiguous);
            if let Some(comm) = communicator::with_peers(from.comm) {
                let claimed = ClaimedMessage { comm, number: booker.communicator, post };
                with_table(|table| table.messages.insert((*message).key(), claimed));
            }
        })
    }
}

/// Runs before the receive, which nulls the handle and frees it for reuse.
///
/// # Safety
/// `message` is null or valid.
unsafe fn take_message(message: *mut MPI_Message) -> (Option<ClaimedMessage>, Awaited<'static>) {
    // SAFETY: passed on from the caller.
    let message = unsafe { message.as_ref() }.map(|message| message.key());
    let claimed = message.and_then(|message| with_table(|table| table.messages.remove(&message)));
    let number = claimed.as_ref().map_or(CommunicatorNumber::NONE, |it| it.number);
    (claimed, Awaited::On(number))
}

#[inline]
fn trace_asking(booker: Booker, claimed: Option<&ClaimedMessage>, is_blocking: bool) -> TracedPost {
    let traced = booker.tracer().zip(claimed.and_then(|it| it.post));
    traced.map_or(TracedPost::NONE, |(tracer, post)| events::asked_for(tracer, post, is_blocking))
}

#[inline]
pub unsafe fn matched_receive(wrapper: &Wrapper<impl Forward>, message: *mut MPI_Message) -> c_int {
    // SAFETY: the message and the status are the caller's.
    wrapper.intercept(|call| unsafe {
        let (claimed, awaited) = take_message(message);
        wrapper.time_with_status(call, awaited, |booker, status| {
            if status.MPI_SOURCE != constants::proc_null() {
                trace_asking(booker, claimed.as_ref(), true);
                let from = claimed.and_then(|it| it.comm.world_rank(status.MPI_SOURCE));
                let bytes = arrived(status).bytes;
                booker.received(from, status.MPI_TAG, bytes);
                booker.timing(bytes, Contiguous);
            }
        })
    })
}

pub unsafe fn post_matched_receive(
    wrapper: &Wrapper,
    message: *mut MPI_Message,
    request: *mut MPI_Request,
) -> c_int {
    // SAFETY: the message is the caller's, and the request is read only after success.
    wrapper.intercept(|call| unsafe {
        let (claimed, awaited) = take_message(message);
        let (code, booker) = wrapper.time(call, awaited, wrapper.status);
        if code == SUCCESS {
            let traced = trace_asking(booker, claimed.as_ref(), false);
            let comm = claimed.map(|it| it.comm);
            // `MPI_MESSAGE_NO_PROC` has no entry.
            let kind = if comm.is_some() { TransferKind::Receive } else { TransferKind::Nothing };
            let (transfer, mode) =
                (Transfer::new(kind, Bytes::NONE), TransferMode::Posted(request));
            begin(booker, transfer, mode, comm, Matching::default(), traced);
        }
        code
    })
}
