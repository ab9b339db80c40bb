//! What the shapes see of an intercepted call: making it, timing it, and booking what it moved.
//!
//! [`general`](super::general) serves every call. [`quick`](super::quick) serves the usual case of
//! the functions that programs call in tight loops.

use std::ffi::c_int;

use mpi::ffi::MPI_Status;
use mpiscope_core::measure::communicators::CommunicatorNumber;

use super::{awaited::Awaited, booking::TrafficBooker};
use crate::{
    ffi::constants::{self, blank_status},
    trace::Tracer,
};

/// The call that a wrapper stands in for.
pub trait Wrapper: Copy {
    type TimedCall<'a>: TimedCall;

    /// Runs `record`, which must make the call; or only makes it, if it is not to be recorded.
    fn intercept(self, record: impl FnOnce(&mut Self::TimedCall<'_>) -> c_int) -> c_int;

    /// Makes the real call, with this in place of its status argument, if the shape reads one.
    fn forward_with(self, statuses: *mut MPI_Status) -> c_int;

    /// For a shape that reads no status.
    #[inline(always)]
    fn forward(self) -> c_int {
        self.forward_with(std::ptr::null_mut())
    }

    /// Makes the call, and returns its status even if the caller ignores that.
    ///
    /// # Safety
    /// The status argument is `MPI_STATUS_IGNORE` or valid, if the call succeeds.
    #[inline(always)]
    unsafe fn forward_for_status(self, status: *mut MPI_Status) -> (c_int, Option<MPI_Status>) {
        let mut own = blank_status();
        let status = if status == constants::status_ignore() { &raw mut own } else { status };
        let code = self.forward_with(status);
        // SAFETY: the call has just written it.
        (code, (code == constants::SUCCESS).then(|| unsafe { *status }))
    }
}

pub trait TimedCall {
    fn time<R>(&mut self, awaited: Awaited, forward: impl FnOnce() -> R) -> R;

    /// For use once the call has been timed.
    fn booker(&mut self) -> TrafficBooker<'_>;

    /// `None` unless there is a trace.
    fn tracer(&self) -> Option<Tracer<'_>>;

    /// Notes how much data a call that could have waited moved or completed, for idle estimates.
    fn book_timing(&self, size: u64);

    /// The one that the call was timed for.
    fn communicator(&self) -> CommunicatorNumber;
}
