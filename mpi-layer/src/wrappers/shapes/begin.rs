//! The start of a transfer, which all shapes book alike.

use mpiscope_core::profile::Bytes;

use crate::{
    ffi::communicator::CommunicatorRef,
    trace::TracedPost,
    wrappers::{
        arguments::{Partner, TransferMode},
        booking::TrafficBooker,
        call::TimedCall,
        requests::{self, Request, Transfer, TransferKind, with_table},
    },
};

/// Books what a transfer is known to move when it starts.
#[inline(always)]
pub(super) fn book_start(booker: &mut TrafficBooker, transfer: Transfer) {
    match transfer.kind {
        TransferKind::Send => booker.sent(transfer.peer, transfer.bytes.outgoing),
        TransferKind::Payload if transfer.bytes != Bytes::NONE => booker.payload(transfer.bytes),
        _ => {}
    }
}

/// Books the transfer of a call that has succeeded, or keeps it for the calls that will.
/// `wildcard` is the communicator of a receive from any source.
///
/// # Safety
/// The request pointer in `mode` is that call's.
#[inline(always)]
pub(super) unsafe fn begin(
    call: &mut impl TimedCall,
    transfer: Transfer,
    mode: TransferMode,
    wildcard: impl FnOnce() -> Option<CommunicatorRef>,
    (partner, traced): (Partner, TracedPost),
) {
    if !matches!(mode, TransferMode::Persistent(_)) {
        book_start(&mut call.booker(), transfer);
    }
    let (handle, is_active) = match mode {
        TransferMode::Now if transfer.kind == TransferKind::Nothing => return,
        TransferMode::Now => return call.book_timing(transfer.bytes.larger()),
        TransferMode::Posted(handle) => (handle, true),
        TransferMode::Persistent(handle) => (handle, false),
    };
    // SAFETY: the call has just written the handle.
    let (handle, starter) = (unsafe { *handle }, call.booker().defer());
    let wildcard = wildcard();

    let communicator = call.communicator();
    requests::note_communicator(communicator);
    let request =
        move || Request { transfer, is_active, starter, wildcard, partner, communicator, traced };
    with_table(
        #[inline(always)]
        move |table| table.insert(handle, request),
    );
}
