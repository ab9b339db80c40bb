//! What a thread has learnt of the loop that it polls in.

use std::{cell::Cell, ptr};

use crate::{clock::Clock, recorder::Counters};

/// The sites that may take turns in one loop.
const SITES: usize = 4;
/// A stretch has this many polls, and fewer than twice as many more.
const LEAST_STRETCH: u32 = 64;

/// How sure it is that the thread is in a tight loop. Each quick poll adds one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Confidence(u8);

impl Confidence {
    /// Earlier polls meet cold caches, and are no sample.
    pub const WARM: Self = Self(8);
    pub const SURE: Self = Self(16);

    pub fn raised(self) -> Self {
        Self((self.0 + 1).min(2 * Self::SURE.0))
    }

    fn lowered(self) -> Self {
        Self(self.0.saturating_sub(8))
    }
}

/// How much delay may stay with the caller unexamined, in nanoseconds. It grows only while less than
/// a twentieth of the delay that is examined lies within polls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct DelayAllowance(i64);

impl DelayAllowance {
    /// The most that can be misplaced when a loop changes its ways.
    const MOST_NS: i64 = 32_000_000;
    /// One long gap says little about the next.
    const LONGEST_GAP_NS: u64 = 1_000_000;
    const EXCUSED_PER_EXAMINED: i64 = 16;

    /// After a timed poll that was slow, or came after a long gap.
    pub fn after_delay(self, gap_ns: u64, poll_ns: u64) -> Self {
        let earned_ns = gap_ns.min(Self::LONGEST_GAP_NS) as i64;
        let lost_ns = 20 * poll_ns.min(Self::MOST_NS as u64) as i64;
        let allowance_ns = self.0 + Self::EXCUSED_PER_EXAMINED * (earned_ns - lost_ns);
        Self(allowance_ns.clamp(-Self::MOST_NS, Self::MOST_NS))
    }

    /// Gives what is left of the allowance, and of the delay.
    pub fn excuse(self, delay_ns: u64) -> (Self, u64) {
        let excused_ns = delay_ns.min(self.0.max(0) as u64);
        (Self(self.0 - excused_ns as i64), delay_ns - excused_ns)
    }
}

/// Times that are finer than a nanosecond are in picoseconds. Floating point would set the program's
/// flags, and trip its traps.
pub(super) const PS_PER_NS: u64 = 1000;

/// It follows about the last 16 values.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RecentMean {
    pub ps: u64,
    values: u64,
}

impl RecentMean {
    pub fn with(self, ps: u64) -> Self {
        let values = (self.values + 1).min(16);
        Self { ps: (self.ps * (values - 1) + ps) / values, values }
    }
}

#[derive(Debug, Default)]
pub(super) struct PollSite {
    pub counters: Cell<Option<&'static Counters>>,
    pub duration: Cell<RecentMean>,
    /// Those of its untimed polls that have got their time.
    pub booked_polls: Cell<u64>,
}

impl PollSite {
    #[inline]
    pub fn is(&self, counters: &Counters) -> bool {
        self.counters.get().is_some_and(|own| ptr::eq(own, counters))
    }

    pub fn unbooked_polls(&self) -> u64 {
        self.counters.get().map_or(0, |own| own.batched_calls.get() - self.booked_polls.get())
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct UntimedStretch {
    /// In recorded time.
    pub start_ns: u64,
    /// The tree's, which is 0 meanwhile so that its next event comes here.
    pub alarm_ns: u64,
}

#[derive(Debug, Default)]
pub struct Polls {
    /// Of the stretch; 0 without one.
    pub(super) polls_left: Cell<u32>,
    pub(super) sites: [PollSite; SITES],
    pub(super) stretch: Cell<Option<UntimedStretch>>,
    pub(super) confidence: Cell<Confidence>,
    /// From one poll's end to the next one's.
    pub(super) period: Cell<RecentMean>,
    /// In recorded time, as is the next. `None` if that poll was not timed.
    pub(super) last_end_ns: Cell<Option<u64>>,
    pub(super) time_all_until_ns: Cell<u64>,
    pub(super) allowance: Cell<DelayAllowance>,
    /// What a timed poll holds of the clock's own readings.
    reading_ps: Cell<Option<u64>>,
    random: Cell<u64>,
}

impl Polls {
    pub(super) fn lose_confidence(&self) {
        self.confidence.update(Confidence::lowered);
        if self.confidence.get() < Confidence::WARM {
            self.period.take();
            self.sites.iter().for_each(|site| site.counters.set(None));
        }
    }

    /// A new one takes a free place, or else the last.
    pub(super) fn site(&self, counters: &'static Counters) -> &PollSite {
        self.sites.iter().find(|site| site.is(counters)).unwrap_or_else(|| {
            let free = self.sites.iter().find(|site| site.counters.get().is_none());
            let site = free.unwrap_or(&self.sites[SITES - 1]);
            site.counters.set(Some(counters));
            site.duration.take();
            site.booked_polls.set(counters.batched_calls.get());
            site
        })
    }

    pub(super) fn random_length(&self) -> u32 {
        // Knuth's generator for MMIX, whose high bits are good.
        self.random.update(|state| state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        LEAST_STRETCH + (self.random.get() >> 40) as u32 % (2 * LEAST_STRETCH)
    }

    /// What one of this site's polls takes when it is not timed.
    pub(super) fn untimed_ps(&self, site: &PollSite) -> u64 {
        let reading_ps = self.reading_ps.get().unwrap_or_else(time_a_reading);
        self.reading_ps.set(Some(reading_ps));
        site.duration.get().ps.saturating_sub(reading_ps).max(PS_PER_NS)
    }
}

#[cold]
fn time_a_reading() -> u64 {
    const READINGS: u64 = 16;
    let clock = Clock::get();
    let batch = |_| {
        let start_ns = clock.now_ns();
        (0..READINGS).fold(0, |_, _| clock.now_ns()).saturating_sub(start_ns)
    };
    (0..8).map(batch).min().unwrap_or(0) * PS_PER_NS / READINGS
}

#[cfg(test)]
mod tests {
    use super::DelayAllowance;

    #[test]
    fn only_the_callers_delays_earn_an_allowance() {
        let earned = DelayAllowance::default().after_delay(51_000, 50);
        assert_eq!(earned.excuse(300_000), (DelayAllowance(500_000), 0));
        assert_eq!(earned.excuse(900_000), (DelayAllowance(0), 100_000));

        // Ten long gaps don't outweigh one poll that yields for as long as one of them.
        let yielded = DelayAllowance::default().after_delay(50, 50_000);
        let mixed = (0..10).fold(yielded, |allowance, _| allowance.after_delay(50_000, 50));
        assert_eq!(mixed.excuse(1000).1, 1000);

        let most = (0..100).fold(earned, |allowance, _| allowance.after_delay(u64::MAX, 50));
        assert_eq!(most.excuse(u64::MAX).1, u64::MAX - 32_000_000);
        assert_eq!(most.after_delay(0, u64::MAX).excuse(1000).1, 1000);
    }
}
