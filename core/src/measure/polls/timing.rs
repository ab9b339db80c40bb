//! Counts every poll of a tight loop, and times only some.
//!
//! Two timed polls in quick succession start a *stretch* of untimed ones. It ends with the thread's
//! next timed event, and its polls are then booked as if each took as long as the last timed one.
//! Within it the thread's path can't change, so a poll from the same site and on the same communicator
//! as a timed one has the same counters, and needs no look-up.
//!
//! A stretch that took far longer than its pace explains hides something: a yield, a large copy, or
//! work of the caller's. Hidden time stays with the caller, and one rule bounds it: **it must be paid for
//! by [`BACKOFF_FACTOR`] times as much of earlier stretches, or else of time in which every poll is timed.**
//! Time that timed polls have shown to be the caller's is free.

use std::{cell::Cell, ptr, sync::LazyLock};

use super::repeats::{PollSubject, Repeats};
use crate::{
    clock::Clock,
    function::MpiFunction,
    measure::{
        communicators::CommunicatorNumber,
        sites::{KnownSite, LiveStack},
    },
    recorder::{CallTree, Counters, EndedCall, Hooks, pauses},
};

/// The most from one poll's end to the next one's. Timing costs a slower loop little, though
/// without optimisation it takes microseconds itself.
const TIGHT_NS: u64 = if cfg!(debug_assertions) { 10_000 } else { 2_000 };
const BACKOFF_FACTOR: u64 = 20;
/// How much of a loop's past may pay, so that losing the core for a moment now and then costs no backoff.
const PAYING_PAST_NS: u64 = 400_000_000;
/// A stretch has this many polls, and fewer than twice as many more.
const LEAST_STRETCH: u32 = 256;
/// The sites that may take turns in one loop.
const SITES: usize = 4;
/// A loop that looks at a timer or a queue between its polls is back within this time.
pub const CHORE_NS: u64 = 20_000;

/// Whether it is one of the polls of which a tight loop has only some timed.
#[inline]
pub fn may_go_untimed(function: MpiFunction) -> bool {
    use MpiFunction::{Improbe, Iprobe, Test, Testall, Testany, Testsome};
    matches!(function, Test | Testany | Testall | Testsome | Iprobe | Improbe)
}

/// What decides a poll's counters, beside the thread's path.
#[derive(Clone, Copy, Debug)]
pub struct PollOrigin {
    pub function: MpiFunction,
    pub site: KnownSite,
    pub communicator: CommunicatorNumber,
    pub subject: Option<PollSubject>,
}

#[derive(Debug, Default)]
struct PollSite {
    /// `None` while the place is free.
    kind: Cell<Option<(MpiFunction, CommunicatorNumber)>>,
    site: Cell<KnownSite>,
    counters: Cell<Option<&'static Counters>>,
    /// What its last timed poll took, less the reading of the clock.
    poll_ns: Cell<u64>,
    /// Those of its untimed polls that have got their time.
    booked_polls: Cell<u64>,
}

impl PollSite {
    fn counters(&self) -> Option<&'static Counters> {
        self.kind.get().and(self.counters.get())
    }

    fn unbooked_polls(&self) -> u64 {
        self.counters().map_or(0, |own| own.batched_calls.get() - self.booked_polls.get())
    }
}

#[derive(Clone, Copy, Debug)]
struct Stretch {
    /// In recorded time.
    start_ns: u64,
    /// The tree's, which is 0 meanwhile so that its next event comes here.
    alarm_ns: u64,
}

#[derive(Debug, Default)]
#[repr(C, align(64))] // What a repeated poll reads fills one cache line.
pub struct Polls {
    /// Of the stretch; 0 without one.
    polls_left: Cell<u32>,
    repeats: Repeats,
    sites: [PollSite; SITES],
    stretch: Cell<Option<Stretch>>,
    /// Of the last timed poll. This and the next are in recorded time.
    last_end_ns: Cell<u64>,
    time_all_until_ns: Cell<u64>,
    /// From one timed poll's end to the next one's. It falls slowly, as a loop's turns differ widely.
    pace_ns: Cell<u64>,
    /// The end of the last poll, in recorded time, unless that has found something.
    fruitless_at_ns: Cell<Option<u64>>,
    /// How much may yet be hidden without a backoff, as only the caller has been seen to take long.
    credit_ns: Cell<u64>,
    /// The time of earlier stretches that has yet to pay for anything.
    past_ns: Cell<u64>,
    /// What the last stretch has hidden.
    hidden_ns: Cell<u64>,
    evictions: Cell<usize>,
}

impl Hooks for Polls {
    fn alarm(&self, tree: &CallTree, clock_ns: u64) {
        let Some(Stretch { start_ns, alarm_ns }) = self.stretch.take() else { return };
        tree.alarm_ns.set(alarm_ns);
        self.polls_left.set(0);
        self.repeats.end();
        let now_ns = pauses::at(clock_ns).ns;
        let count: u64 = self.sites.iter().map(PollSite::unbooked_polls).sum();
        if count == 0 {
            return;
        }
        let (elapsed_ns, paced_ns) =
            (pauses::between(start_ns, now_ns), count * self.pace_ns.get());
        let hidden_ns =
            if elapsed_ns > 2 * paced_ns + TIGHT_NS { elapsed_ns - paced_ns } else { 0 };
        self.hidden_ns.set(hidden_ns);
        let credit_ns = self.credit_ns.replace(self.credit_ns.get().saturating_sub(hidden_ns));
        let backoff_ns = hidden_ns.saturating_sub(credit_ns).saturating_mul(BACKOFF_FACTOR);
        let past_ns = PAYING_PAST_NS.min(self.past_ns.get() + elapsed_ns - hidden_ns);
        self.past_ns.set(past_ns.saturating_sub(backoff_ns));
        self.time_all_until_ns.set(now_ns.saturating_add(backoff_ns.saturating_sub(past_ns)));
        self.share_out(tree, count, now_ns, elapsed_ns - hidden_ns);
        self.fruitless_at_ns.set(Some(now_ns));
    }
}

impl Polls {
    /// Counts a poll that is about to be made, if it may go untimed, and gives its counters.
    pub fn count_untimed(
        &self,
        function: MpiFunction,
        stack: impl LiveStack,
        subject: Option<PollSubject>,
        communicator: impl FnOnce() -> CommunicatorNumber,
    ) -> Option<&'static Counters> {
        // Even with no polls left, as those that end a stretch are what checks a trusted site.
        let repeated = subject.and_then(|subject| self.repeats.checked(function, subject, stack));
        let look_up = || {
            let kind = Some((function, communicator()));
            let is_calling =
                |it: &&PollSite| it.kind.get() == kind && it.site.get().is_calling(stack);
            self.sites.iter().find(is_calling)?.counters.get()
        };
        self.count(|| repeated.or_else(look_up))
    }

    /// [`Self::count_untimed`] without any look-up, if the poll repeats the stretch's first.
    #[inline(always)]
    pub fn count_repeated(
        &self,
        function: MpiFunction,
        stack: impl LiveStack,
        subject: PollSubject,
    ) -> Option<&'static Counters> {
        self.count(
            #[inline(always)]
            || self.repeats.trusted(function, subject, stack),
        )
    }

    #[inline(always)]
    fn count(&self, find: impl FnOnce() -> Option<&'static Counters>) -> Option<&'static Counters> {
        let polls_left = self.polls_left.get().checked_sub(1).filter(|_| !pauses::is_paused())?;
        let counters = find()?;
        self.polls_left.set(polls_left);
        counters.batched_calls.add(1);
        Some(counters)
    }

    /// Books the time from the last poll to one that has just been timed, if no other call has ended since.
    #[inline(never)]
    pub fn note_repeat(&self, EndedCall { counters, ns, start_ns }: EndedCall, last_call_ns: u64) {
        let before_ns = self.fruitless_at_ns.replace(Some(start_ns + ns));
        let Some(before_ns) = before_ns.filter(|&ns| ns >= last_call_ns) else { return };
        // A poll that yields its core is long, and our own readings then follow each one.
        let longest_chore_ns = CHORE_NS.max(ns / 8);
        match pauses::between(before_ns, start_ns) {
            gap_ns if gap_ns < longest_chore_ns => counters.repeats.add_brief(gap_ns, ns),
            gap_ns => counters.repeats.long_gaps_ns.add(gap_ns),
        }
    }

    /// What follows a poll that has found something is no part of a wait.
    #[inline]
    pub fn note_found(&self) {
        self.fruitless_at_ns.set(None);
    }

    /// Learns from a poll that has just been timed, and may let the next ones go untimed.
    #[inline(never)]
    pub fn note_timed(&self, tree: &CallTree, origin: &dyn Fn() -> PollOrigin, poll: EndedCall) {
        static READING_NS: LazyLock<u64> = LazyLock::new(time_a_reading);
        let (ns, end_ns) = (poll.ns, poll.start_ns + poll.ns);
        let pace_ns = end_ns.wrapping_sub(self.last_end_ns.replace(end_ns));
        if pace_ns > TIGHT_NS {
            if ns > TIGHT_NS {
                self.credit_ns.set(0);
            } else if end_ns < self.time_all_until_ns.get() {
                let earned_ns = pace_ns.saturating_mul(BACKOFF_FACTOR);
                self.credit_ns.update(|ns| ns.saturating_add(earned_ns));
            }
            return;
        }
        self.pace_ns.update(|usual_ns| pace_ns.max((7 * usual_ns + pace_ns) / 8));
        if end_ns >= self.time_all_until_ns.get() {
            let (origin @ PollOrigin { function, site, .. }, counters) = (origin(), poll.counters);
            self.site(origin, counters).poll_ns.set(ns.saturating_sub(*READING_NS).max(1));
            self.repeats.start(function, origin.subject, site, counters);
            let alarm_ns = tree.alarm_ns.replace(0);
            self.stretch.set(Some(Stretch { start_ns: end_ns, alarm_ns }));
            // The clock is random enough to keep out of step with any rhythm of the loop.
            self.polls_left.set(LEAST_STRETCH + end_ns as u32 % (2 * LEAST_STRETCH));
        }
    }

    /// For the poll that has just ended a stretch, by completing a transfer of this size. It gets as
    /// much of the hidden time as the transfer can explain.
    pub fn note_transfer(&self, tree: &CallTree, counters: &'static Counters, bytes: u64) {
        /// Few transfers are slower.
        const NS_PER_BYTE: u64 = 1;
        let ns = self.hidden_ns.take().min(bytes.saturating_mul(NS_PER_BYTE));
        if ns > 0 {
            let start_ns = pauses::at(Clock::get().now_ns()).ns.saturating_sub(ns);
            tree.book_batch(EndedCall { counters, ns, start_ns });
        }
    }

    /// Those of other paths give up their places. Without a free one, a new site takes each in turn.
    fn site(&self, origin: PollOrigin, counters: &'static Counters) -> &PollSite {
        let caller = |counters: &Counters| counters.path.parent.map(ptr::from_ref);
        let is_elsewhere = |site: &&PollSite| site.counters().map(caller) != Some(caller(counters));
        self.sites.iter().filter(is_elsewhere).for_each(|site| site.kind.set(None));
        let is_own = |site: &&PollSite| site.counters().is_some_and(|own| ptr::eq(own, counters));
        let free = || self.sites.iter().find(|site| site.counters().is_none());
        let own = self.sites.iter().find(is_own);
        // Another loop's past pays for nothing here.
        self.past_ns.update(|ns| if own.is_some() { ns } else { 0 });
        let site = own.or_else(free);
        let site = site.unwrap_or_else(|| {
            &self.sites[self.evictions.replace(self.evictions.get() + 1) % SITES]
        });
        site.kind.set(Some((origin.function, origin.communicator)));
        site.site.set(origin.site);
        site.counters.set(Some(counters));
        site.booked_polls.set(counters.batched_calls.get());
        site
    }

    /// Gives each site its polls' time, and its part of the time between them, up to `end_ns`.
    fn share_out(&self, tree: &CallTree, count: u64, end_ns: u64, stretch_ns: u64) {
        let wanted_ns = |site: &PollSite| site.unbooked_polls() * site.poll_ns.get();
        let all_wanted_ns: u64 = self.sites.iter().map(wanted_ns).sum();
        let polls_ns = stretch_ns.min(all_wanted_ns);
        let mut from_ns = end_ns - stretch_ns;
        for site in self.sites.iter().filter(|site| site.unbooked_polls() > 0) {
            let Some(counters) = site.counters() else { continue };
            let ns = polls_ns * wanted_ns(site) / all_wanted_ns;
            let start_ns = from_ns + (stretch_ns - polls_ns) * site.unbooked_polls() / count;
            tree.book_batch(EndedCall { counters, ns, start_ns });
            counters.repeats.add_brief(start_ns - from_ns, ns);
            tree.untimed_run.set(Some((counters, stretch_ns)));
            site.booked_polls.set(counters.batched_calls.get());
            from_ns = start_ns + ns;
        }
    }
}

fn time_a_reading() -> u64 {
    const READINGS: u64 = 16;
    let clock = Clock::get();
    let batch = |_| {
        let start_ns = clock.now_ns();
        (0..READINGS).fold(0, |_, _| clock.now_ns()).saturating_sub(start_ns)
    };
    (0..8).map(batch).min().unwrap_or(0) / READINGS
}
