//! One-sided calls, file access, and requests that move nothing.

use std::ffi::c_int;

use mpi::ffi::{MPI_File, MPI_Request};
use mpiscope_core::profile::Bytes;

use super::begin::begin;
use crate::{
    ffi::{constants, handles::Handle},
    wrappers::{
        arguments::{Matching, TransferMode, TypedCount, no_data},
        awaited::Awaited,
        booking::Booker,
        requests::{TracedPost, Transfer, TransferKind, with_table},
        status::arrived,
        wrapper::Wrapper,
    },
};

/// Starts a transfer that no other rank has to match.
///
/// # Safety
/// The call has written the request in `mode`.
unsafe fn begin_unmatched(booker: Booker, kind: TransferKind, mode: TransferMode) {
    let transfer = Transfer::new(kind, Bytes::NONE);
    // SAFETY: passed on from the caller.
    unsafe { begin(booker, transfer, mode, None, Matching::default(), TracedPost::NONE) };
}

/// Its bytes are booked at once, so that a wait for it doesn't pass for a wait for a message.
pub unsafe fn one_sided(
    wrapper: &Wrapper,
    target: c_int,
    outgoing: TypedCount,
    incoming: TypedCount,
    mode: TransferMode,
) -> c_int {
    // SAFETY: the call has succeeded.
    wrapper.record(Awaited::Unknown, |booker| unsafe {
        if target != constants::proc_null() {
            booker.payload(Bytes { incoming: incoming.bytes(), outgoing: outgoing.bytes() });
        }
        begin_unmatched(booker, TransferKind::Nothing, mode);
    })
}

/// A write is booked as a put is, but always has a target.
pub unsafe fn write_file(wrapper: &Wrapper, data: TypedCount, mode: TransferMode) -> c_int {
    // SAFETY: the arguments are the call's.
    unsafe { one_sided(wrapper, 0, data, no_data(), mode) }
}

pub unsafe fn post_file_read(wrapper: &Wrapper, request: *mut MPI_Request) -> c_int {
    // SAFETY: the call has succeeded.
    wrapper.record(Awaited::Unknown, |booker| unsafe {
        begin_unmatched(booker, TransferKind::FileRead, TransferMode::Posted(request));
    })
}

/// The request needs an entry, or its completion could take that of the handle's last user.
pub unsafe fn post_nothing(wrapper: &Wrapper, request: *mut MPI_Request) -> c_int {
    // SAFETY: the call has succeeded.
    wrapper.record(Awaited::Unknown, |booker| unsafe {
        begin_unmatched(booker, TransferKind::Nothing, TransferMode::Posted(request));
    })
}

/// A read may end early, at the end of the file.
pub unsafe fn read_file(wrapper: &Wrapper) -> c_int {
    // SAFETY: the status is the caller's.
    wrapper.intercept(|call| unsafe {
        wrapper.time_with_status(call, Awaited::Unknown, |booker, status| {
            booker.payload(Bytes::incoming(arrived(status).bytes));
        })
    })
}

pub unsafe fn begin_file_read(wrapper: &Wrapper, file: MPI_File) -> c_int {
    wrapper.record(Awaited::Unknown, |booker| {
        with_table(|table| table.split_reads.insert(file.key(), booker.defer()));
    })
}

pub unsafe fn end_file_read(wrapper: &Wrapper, file: MPI_File) -> c_int {
    // SAFETY: the status is the caller's.
    wrapper.intercept(|call| unsafe {
        let starter = with_table(|table| table.split_reads.remove(&file.key())).flatten();
        wrapper.time_with_status(call, Awaited::Unknown, |booker, status| {
            booker.received_for(starter, None, arrived(status).bytes);
        })
    })
}
