//! Where the bytes of a call that has been timed go.

use std::ffi::c_int;

use mpiscope_core::{
    measure::communicators::CommunicatorNumber,
    profile::{Bytes, Rank},
    recorder::{Counters, Epoch},
    run::Writer,
};

use super::traced::TracedCall;
use crate::{ffi::barrier::Arrival, spans::operation, trace::Tracer};

/// Whose bytes a call's are.
#[derive(Clone, Copy, Debug)]
pub enum BytesOwner {
    /// It is paused or excluded.
    Nobody,
    Path(&'static Counters),
    /// It is one step of a hand-written operation.
    Operation,
}

/// An [`BytesOwner`] to which bytes come later, perhaps on another thread.
#[derive(Clone, Copy, Debug)]
pub struct DeferredOwner {
    /// `None` for a step of an operation that states its own bytes: only its traffic counts.
    counters: Option<&'static Counters>,
    epoch: Epoch,
}

pub struct TrafficBooker<'a> {
    pub writer: &'a Writer,
    /// The call's own.
    pub owner: BytesOwner,
    pub span: Option<&'a mut TracedCall>,
    pub tracer: Option<Tracer<'a>>,
}

impl TrafficBooker<'_> {
    /// For a function that isn't inlined: a reference would keep these out of registers.
    #[inline(always)]
    pub fn lend(&mut self) -> TrafficBooker<'_> {
        TrafficBooker { span: self.span.as_deref_mut(), ..*self }
    }

    /// The same call's, for what it does on one of several communicators.
    pub fn on(&mut self, communicator: CommunicatorNumber) -> TrafficBooker<'_> {
        let owner = match self.owner {
            BytesOwner::Path(counters) => {
                let counters = communicator.counters(self.writer, counters);
                counters.note_bytes_known();
                BytesOwner::Path(counters)
            }
            other => other,
        };
        TrafficBooker { owner, ..self.lend() }
    }

    /// Books a block of a collective to its sender. Its bytes are in the call's payload.
    pub fn block(&self, from: Rank, bytes: u64) {
        if !matches!(self.owner, BytesOwner::Nobody) {
            self.writer.add_block(from, bytes);
        }
    }

    #[inline(always)]
    pub fn defer(&self) -> Option<DeferredOwner> {
        let counters = match self.owner {
            BytesOwner::Nobody => return None,
            BytesOwner::Path(counters) => Some(counters),
            BytesOwner::Operation => counters_for_late_bytes(self.writer),
        };
        Some(DeferredOwner { counters, epoch: Epoch::current() })
    }

    /// Books the call's own collective, one-sided call or file access.
    #[inline(always)]
    pub fn payload(&mut self, bytes: Bytes) {
        self.tell_span(bytes);
        match self.owner {
            BytesOwner::Nobody => {}
            BytesOwner::Path(counters) => counters.add_payload(bytes),
            BytesOwner::Operation => book_step(bytes),
        }
    }

    #[inline(always)]
    pub fn sent(&mut self, to: Option<Rank>, bytes: u64) {
        self.payload(Bytes::outgoing(bytes));
        if let (Some(to), BytesOwner::Path(_) | BytesOwner::Operation) = (to, self.owner) {
            self.writer.add_sent(to, bytes);
        }
    }

    #[inline(always)]
    pub fn received(&mut self, from: Option<Rank>, bytes: u64) {
        self.payload(Bytes::incoming(bytes));
        if let (Some(from), BytesOwner::Path(_) | BytesOwner::Operation) = (from, self.owner) {
            self.writer.add_received(from, bytes);
        }
    }

    /// Books what has come for the call that started a request, which this call has completed.
    #[inline(always)]
    pub fn received_for(&mut self, starter: Option<DeferredOwner>, from: Option<Rank>, bytes: u64) {
        self.tell_span(Bytes::incoming(bytes));
        let Some(starter) = starter.filter(|starter| starter.epoch == Epoch::current()) else {
            return;
        };
        if let Some(counters) = starter.counters.and_then(|counters| self.writer.adopt(counters)) {
            counters.note_bytes_known();
            counters.add_payload(Bytes::incoming(bytes));
            if let BytesOwner::Operation = self.owner {
                note_booked_in_operation(counters, bytes);
            }
        }
        if let Some(from) = from {
            self.writer.add_received(from, bytes);
        }
    }

    /// Tells the span who a receive turned out to be from.
    #[inline(always)]
    pub fn note_match(&mut self, peer: Option<Rank>, tag: c_int) {
        if let Some(span) = &mut self.span {
            span.matched = Some((peer, tag));
        }
    }

    #[inline(always)]
    pub fn arrival(&self, arrival: Arrival) {
        if let BytesOwner::Path(counters) = self.owner {
            counters.add_measured_idle(arrival.idle_ns, arrival.came_last);
        }
    }

    #[inline(always)]
    fn tell_span(&mut self, bytes: Bytes) {
        if let Some(span) = &mut self.span {
            span.bytes = span.bytes.plus(bytes);
        }
    }
}

#[cold]
fn counters_for_late_bytes(writer: &Writer) -> Option<&'static Counters> {
    writer.counters(operation::path_for_late_bytes()?)
}

#[inline(never)]
fn book_step(bytes: Bytes) {
    operation::update(|operation| operation.inner.add_other_bytes(bytes));
}

/// The operation may yet state its bytes, and these must not count twice then.
#[cold]
fn note_booked_in_operation(counters: &Counters, bytes: u64) {
    operation::update(|operation| {
        if std::ptr::eq(operation.path, counters.path) {
            operation.inner.booked_incoming += bytes;
        }
    });
}
