//! Records the usual call: outside any operation, watched by no span, and not traced.
//! That is decided for each call, from the state of its own thread.
//!
//! Each function that the table marks `quick` has its shape compiled into its wrapper with these
//! facts as constants, so that arguments and state stay in registers.

use std::ffi::{c_int, c_void};

use mpi::ffi::MPI_Status;
use mpiscope_core::{
    function::{MpiFunction, Role},
    measure::{communicators::CommunicatorNumber, trace::is_tracing},
    recorder::{Counters, EndedCall},
    run::{Writer, with_leased_writer},
};

use super::{
    awaited::Awaited,
    booking::{BytesOwner, TrafficBooker},
    call::{TimedCall, Wrapper},
    timer::{CallTimer, counters_for},
};
use crate::{
    state::{
        phase::Phase,
        switches::{Switch, is_timed},
    },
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
                || is_tracing()
                || writer.watchers.get() > 0
                || writer.in_library.get().is_some()
            {
                return None;
            }
            let next = next.known()?;
            let counters = match is_timed(function) {
                true => Some(counters_for(writer, function, anchor)?),
                false if writer.path().within_mpi => return None,
                false => None,
            };
            Some(record(QuickWrapper { writer, function, counters, forward: () }, next))
        },
    )?
}

#[derive(Clone, Copy)]
pub struct QuickWrapper<'a, F> {
    writer: &'a Writer,
    function: MpiFunction,
    /// `None` for a function that the settings leave out.
    counters: Option<&'static Counters>,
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
        let mut call = QuickCall {
            timer,
            function,
            counters,
            communicator: None,
            ended: None,
            untimed_poll: None,
        };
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
    counters: Option<&'static Counters>,
    communicator: Option<CommunicatorNumber>,
    /// `None` unless it was timed outside a pause.
    ended: Option<EndedCall>,
    /// Where it was counted, if it is a poll that was not timed.
    untimed_poll: Option<&'static Counters>,
}

impl TimedCall for QuickCall<'_> {
    #[inline(always)]
    fn time<R>(&mut self, awaited: Awaited, forward: impl FnOnce() -> R) -> R {
        let (writer, is_poll) = (self.timer.writer, self.function.role() == Role::Polling);
        self.communicator = awaited.communicator();
        let Some(counters) = self.counters else { return forward() };
        let counters = self.timer.on_communicator(counters, self.communicator);
        if is_poll && writer.measurements().polls.count_untimed(counters) {
            self.untimed_poll = Some(counters);
            return forward();
        }
        awaited.note(self.function, writer, self.timer.token);
        self.timer.start(counters);
        let result = forward();
        self.ended = self.timer.stop();
        if let Some(ended) = self.ended.filter(|_| is_poll && Switch::UntimedPolls.is_on()) {
            writer.measurements().polls.note_timed(writer, ended);
        }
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
        } else if let Some(counters) = self.untimed_poll {
            let writer = self.timer.writer;
            writer.measurements().polls.note_untimed_completion(writer, counters, size);
        }
    }
}
