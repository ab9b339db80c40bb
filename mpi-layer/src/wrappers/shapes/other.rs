//! One-sided calls, file access, and requests that move nothing.

use std::ffi::c_int;

use mpi::ffi::{MPI_File, MPI_Request, MPI_Status};
use mpiscope_core::profile::Bytes;

use super::begin::begin;
use crate::{
    ffi::{
        constants::{self, SUCCESS},
        handles::Handle,
    },
    trace::TracedPost,
    wrappers::{
        arguments::{Partner, TransferMode, TypedCount},
        awaited::Awaited,
        call::{TimedCall, Wrapper},
        requests::{Transfer, TransferKind, with_table},
        status::arrived,
    },
};

/// For a call that has no partner to wait for. `transfer` is asked only after success.
///
/// # Safety
/// `mode` holds the call's own request.
unsafe fn without_partner(
    wrapper: impl Wrapper,
    mode: TransferMode,
    transfer: &dyn Fn() -> Transfer,
) -> c_int {
    wrapper.intercept(|call| {
        let code = call.time(Awaited::Unknown, || wrapper.forward());
        if code == SUCCESS {
            let mut transfer = transfer();
            // Booked here, so that a wait for it doesn't pass for a wait for a message.
            if transfer.kind == TransferKind::Payload {
                call.booker().payload(transfer.bytes);
                transfer = Transfer::nothing();
            }
            // SAFETY: the call has succeeded.
            unsafe { begin(call, transfer, mode, || None, (Partner::default(), TracedPost::NONE)) };
        }
        code
    })
}

pub unsafe fn one_sided(
    wrapper: impl Wrapper,
    target: c_int,
    outgoing: TypedCount,
    incoming: TypedCount,
    mode: TransferMode,
) -> c_int {
    // SAFETY: the arguments are the call's, and are sized only after success.
    unsafe {
        without_partner(wrapper, mode, &|| match target == constants::proc_null() {
            true => Transfer::nothing(),
            false => Transfer::new(
                TransferKind::Payload,
                Bytes { incoming: incoming.bytes(), outgoing: outgoing.bytes() },
            ),
        })
    }
}

pub unsafe fn write_file(wrapper: impl Wrapper, data: TypedCount, mode: TransferMode) -> c_int {
    // SAFETY: the arguments are the call's, and are sized only after success.
    unsafe {
        without_partner(wrapper, mode, &|| {
            Transfer::new(TransferKind::Payload, Bytes::outgoing(data.bytes()))
        })
    }
}

pub unsafe fn post_file_read(wrapper: impl Wrapper, request: *mut MPI_Request) -> c_int {
    // SAFETY: the request is the call's.
    unsafe {
        without_partner(wrapper, TransferMode::Posted(request), &|| {
            Transfer::new(TransferKind::FileRead, Bytes::NONE)
        })
    }
}

/// It needs an entry all the same, or its completion could take that of the handle's last user.
pub unsafe fn post_nothing(wrapper: impl Wrapper, request: *mut MPI_Request) -> c_int {
    // SAFETY: the request is the call's.
    unsafe { without_partner(wrapper, TransferMode::Posted(request), &|| Transfer::nothing()) }
}

/// A read may end early, at the end of the file.
pub unsafe fn read_file(wrapper: impl Wrapper, status: *mut MPI_Status) -> c_int {
    wrapper.intercept(|call| {
        // SAFETY: the status is the caller's.
        let (code, status) =
            call.time(Awaited::Unknown, || unsafe { wrapper.forward_for_status(status) });
        if let Some(status) = status {
            call.booker().payload(Bytes::incoming(arrived(&status).bytes));
        }
        code
    })
}

pub unsafe fn begin_file_read(wrapper: impl Wrapper, file: MPI_File) -> c_int {
    wrapper.intercept(|call| {
        let code = call.time(Awaited::Unknown, || wrapper.forward());
        if code == SUCCESS {
            with_table(|table| table.split_reads.insert(file.key(), call.booker().defer()));
        }
        code
    })
}

pub unsafe fn end_file_read(
    wrapper: impl Wrapper,
    file: MPI_File,
    status: *mut MPI_Status,
) -> c_int {
    wrapper.intercept(|call| {
        let starter = with_table(|table| table.split_reads.remove(&file.key())).flatten();
        // SAFETY: the status is the caller's.
        let (code, status) =
            call.time(Awaited::Unknown, || unsafe { wrapper.forward_for_status(status) });
        if let Some(status) = status {
            call.booker().received_for(starter, None, arrived(&status).bytes);
        }
        code
    })
}
