//! Counts every poll of a tight loop, and times only some.
//!
//! After a run of timed polls in quick succession, a *stretch* of them goes untimed. Its length is
//! random, so the poll that is timed next is a fair sample. The stretch ends with the thread's next
//! timed event, and its polls are then booked at the samples' mean, within the time that has passed.
//!
//! A stretch that took far longer than usual hides something: a yield, a large copy, or work of the
//! caller's. That time stays with the caller, and all polls are timed for [`WARY_FACTOR`] times as
//! long. So what can't be placed is a small part of the run. If the delays that are seen meanwhile
//! are the caller's, some later ones are taken on trust.

use super::{
    counters::Counters,
    pauses,
    poll_loop::{Confidence, PollLoop, PollSite, UntimedStretch},
    writer::{EndedCall, Writer},
};
use crate::clock::Clock;

/// The most from one poll's end to the next one's. Timing costs a slower loop little.
const TIGHT_NS: u64 = 2_000;
/// A stretch that is cut off before this many has cost more than it saved.
const WORTHWHILE_POLLS: u64 = 8;
const WARY_FACTOR: u64 = 20;
/// Few transfers are slower.
const TRANSFER_NS_PER_BYTE: u64 = 1;

impl Writer {
    /// Counts a poll that is about to be made, if it may go untimed. Says whether it did.
    #[inline(always)]
    pub fn count_untimed_poll(&self, counters: &'static Counters) -> bool {
        let PollLoop { polls_left, sites, .. } = &self.polls;
        let is_counted = polls_left.get() > 0
            && sites.iter().any(|site| site.is(counters))
            && !pauses::is_paused();
        if is_counted {
            polls_left.set(polls_left.get() - 1);
            counters.untimed_polls.add(1);
        }
        is_counted
    }

    /// Learns from a poll that has just been timed, and may let the next ones go untimed.
    #[inline(never)]
    pub fn note_timed_poll(&self, EndedCall { counters, ns, start_ns }: EndedCall) {
        let (polls, end_ns) = (&self.polls, start_ns + ns);
        let period_ns = polls.last_end_ns.replace(Some(end_ns)).map(|it| end_ns.wrapping_sub(it));
        if period_ns.unwrap_or(ns) > TIGHT_NS {
            if start_ns < polls.wary_until_ns.get() {
                let gap_ns = period_ns.map_or(0, |period_ns| period_ns.saturating_sub(ns));
                polls.trust.update(|trust| trust.after_delay(gap_ns, ns));
            }
            return polls.lose_confidence();
        }
        polls.confidence.update(Confidence::raised);
        if polls.confidence.get() < Confidence::WARM {
            return;
        }
        period_ns.inspect(|&ns| polls.period.update(|mean| mean.with(ns as f32)));
        polls.site(counters).duration.update(|mean| mean.with(ns as f32));
        if polls.confidence.get() >= Confidence::SURE && end_ns >= polls.wary_until_ns.get() {
            let meter_due_ns = self.meter_due_ns.replace(0);
            polls.stretch.set(Some(UntimedStretch { start_ns: end_ns, meter_due_ns }));
            polls.polls_left.set(polls.random_length());
        }
    }

    /// For an untimed poll that has completed a transfer of this size. If the stretch has been slow,
    /// that poll gets as much of the delay as the transfer can explain.
    #[inline(never)]
    pub fn note_untimed_completion(&self, counters: &'static Counters, bytes: u64) {
        let clock_ns = Clock::get().now_ns();
        let delay_ns = self.end_untimed_polls(clock_ns);
        let ns = delay_ns.min(bytes.saturating_mul(TRANSFER_NS_PER_BYTE));
        if ns > 0 {
            self.book_untimed(EndedCall { counters, ns, start_ns: pauses::at(clock_ns).ns - ns });
        }
    }

    /// Books the stretch, if there is one, and gives the time that its polls don't explain.
    pub(super) fn end_untimed_polls(&self, clock_ns: u64) -> u64 {
        let polls = &self.polls;
        let Some(UntimedStretch { start_ns, meter_due_ns }) = polls.stretch.take() else {
            return 0;
        };
        self.meter_due_ns.set(meter_due_ns);
        let (now_ns, is_used_up) = (pauses::at(clock_ns).ns, polls.polls_left.take() == 0);
        polls.last_end_ns.set((!is_used_up).then_some(now_ns));

        let count: u64 = polls.sites.iter().map(PollSite::unbooked_polls).sum();
        let elapsed_ns = pauses::between(start_ns, now_ns);
        let usual_ns = (count as f32 * polls.period.get().ns) as u64;
        let is_usual = elapsed_ns <= 2 * usual_ns + TIGHT_NS;
        let explained_ns = if is_usual { elapsed_ns } else { usual_ns };
        let delay_ns = elapsed_ns - explained_ns;
        if count > 0 {
            self.share_out(count, now_ns - elapsed_ns, explained_ns);
            let (trust, doubtful_ns) = polls.trust.get().excuse(delay_ns);
            polls.trust.set(trust);
            polls.wary_until_ns.set(now_ns.saturating_add(doubtful_ns.saturating_mul(WARY_FACTOR)));
        }
        if count < WORTHWHILE_POLLS {
            polls.lose_confidence();
        } else if is_usual {
            polls.period.update(|mean| mean.with(elapsed_ns as f32 / count as f32));
        }
        delay_ns
    }

    /// Gives each site its polls' time, and its part of the time between them.
    fn share_out(&self, count: u64, mut from_ns: u64, explained_ns: u64) {
        let polls = &self.polls;
        let wanted_ns = |site: &PollSite| site.unbooked_polls() as f32 * polls.untimed_ns(site);
        let all_wanted_ns: f32 = polls.sites.iter().map(wanted_ns).sum();
        let scale = (explained_ns as f32 / all_wanted_ns).min(1.0);
        let gap_ns = explained_ns.saturating_sub(all_wanted_ns.ceil() as u64);
        for site in polls.sites.iter().filter(|site| site.unbooked_polls() > 0) {
            let Some(counters) = site.counters.get() else { continue };
            let ns = (scale * wanted_ns(site)) as u64;
            let start_ns = from_ns + gap_ns * site.unbooked_polls() / count;
            self.book_untimed(EndedCall { counters, ns, start_ns });
            site.booked_polls.set(counters.untimed_polls.get());
            from_ns = start_ns + ns;
        }
    }

    fn book_untimed(&self, polls: EndedCall) {
        polls.counters.total_ns.add(polls.ns);
        polls.counters.untimed_polls_ns.add(polls.ns);
        self.book_gap(polls);
    }
}
