//! Probes, and the receives of the messages that matched probes have taken.

use std::{ffi::c_int, mem::MaybeUninit};

use mpi::ffi::{MPI_Comm, MPI_Message, MPI_Request};
use mpiscope_core::{measure::communicators::CommunicatorNumber, profile::Bytes};

use super::begin::begin;
use crate::{
    ffi::{
        communicator::{self, CommunicatorRef},
        constants::{self, SUCCESS, blank_status},
        handles::Handle,
    },
    trace::TracedPost,
    wrappers::{
        arguments::{Envelope, Matching, TransferMode},
        awaited::Awaited,
        booking::Booker,
        call::MpiCall,
        events::{self, Found},
        requests::{Transfer, TransferKind, with_table},
        status::arrived,
        wrapper::{Forward, Wrapper},
    },
};

/// Makes and times a probe. It gives a booker if a message was found.
///
/// # Safety
/// The communicator, flag and status are the call's.
#[inline]
unsafe fn time_probe<'a>(
    wrapper: &Wrapper<impl Forward>,
    call: &MpiCall<'a>,
    awaited: Awaited,
    comm: MPI_Comm,
    flag: Option<*mut c_int>,
    found: Found,
) -> (c_int, Option<Booker<'a>>) {
    // Only a trace needs the status.
    let (mut own, mut status) = (MaybeUninit::uninit(), wrapper.status);
    if call.observers.are_any() && status == constants::status_ignore() {
        status = own.write(blank_status());
    }
    let (code, booker) = wrapper.time(call, awaited, status);
    // SAFETY: a call that succeeds has set the flag.
    if code != SUCCESS || flag.is_some_and(|flag| unsafe { *flag } == 0) {
        return (code, None);
    }
    if let Some(tracer) = booker.tracer() {
        // SAFETY: a probe that finds a message has set the status.
        unsafe { events::found(tracer, comm, &*status, found) };
    }
    (code, Some(booker))
}

/// A poll has nothing to book but its time.
#[inline]
pub unsafe fn poll(wrapper: &Wrapper<impl Forward>, comm: MPI_Comm, flag: *mut c_int) -> c_int {
    wrapper.intercept(|call| {
        let awaited = Awaited::On(communicator::number(comm));
        // SAFETY: the arguments are the call's.
        unsafe { time_probe(wrapper, call, awaited, comm, Some(flag), Found::OnlySeen) }.0
    })
}

pub unsafe fn probe(wrapper: &Wrapper, from: Envelope) -> c_int {
    wrapper.intercept(|call| {
        // SAFETY: the arguments are the call's.
        let (code, booker) = unsafe {
            time_probe(wrapper, call, Awaited::Peer(from), from.comm, None, Found::OnlySeen)
        };
        if let Some(booker) = booker.filter(|_| !from.is_proc_null()) {
            booker.timing(0);
        }
        code
    })
}

/// `flag` is that of `MPI_Improbe`.
#[inline]
pub unsafe fn matched_probe(
    wrapper: &Wrapper<impl Forward>,
    from: Envelope,
    flag: Option<*mut c_int>,
    message: *mut MPI_Message,
) -> c_int {
    // SAFETY: the flag, message and communicator are read only after success.
    wrapper.intercept(|call| unsafe {
        let (code, booker) =
            time_probe(wrapper, call, Awaited::Peer(from), from.comm, flag, Found::Taken);
        if let Some(booker) = booker.filter(|_| !from.is_proc_null()) {
            booker.timing(0);
            if let Some(comm) = communicator::with_peers(from.comm) {
                with_table(|table| {
                    table.messages.insert((*message).key(), (comm, booker.communicator))
                });
            }
        }
        code
    })
}

/// Runs before the receive, which nulls the handle and frees it for reuse.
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
pub unsafe fn matched_receive(wrapper: &Wrapper<impl Forward>, message: *mut MPI_Message) -> c_int {
    // SAFETY: the message and the status are the caller's.
    wrapper.intercept(|call| unsafe {
        let (comm, awaited) = take_message(message);
        wrapper.time_with_status(call, awaited, |booker, status| {
            if status.MPI_SOURCE != constants::proc_null() {
                let from = comm.and_then(|comm| comm.world_rank(status.MPI_SOURCE));
                let bytes = arrived(status).bytes;
                booker.received(from, status.MPI_TAG, bytes);
                booker.timing(bytes);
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
        let (comm, awaited) = take_message(message);
        let (code, booker) = wrapper.time(call, awaited, wrapper.status);
        if code == SUCCESS {
            // `MPI_MESSAGE_NO_PROC` has no entry.
            let kind = if comm.is_some() { TransferKind::Receive } else { TransferKind::Nothing };
            let (transfer, mode) =
                (Transfer::new(kind, Bytes::NONE), TransferMode::Posted(request));
            begin(booker, transfer, mode, comm, Matching::default(), TracedPost::NONE);
        }
        code
    })
}
