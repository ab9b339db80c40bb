//! Counts every poll of a tight loop, and times only some.
//!
//! After a run of timed polls in quick succession, a *stretch* of them goes untimed. Its length is
//! random, so the poll that is timed next is a fair sample. The stretch ends with the thread's next
//! timed event, and its polls are then booked at the samples' mean, within the time that has passed.
//!
//! A stretch that took far longer than usual hides something: a yield, a large copy, or work of the
//! caller's. That time stays with the caller, and all polls are timed for [`WARY_FACTOR`] times as
//! long. So what can't be placed is a small part of the run.

use std::{cell::Cell, ptr};

use super::{
    counters::Counters,
    pauses,
    writer::{EndedCall, Writer},
};
use crate::clock::Clock;

/// The most from one poll's end to the next one's. Timing costs a slower loop little.
const TIGHT_NS: u64 = 2_000;
/// The sites that may take turns in one loop.
const SITES: usize = 4;
/// A stretch has this many polls, and fewer than twice as many more.
const LEAST_STRETCH: u32 = 64;
/// A stretch that is cut off before this many has cost more than it saved.
const WORTHWHILE_POLLS: u64 = 8;
const WARY_FACTOR: u64 = 20;
/// Few transfers are slower.
const TRANSFER_NS_PER_BYTE: u64 = 1;

/// How sure it is that the thread is in a tight loop. Each quick poll adds one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Confidence(u8);

impl Confidence {
    /// Earlier polls meet cold caches, and are no sample.
    const WARM: Self = Self(8);
    const SURE: Self = Self(16);

    fn raised(self) -> Self {
        Self((self.0 + 1).min(2 * Self::SURE.0))
    }

    fn lowered(self) -> Self {
        Self(self.0.saturating_sub(8))
    }
}

/// It follows about the last 16 values.
#[derive(Clone, Copy, Debug, Default)]
struct RecentMean {
    ns: f32,
    values: f32,
}

impl RecentMean {
    fn with(self, ns: f32) -> Self {
        let values = (self.values + 1.0).min(16.0);
        Self { ns: self.ns + (ns - self.ns) / values, values }
    }
}

#[derive(Debug, Default)]
struct PollSite {
    counters: Cell<Option<&'static Counters>>,
    duration: Cell<RecentMean>,
    /// Those of its untimed polls that have got their time.
    booked_polls: Cell<u64>,
}

impl PollSite {
    #[inline(always)]
    fn is(&self, counters: &Counters) -> bool {
        self.counters.get().is_some_and(|own| ptr::eq(own, counters))
    }

    fn unbooked_polls(&self) -> u64 {
        self.counters.get().map_or(0, |own| own.untimed_polls.get() - self.booked_polls.get())
    }
}

#[derive(Clone, Copy, Debug)]
struct UntimedStretch {
    /// In recorded time.
    start_ns: u64,
    /// The writer's, which is 0 meanwhile so that its next event comes here.
    meter_due_ns: u64,
}

/// What one thread knows of the loop that it polls in.
#[derive(Debug, Default)]
pub(super) struct PollLoop {
    /// Of the stretch; 0 without one.
    polls_left: Cell<u32>,
    sites: [PollSite; SITES],
    stretch: Cell<Option<UntimedStretch>>,
    confidence: Cell<Confidence>,
    /// From one poll's end to the next one's.
    period: Cell<RecentMean>,
    /// In recorded time, as is the next. `None` if that poll was not timed.
    last_end_ns: Cell<Option<u64>>,
    wary_until_ns: Cell<u64>,
    /// What a timed poll holds of the clock's own readings.
    reading_ns: Cell<Option<f32>>,
    random: Cell<u64>,
}

impl PollLoop {
    fn lose_confidence(&self) {
        self.confidence.update(Confidence::lowered);
        if self.confidence.get() < Confidence::WARM {
            self.period.take();
            self.sites.iter().for_each(|site| site.counters.set(None));
        }
    }

    /// A new one takes a free place, or else the last.
    fn site(&self, counters: &'static Counters) -> &PollSite {
        self.sites.iter().find(|site| site.is(counters)).unwrap_or_else(|| {
            let free = self.sites.iter().find(|site| site.counters.get().is_none());
            let site = free.unwrap_or(&self.sites[SITES - 1]);
            site.counters.set(Some(counters));
            site.duration.take();
            site.booked_polls.set(counters.untimed_polls.get());
            site
        })
    }

    fn random_length(&self) -> u32 {
        // Knuth's generator for MMIX, whose high bits are good.
        self.random.update(|state| state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        LEAST_STRETCH + (self.random.get() >> 40) as u32 % (2 * LEAST_STRETCH)
    }

    /// What one of this site's polls takes when it is not timed.
    fn untimed_ns(&self, site: &PollSite) -> f32 {
        let reading_ns = self.reading_ns.get().unwrap_or_else(time_a_reading);
        self.reading_ns.set(Some(reading_ns));
        (site.duration.get().ns - reading_ns).max(1.0)
    }
}

#[cold]
fn time_a_reading() -> f32 {
    const READINGS: u16 = 16;
    let clock = Clock::get();
    let batch = |_| {
        let start_ns = clock.now_ns();
        (0..READINGS).fold(0, |_, _| clock.now_ns()).saturating_sub(start_ns)
    };
    (0..8).map(batch).min().unwrap_or(0) as f32 / f32::from(READINGS)
}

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
            polls.wary_until_ns.set(now_ns.saturating_add(delay_ns.saturating_mul(WARY_FACTOR)));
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
