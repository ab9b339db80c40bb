//! One call into the MPI library: where it starts, and the one place where it ends.

use std::mem;

use mpiscope_core::{
    function::MpiFunction,
    measure::communicators::CommunicatorNumber,
    recorder::{Counters, EndedCall, Token},
    run::Writer,
};

use crate::{state::switches::Switch, sys::unwind::Anchor};

/// Where a call that is about to be made is booked; `None` inside an MPI operation.
#[inline(always)]
pub fn counters_for(
    writer: &Writer,
    function: MpiFunction,
    anchor: &Anchor,
) -> Option<&'static Counters> {
    if Switch::Sites.is_on() {
        writer.measurements().sites.counters_for(writer, function, anchor)
    } else {
        writer.counters_for(function)
    }
}

/// While it lives, the thread is inside MPI, and MPI's own calls of `MPI_*` pass unrecorded.
pub struct CallTimer<'a> {
    pub writer: &'a Writer,
    pub token: Token,
}

impl<'a> CallTimer<'a> {
    #[inline(always)]
    pub fn enter_library(writer: &'a Writer) -> Self {
        let token = writer.fresh_token();
        writer.in_library.set(Some(token));
        Self { writer, token }
    }

    #[inline(always)]
    pub fn on_communicator(
        &self,
        counters: &'static Counters,
        communicator: Option<CommunicatorNumber>,
    ) -> &'static Counters {
        match communicator {
            Some(number) => number.counters(self.writer, counters),
            None => counters,
        }
    }

    #[inline(always)]
    pub fn start(&self, counters: &'static Counters) {
        self.writer.enter_child(counters, self.token);
    }

    /// `None` if it was not started, or lay within a pause.
    #[inline(always)]
    pub fn stop(&self) -> Option<EndedCall> {
        end_call(self.writer, self.token)
    }

    /// For a call that has returned, and has been stopped.
    #[inline(always)]
    pub fn leave_library(self) {
        self.writer.in_library.set(None);
        mem::forget(self);
    }
}

#[inline(always)]
fn end_call(writer: &Writer, token: Token) -> Option<EndedCall> {
    let ended = writer.exit(token)?;
    ended.counters.note_bytes_known();
    if Switch::Sites.is_on() {
        writer.book_gap(ended);
    }
    Some(ended)
}

/// Runs if a C++ error handler throws through the call.
impl Drop for CallTimer<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        abandon(self.writer, self.token);
    }
}

/// Ends a call that will never return. By value, so that the timer itself can stay in registers.
#[cold]
#[inline(never)]
pub fn abandon(writer: &Writer, token: Token) {
    end_call(writer, token);
    writer.in_library.set(None);
}
