//! When a rank's checkpoints are due.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Timetable {
    since: Instant,
    pub next: Instant,
    pub interval: Duration,
}

impl Timetable {
    /// The first checkpoint comes after `stagger` of an interval, so that the ranks take turns.
    pub fn from_now(interval: Duration, stagger: f64) -> Self {
        let since = Instant::now();
        Self { since, next: since + interval.mul_f64(stagger), interval }
    }

    /// Turns that a slow disk has cost are skipped, not made up for.
    pub fn advance(&mut self) {
        let now = Instant::now();
        let into_turn = (now - self.next).as_nanos() % self.interval.as_nanos();
        self.next = now + self.interval - Duration::from_nanos(into_turn as u64);
    }

    /// Until the next checkpoint, or the next look at the program, which is often at first.
    pub fn rest(&self) -> Duration {
        let now = Instant::now();
        let look = ((now - self.since) / 8).clamp(Duration::from_millis(5), Duration::from_secs(1));
        self.next.saturating_duration_since(now).min(look)
    }
}
