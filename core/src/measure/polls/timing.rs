//! Counts every poll of a tight loop, and times only some.
//!
//! After a run of timed polls in quick succession, a *stretch* of them goes untimed. Its length is
//! random, so the poll that is timed next is a fair sample. The stretch ends with the thread's next
//! timed event, and its polls are then booked at the samples' mean, within the time that has passed.
//!
//! A stretch that took far longer than usual hides something: a yield, a large copy, or work of the
//! caller's. That time stays with the caller, and all polls are timed for [`BACKOFF_FACTOR`] times as
//! long. So what can't be placed is a small part of the run. If the delays that are seen meanwhile
//! are the caller's, some later ones go unexamined.

use super::estimates::{Confidence, PS_PER_NS, PollSite, Polls, UntimedStretch};
use crate::{
    clock::Clock,
    recorder::{CallTree, Counters, EndedCall, Hooks, pauses},
};

/// The most from one poll's end to the next one's. Timing costs a slower loop little.
const TIGHT_NS: u64 = 2_000;
/// A stretch that is cut off before this many has cost more than it saved.
const WORTHWHILE_POLLS: u64 = 8;
const BACKOFF_FACTOR: u64 = 20;
/// Few transfers are slower.
const TRANSFER_NS_PER_BYTE: u64 = 1;

impl Hooks for Polls {
    fn alarm(&self, tree: &CallTree, clock_ns: u64) {
        self.end_stretch(tree, clock_ns);
    }
}

impl Polls {
    /// Counts a poll that is about to be made, if it may go untimed. Says whether it did.
    #[inline(always)]
    pub fn count_untimed(&self, counters: &'static Counters) -> bool {
        let Self { polls_left, sites, .. } = self;
        let is_counted = polls_left.get() > 0
            && sites.iter().any(|site| site.is(counters))
            && !pauses::is_paused();
        if is_counted {
            polls_left.set(polls_left.get() - 1);
            counters.batched_calls.add(1);
        }
        is_counted
    }

    /// Learns from a poll that has just been timed, and may let the next ones go untimed.
    #[inline(never)]
    pub fn note_timed(&self, tree: &CallTree, EndedCall { counters, ns, start_ns }: EndedCall) {
        let end_ns = start_ns + ns;
        let period_ns = self.last_end_ns.replace(Some(end_ns)).map(|it| end_ns.wrapping_sub(it));
        if period_ns.unwrap_or(ns) > TIGHT_NS {
            if start_ns < self.time_all_until_ns.get() {
                let gap_ns = period_ns.map_or(0, |period_ns| period_ns.saturating_sub(ns));
                self.allowance.update(|allowance| allowance.after_delay(gap_ns, ns));
            }
            return self.lose_confidence();
        }
        self.confidence.update(Confidence::raised);
        if self.confidence.get() < Confidence::WARM {
            return;
        }
        period_ns.inspect(|&ns| self.period.update(|mean| mean.with(ns * PS_PER_NS)));
        self.site(counters).duration.update(|mean| mean.with(ns.min(TIGHT_NS) * PS_PER_NS));
        if self.confidence.get() >= Confidence::SURE && end_ns >= self.time_all_until_ns.get() {
            let alarm_ns = tree.alarm_ns.replace(0);
            self.stretch.set(Some(UntimedStretch { start_ns: end_ns, alarm_ns }));
            self.polls_left.set(self.random_length());
        }
    }

    /// For an untimed poll that has completed a transfer of this size. If the stretch has been slow,
    /// that poll gets as much of the delay as the transfer can explain.
    #[inline(never)]
    pub fn note_untimed_completion(
        &self,
        tree: &CallTree,
        counters: &'static Counters,
        bytes: u64,
    ) {
        let clock_ns = Clock::get().now_ns();
        let delay_ns = self.end_stretch(tree, clock_ns);
        let ns = delay_ns.min(bytes.saturating_mul(TRANSFER_NS_PER_BYTE));
        if ns > 0 {
            tree.book_batch(EndedCall { counters, ns, start_ns: pauses::at(clock_ns).ns - ns });
        }
    }

    /// Books the stretch, if there is one, and gives the time that its polls don't explain.
    fn end_stretch(&self, tree: &CallTree, clock_ns: u64) -> u64 {
        let Some(UntimedStretch { start_ns, alarm_ns }) = self.stretch.take() else {
            return 0;
        };
        tree.alarm_ns.set(alarm_ns);
        let (now_ns, is_used_up) = (pauses::at(clock_ns).ns, self.polls_left.take() == 0);
        self.last_end_ns.set((!is_used_up).then_some(now_ns));

        let count: u64 = self.sites.iter().map(PollSite::unbooked_polls).sum();
        let elapsed_ns = pauses::between(start_ns, now_ns);
        let usual_ns = count * self.period.get().ps / PS_PER_NS;
        let is_usual = elapsed_ns <= 2 * usual_ns + TIGHT_NS;
        let explained_ns = if is_usual { elapsed_ns } else { usual_ns };
        let delay_ns = elapsed_ns - explained_ns;
        if count > 0 {
            self.share_out(tree, count, now_ns - elapsed_ns, explained_ns);
            let (allowance, doubtful_ns) = self.allowance.get().excuse(delay_ns);
            self.allowance.set(allowance);
            self.time_all_until_ns
                .set(now_ns.saturating_add(doubtful_ns.saturating_mul(BACKOFF_FACTOR)));
        }
        if count < WORTHWHILE_POLLS {
            self.lose_confidence();
        } else if is_usual {
            self.period.update(|mean| mean.with(elapsed_ns * PS_PER_NS / count));
        }
        delay_ns
    }

    /// Gives each site its polls' time, and its part of the time between them.
    fn share_out(&self, tree: &CallTree, count: u64, mut from_ns: u64, explained_ns: u64) {
        let wanted_ps = |site: &PollSite| site.unbooked_polls() * self.untimed_ps(site);
        let all_wanted_ps: u64 = self.sites.iter().map(wanted_ps).sum();
        let polls_ns = explained_ns.min(all_wanted_ps / PS_PER_NS);
        let gap_ns = explained_ns - polls_ns;
        for site in self.sites.iter().filter(|site| site.unbooked_polls() > 0) {
            let Some(counters) = site.counters.get() else { continue };
            let ns = polls_ns * wanted_ps(site) / all_wanted_ps;
            let start_ns = from_ns + gap_ns * site.unbooked_polls() / count;
            tree.book_batch(EndedCall { counters, ns, start_ns });
            site.booked_polls.set(counters.batched_calls.get());
            from_ns = start_ns + ns;
        }
    }
}
