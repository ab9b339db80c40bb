//! The calls that start a persistent request, or free a request without completing it.

use std::ffi::c_int;

use mpi::ffi::MPI_Request;

use super::{begin::book_start, completion::handles};
use crate::{
    ffi::{constants::SUCCESS, handles::Handle},
    wrappers::{
        awaited::Awaited,
        booking::Booker,
        events,
        requests::{self, EntryNumber, LiveRequest, RequestTable, TransferKind, with_table},
        scratch::ScratchArray,
        wrapper::Wrapper,
    },
};

pub unsafe fn free_request(wrapper: &Wrapper, request: *mut MPI_Request) -> c_int {
    // SAFETY: the handle is the caller's.
    let (handle, stamp) = (unsafe { request.as_ref() }.copied(), EntryNumber::now());
    wrapper.record(Awaited::Unknown, |_| {
        let Some(handle) = handle else { return };
        with_table(|table| {
            let kind = table.remove(handle, stamp, |request| request.transfer.kind);
            if kind == Some(TransferKind::Payload) {
                table.blocks.remove(&handle.key());
            }
        });
    })
}

pub unsafe fn start(wrapper: &Wrapper, count: c_int, requests: *mut MPI_Request) -> c_int {
    wrapper.intercept(|call| {
        let mut before = ScratchArray::new();
        // SAFETY: the handles are the caller's.
        let Some(before) = before.copy(unsafe { handles(count, requests) }) else {
            return wrapper.forward();
        };
        let (stamp, awaited) = (EntryNumber::now(), Awaited::On(requests::communicator_of(before)));
        let (code, booker) = wrapper.time(call, awaited, wrapper.status);
        if code != SUCCESS {
            return code;
        }
        // SAFETY: the handles are the caller's.
        let after = unsafe { handles(count, requests) };
        with_table(|table| {
            for (&old, &handle) in before.iter().zip(after) {
                // Open MPI swaps in a new request if a buffered send is still using the old one.
                if old != handle
                    && let Some(request) = table.remove(old, stamp, LiveRequest::clone)
                {
                    table.insert(handle, || request);
                }
                activate(booker, table, handle);
            }
        });
        code
    })
}

fn activate(booker: Booker, table: &mut RequestTable, handle: MPI_Request) {
    let Some(request) = table.get_mut(handle) else { return };
    let booker = booker.on(request.communicator);
    (request.is_active, request.starter) = (true, booker.defer());
    book_start(booker, request.transfer);
    if let Some(tracer) = booker.tracer() {
        request.traced = events::restarted(tracer, request);
    }
    if request.transfer.kind == TransferKind::Payload {
        for &(from, bytes) in table.blocks.get(&handle.key()).into_iter().flatten() {
            booker.block(from, bytes);
        }
    }
}
