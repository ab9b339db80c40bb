//! The short path of a poll in a tight loop, which is counted and not timed.
//!
//! Such a loop often lives on overlapping its cache misses, and each instruction of ours between them
//! counts. So this path reads no clock and opens no frame, and all else waits until a poll finds something.
//! A wrapper itself only takes the main thread's `repeated` polls, for which it calls nothing but MPI.

use std::ffi::c_int;

use mpi::ffi::MPI_Status;
use mpiscope_core::{
    function::MpiFunction,
    measure::communicators::CommunicatorNumber,
    recorder::{Counters, Token},
    run::{Writer, with_leased_writer, with_main_writer},
};

use super::{
    awaited::Awaited,
    booking::{Account, Booker},
    observers::Observers,
    wrapper::{Forward, Wrapper},
};
use crate::spans::uncounted::Uncounted;

/// A poll that has been counted.
#[derive(Clone, Copy)]
pub struct UntimedPoll<'a> {
    writer: &'a Writer,
    counters: &'static Counters,
}

/// Runs `shape`, which must make the call, if this poll repeats the main thread's last timed one,
/// at a site that has made many.
#[inline(always)]
pub fn repeated(
    wrapper: &Wrapper<impl Forward>,
    awaited: Awaited,
    shape: impl FnOnce(UntimedPoll) -> c_int,
) -> Option<c_int> {
    /// Has the compiler lay the repeats out as one straight run of code.
    #[cold]
    #[inline(always)]
    fn rarely() -> Option<c_int> {
        None
    }
    let _uncounted = Uncounted::call_of(wrapper.function);
    with_main_writer(
        #[inline(always)]
        |writer| {
            let polls = &writer.measurements().polls;
            let counters =
                polls.count_repeated(wrapper.function, wrapper.anchor, awaited.subject()?)?;
            Some(shape(UntimedPoll { writer, counters }))
        },
    )
    .flatten()
    .or_else(rarely)
}

/// Runs `shape`, which must make the call, if this poll may go untimed.
#[inline]
pub fn any(
    wrapper: &Wrapper,
    awaited: Awaited,
    shape: impl FnOnce(UntimedPoll) -> c_int,
) -> Option<c_int> {
    let _uncounted = Uncounted::call_of(wrapper.function);
    with_leased_writer(|writer| {
        let polls = &writer.measurements().polls;
        let communicator = || awaited.communicator().unwrap_or(CommunicatorNumber::NONE);
        let counters = polls.count_untimed(
            wrapper.function,
            wrapper.anchor,
            awaited.subject(),
            communicator,
        )?;
        Some(shape(UntimedPoll { writer, counters }))
    })?
}

/// Drops when a poll returns, and also if a C++ error handler throws through it.
struct InLibrary<'a>(&'a Writer);

impl Drop for InLibrary<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.in_library.set(None);
    }
}

impl UntimedPoll<'_> {
    #[inline(always)]
    pub fn make(self, wrapper: &Wrapper<impl Forward>, status: *mut MPI_Status) -> c_int {
        // No frame has this token.
        self.writer.in_library.set(Some(Token(Token::FRESH)));
        let _inside = InLibrary(self.writer);
        wrapper.forward_again(status)
    }

    /// For a poll that has found something, or has failed.
    pub fn book(
        self,
        function: MpiFunction,
        communicator: CommunicatorNumber,
        book: impl FnOnce(Booker),
    ) {
        let (Self { writer, counters }, observers) = (self, &Observers::default());
        observers.confirm(writer);
        let account = Account::UntimedPoll(counters);
        book(Booker { writer, function, account, communicator, observers });
    }
}
