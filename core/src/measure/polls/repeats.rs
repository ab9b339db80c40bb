//! Knows a poll that repeats the timed one before it, in as few instructions as can be.
//!
//! Comparing a site's whole fingerprint adds a fifth to them. So a site is first on trial, where it is
//! compared both ways. Then it is known by its calling instruction alone, unless the two ways have ever differed.

use std::cell::Cell;

use crate::{
    function::MpiFunction,
    measure::sites::{CallingInstruction, KnownSite, LiveStack},
    recorder::Counters,
};

/// A caller that first shows up later gives the site its polls until a later trial meets it.
const POLLS_ON_TRIAL: u64 = 50_000;
/// One stretch in so many is on trial again. A prime keeps out of step with the program's loops.
const STRETCHES_TO_TRIAL: u32 = 13;

/// The handle of a probe's communicator, or of a test's only request. Within a stretch it stands
/// for one communicator, as a timed call that makes or frees a handle ends the stretch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PollSubject(pub usize);

#[derive(Clone, Copy, Debug)]
struct FirstPoll {
    function: MpiFunction,
    subject: PollSubject,
    instruction: CallingInstruction,
    counters: &'static Counters,
}

impl FirstPoll {
    #[inline(always)]
    fn looks_like(
        &self,
        function: MpiFunction,
        subject: PollSubject,
        stack: impl LiveStack,
    ) -> bool {
        self.function == function && self.subject == subject && self.instruction.is_calling(stack)
    }
}

/// Of the timed poll that has started the stretch.
#[derive(Debug, Default)]
#[repr(C)] // What a trusted repeat reads comes first.
pub(super) struct Repeats {
    trusted: Cell<Option<FirstPoll>>,
    first: Cell<Option<(FirstPoll, KnownSite)>>,
    /// Whether two of the thread's sites have looked alike.
    has_twins: Cell<bool>,
    stretches_since_trial: Cell<u32>,
}

impl Repeats {
    pub fn start(
        &self,
        function: MpiFunction,
        subject: Option<PollSubject>,
        site: KnownSite,
        counters: &'static Counters,
    ) {
        let instruction = site.instruction();
        let first = subject.map(|subject| FirstPoll { function, subject, instruction, counters });
        self.stretches_since_trial.update(|count| (count + 1) % STRETCHES_TO_TRIAL);
        let has_passed = !self.has_twins.get()
            && counters.batched_calls.get() >= POLLS_ON_TRIAL
            && self.stretches_since_trial.get() > 0;
        self.trusted.set(first.filter(|_| has_passed));
        self.first.set(first.map(|first| (first, site)));
    }

    pub fn end(&self) {
        self.first.set(None);
    }

    /// The counters of a repeat, by its instruction alone.
    #[inline(always)]
    pub fn trusted(
        &self,
        function: MpiFunction,
        subject: PollSubject,
        stack: impl LiveStack,
    ) -> Option<&'static Counters> {
        // Comparing the function first also tells `None` apart, which saves a branch.
        let first = self.trusted.get().filter(|it| it.function == function)?;
        first.looks_like(function, subject, stack).then_some(first.counters)
    }

    /// The counters of a repeat, by its whole fingerprint.
    #[inline]
    pub fn checked(
        &self,
        function: MpiFunction,
        subject: PollSubject,
        stack: impl LiveStack,
    ) -> Option<&'static Counters> {
        let (first, site) =
            self.first.get().filter(|it| it.0.looks_like(function, subject, stack))?;
        let is_same = site.is_calling(stack);
        self.has_twins.update(|has_twins| has_twins || !is_same);
        is_same.then_some(first.counters)
    }
}
