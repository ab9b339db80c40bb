//! Records the usual call: timed, outside any operation, watched by no span, and not traced.
//! That is decided for each call, from the state of its own thread.
//!
//! Each function that the table marks `quick` has its shape compiled into its wrapper with these
//! facts as constants, so that arguments and state stay in registers.

use std::ffi::{c_int, c_void};

use mpi::ffi::MPI_Status;
use mpiscope_core::{
    function::MpiFunction,
    recorder::{CommunicatorNumber, Counters, EndedCall, Writer, is_tracing, with_leased_writer},
};

use super::{
    awaited::Awaited,
    booking::{BytesOwner, TrafficBooker},
    call::{TimedCall, Wrapper},
    timer::{CallTimer, counters_for},
};
use crate::{
    state::{phase::Phase, switches::is_timed},
    sys::{next::NextDefinition, unwind::Anchor},
    trace::Tracer,
};

/// Gives `record` the call and the next definition's address. `None` leaves it to the general way.
#[inline(always)]
pub fn attempt(
    function: MpiFunction,
    next: &NextDefinition,
    anchor: &Anchor,
    record: impl FnOnce(QuickWrapper<()>, *mut c_void) -> c_int,
) -> Option<c_int> {
    with_leased_writer(
        #[inline(always)]
        |writer| {
            if !Phase::Parallel.is_current()
                || !is_timed(function)
                || is_tracing()
                || writer.watchers.get() > 0
                || writer.in_library.get().is_some()
            {
                return None;
            }
            let (next, counters) = (next.known()?, counters_for(writer, function, anchor)?);
            Some(record(QuickWrapper { writer, function, counters, forward: () }, next))
        },
    )?
}

#[derive(Clone, Copy)]
pub struct QuickWrapper<'a, F> {
    writer: &'a Writer,
    function: MpiFunction,
    counters: &'static Counters,
    forward: F,
}

impl<'a> QuickWrapper<'a, ()> {
    #[inline(always)]
    pub fn around<F: Fn(*mut MPI_Status) -> c_int>(self, forward: F) -> QuickWrapper<'a, F> {
        QuickWrapper {
            writer: self.writer,
            function: self.function,
            counters: self.counters,
            forward,
        }
    }
}

impl<F: Fn(*mut MPI_Status) -> c_int + Copy> Wrapper for QuickWrapper<'_, F> {
    type TimedCall<'a> = QuickCall<'a>;

    #[inline(always)]
    fn intercept(self, record: impl FnOnce(&mut QuickCall) -> c_int) -> c_int {
        let Self { writer, function, counters, .. } = self;
        let timer = CallTimer::enter_library(writer);
        let mut call = QuickCall { timer, function, counters, communicator: None, ended: None };
        let code = record(&mut call);
        call.timer.leave_library();
        code
    }

    #[inline(always)]
    fn forward_with(self, statuses: *mut MPI_Status) -> c_int {
        (self.forward)(statuses)
    }
}

pub struct QuickCall<'a> {
    timer: CallTimer<'a>,
    function: MpiFunction,
    counters: &'static Counters,
    communicator: Option<CommunicatorNumber>,
    /// `None` if it lay within a pause.
    ended: Option<EndedCall>,
}

impl TimedCall for QuickCall<'_> {
    #[inline(always)]
    fn time<R>(&mut self, awaited: Awaited, forward: impl FnOnce() -> R) -> R {
        awaited.note(self.function, self.timer.writer, self.timer.token);
        self.communicator = awaited.communicator();
        self.timer.start(self.counters, self.communicator);
        let result = forward();
        self.ended = self.timer.stop();
        result
    }

    #[inline(always)]
    fn communicator(&self) -> CommunicatorNumber {
        self.communicator.unwrap_or(CommunicatorNumber::NONE)
    }

    #[inline(always)]
    fn booker(&mut self) -> TrafficBooker<'_> {
        let owner = self.ended.map_or(BytesOwner::Nobody, |ended| BytesOwner::Path(ended.counters));
        TrafficBooker { writer: self.timer.writer, owner, span: None, tracer: None }
    }

    #[inline(always)]
    fn tracer(&self) -> Option<Tracer<'_>> {
        None
    }

    #[inline(always)]
    fn book_timing(&self, size: u64) {
        if let Some(ended) = self.ended.filter(|_| self.function.role().can_idle()) {
            ended.counters.add_timing(size, ended.ns);
        }
    }
}
