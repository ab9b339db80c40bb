//! What a thread has learnt of the loop that it polls in.

use std::{cell::Cell, ptr};

use super::counters::Counters;
use crate::clock::Clock;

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

/// It follows about the last 16 values.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RecentMean {
    pub ns: f32,
    values: f32,
}

impl RecentMean {
    pub fn with(self, ns: f32) -> Self {
        let values = (self.values + 1.0).min(16.0);
        Self { ns: self.ns + (ns - self.ns) / values, values }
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
    #[inline(always)]
    pub fn is(&self, counters: &Counters) -> bool {
        self.counters.get().is_some_and(|own| ptr::eq(own, counters))
    }

    pub fn unbooked_polls(&self) -> u64 {
        self.counters.get().map_or(0, |own| own.untimed_polls.get() - self.booked_polls.get())
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct UntimedStretch {
    /// In recorded time.
    pub start_ns: u64,
    /// The writer's, which is 0 meanwhile so that its next event comes here.
    pub meter_due_ns: u64,
}

#[derive(Debug, Default)]
pub(super) struct PollLoop {
    /// Of the stretch; 0 without one.
    pub polls_left: Cell<u32>,
    pub sites: [PollSite; SITES],
    pub stretch: Cell<Option<UntimedStretch>>,
    pub confidence: Cell<Confidence>,
    /// From one poll's end to the next one's.
    pub period: Cell<RecentMean>,
    /// In recorded time, as is the next. `None` if that poll was not timed.
    pub last_end_ns: Cell<Option<u64>>,
    pub wary_until_ns: Cell<u64>,
    /// What a timed poll holds of the clock's own readings.
    reading_ns: Cell<Option<f32>>,
    random: Cell<u64>,
}

impl PollLoop {
    pub fn lose_confidence(&self) {
        self.confidence.update(Confidence::lowered);
        if self.confidence.get() < Confidence::WARM {
            self.period.take();
            self.sites.iter().for_each(|site| site.counters.set(None));
        }
    }

    /// A new one takes a free place, or else the last.
    pub fn site(&self, counters: &'static Counters) -> &PollSite {
        self.sites.iter().find(|site| site.is(counters)).unwrap_or_else(|| {
            let free = self.sites.iter().find(|site| site.counters.get().is_none());
            let site = free.unwrap_or(&self.sites[SITES - 1]);
            site.counters.set(Some(counters));
            site.duration.take();
            site.booked_polls.set(counters.untimed_polls.get());
            site
        })
    }

    pub fn random_length(&self) -> u32 {
        // Knuth's generator for MMIX, whose high bits are good.
        self.random.update(|state| state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        LEAST_STRETCH + (self.random.get() >> 40) as u32 % (2 * LEAST_STRETCH)
    }

    /// What one of this site's polls takes when it is not timed.
    pub fn untimed_ns(&self, site: &PollSite) -> f32 {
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
