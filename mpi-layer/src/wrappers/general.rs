//! Records any call under any settings. One copy of each shape serves all its functions.

use std::ffi::c_int;

use mpi::ffi::MPI_Status;
use mpiscope_core::{
    function::{MpiFunction, Role},
    measure::{communicators::CommunicatorNumber, trace::is_tracing},
    recorder,
    run::{Writer, with_writer_if},
};

use super::{
    awaited::Awaited,
    booking::{BytesOwner, TrafficBooker},
    call::{TimedCall, Wrapper},
    timer::{CallTimer, counters_for},
    traced::TracedCall,
};
use crate::{
    spans::operation,
    state::{phase::Phase, switches::is_timed},
    sys::unwind::Anchor,
    trace::Tracer,
};

/// The real call, given its status argument. A `dyn Fn` would compile three methods for each of
/// the hundreds of wrappers.
pub trait Forward<R> {
    fn make(&self, status: *mut MPI_Status) -> R;
}

impl<R, F: Fn(*mut MPI_Status) -> R> Forward<R> for F {
    fn make(&self, status: *mut MPI_Status) -> R {
        self(status)
    }
}

#[derive(Clone, Copy)]
pub struct GeneralWrapper<'a> {
    function: MpiFunction,
    anchor: &'a Anchor,
    /// The caller's status argument, if the shape reads one.
    status: *mut MPI_Status,
    forward: &'a dyn Forward<c_int>,
}

impl<'a> GeneralWrapper<'a> {
    #[inline(always)]
    pub fn new(
        function: MpiFunction,
        anchor: &'a Anchor,
        status: *mut MPI_Status,
        forward: &'a dyn Forward<c_int>,
    ) -> Self {
        Self { function, anchor, status, forward }
    }
}

impl Wrapper for GeneralWrapper<'_> {
    type TimedCall<'a> = GeneralCall<'a>;

    #[inline(always)]
    fn intercept(self, record: impl FnOnce(&mut GeneralCall) -> c_int) -> c_int {
        outermost(self.function, self.anchor, |call| match call {
            Some(call) => record(call),
            None => self.forward_with(self.status),
        })
    }

    #[inline(always)]
    fn forward_with(self, statuses: *mut MPI_Status) -> c_int {
        self.forward.make(statuses)
    }
}

/// For a function that has nothing to book but its time.
#[inline(never)]
pub fn timed<R>(function: MpiFunction, anchor: &Anchor, forward: &dyn Forward<R>) -> R {
    let forward = || forward.make(std::ptr::null_mut());
    // Trivial queries come here, and call nothing else that we wrap.
    if !is_timed(function) && function.role() == Role::Trivial {
        return forward();
    }
    outermost(function, anchor, |call| match call {
        Some(call) => call.time(Awaited::Unknown, forward),
        None => forward(),
    })
}

/// Gives `record` a call unless we are off, or MPI itself is the caller, as in MPI-IO.
#[inline(always)]
fn outermost<R>(
    function: MpiFunction,
    anchor: &Anchor,
    record: impl FnOnce(Option<&mut GeneralCall>) -> R,
) -> R {
    with_writer_if(Phase::Parallel.is_current(), |writer| {
        let mut call = writer.and_then(|writer| GeneralCall::new(writer, function, anchor));
        let result = record(call.as_mut());
        GeneralCall::finish(call);
        result
    })
}

pub struct GeneralCall<'a> {
    /// Dropped before the timer, as another layer may call MPI from its callback.
    span: Option<Box<TracedCall>>,
    timer: CallTimer<'a>,
    function: MpiFunction,
    anchor: &'a Anchor,
    /// Known once the call has been timed, as are the next two.
    owner: BytesOwner,
    ns: Option<u64>,
    communicator: Option<CommunicatorNumber>,
}

/// Where a call's time goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Timing {
    Own,
    /// The operation around it holds its time.
    WithinOperation,
    LeftOut,
}

impl TimedCall for GeneralCall<'_> {
    #[inline(always)]
    fn time<R>(&mut self, awaited: Awaited, forward: impl FnOnce() -> R) -> R {
        let timing = self.start(awaited);
        let result = forward();
        self.stop(timing);
        result
    }

    #[inline(always)]
    fn communicator(&self) -> CommunicatorNumber {
        self.communicator.unwrap_or(CommunicatorNumber::NONE)
    }

    #[inline(always)]
    fn booker(&mut self) -> TrafficBooker<'_> {
        TrafficBooker {
            writer: self.timer.writer,
            owner: self.owner,
            span: self.span.as_deref_mut(),
            tracer: Tracer::of(self.timer.writer),
        }
    }

    #[inline(always)]
    fn tracer(&self) -> Option<Tracer<'_>> {
        Tracer::of(self.timer.writer)
    }

    #[inline(never)]
    fn book_timing(&self, size: u64) {
        match (self.owner, self.ns) {
            (BytesOwner::Path(counters), Some(ns)) if self.function.role().can_idle() => {
                counters.add_timing(size, ns)
            }
            (BytesOwner::Path(_), None) => {
                _ = operation::update(|operation| operation.inner.own_size += size)
            }
            _ => {}
        }
    }
}

impl<'a> GeneralCall<'a> {
    #[inline(always)]
    fn new(writer: &'a Writer, function: MpiFunction, anchor: &'a Anchor) -> Option<Self> {
        let timer = writer.in_library.get().is_none().then(|| CallTimer::enter_library(writer))?;
        Some(Self {
            span: None,
            timer,
            function,
            anchor,
            owner: BytesOwner::Nobody,
            ns: None,
            communicator: None,
        })
    }

    #[inline(never)]
    fn start(&mut self, awaited: Awaited) -> Timing {
        let writer = self.timer.writer;
        self.communicator = awaited.communicator();
        if writer.watchers.get() > 0 {
            self.span = TracedCall::start(self.function, awaited.peer_and_tag());
        }
        let timing = match is_timed(self.function)
            .then(|| counters_for(writer, self.function, self.anchor))
        {
            _ if writer.path().within_mpi => {
                writer
                    .innermost_token()
                    .inspect(|&operation| awaited.note(self.function, writer, operation));
                Timing::WithinOperation
            }
            Some(Some(counters)) => {
                awaited.note(self.function, writer, self.timer.token);
                self.timer.start(self.timer.on_communicator(counters, self.communicator));
                Timing::Own
            }
            _ => Timing::LeftOut,
        };
        if is_tracing() {
            self.start_in_trace(timing);
        }
        timing
    }

    fn start_in_trace(&self, timing: Timing) {
        let writer = self.timer.writer;
        if timing != Timing::Own {
            writer.measurements().trace.begin_untimed(writer, self.function);
        }
        if self.function.role() == Role::Polling {
            writer.measurements().trace.join_polls();
        }
    }

    fn stop_in_trace(&self, timing: Timing) {
        let writer = self.timer.writer;
        if timing != Timing::Own {
            writer.measurements().trace.end_untimed(writer);
        }
        if self.function.role() == Role::Polling {
            writer.measurements().trace.end_poll();
        }
    }

    #[inline(never)]
    fn stop(&mut self, timing: Timing) {
        match timing {
            Timing::Own => {
                if let Some(ended) = self.timer.stop() {
                    (self.owner, self.ns) = (BytesOwner::Path(ended.counters), Some(ended.ns));
                }
            }
            Timing::WithinOperation => self.join_operation(),
            Timing::LeftOut => {}
        }
        if is_tracing() {
            self.stop_in_trace(timing);
        }
    }

    #[cold]
    fn join_operation(&mut self) {
        let owner = operation::update(|operation| {
            if operation.function != self.function {
                return Some(BytesOwner::Operation);
            }
            operation.inner.called_itself = true;
            let counters = self.timer.writer.counters(operation.path)?;
            counters.note_bytes_known();
            Some(BytesOwner::Path(counters))
        });
        self.owner =
            owner.flatten().filter(|_| !recorder::is_paused()).unwrap_or(BytesOwner::Nobody);
    }

    #[inline(never)]
    fn finish(call: Option<Self>) {
        if let Some(Self { span, timer, .. }) = call {
            drop(span);
            timer.leave_library();
        }
    }
}
