//! How long the process was kept from a core, which tells findings how noisy the machine was.

use std::{fs, time::Instant};

/// The kernel's count at the start of the run.
#[derive(Clone, Copy, Debug)]
pub struct Starvation {
    since: Instant,
    queued_ns: u64,
}

impl Starvation {
    /// `None` where the kernel keeps no such count.
    pub fn from_now() -> Option<Self> {
        // The first thread's time on a core, its time in the queue for one, and its time slices.
        let counts = fs::read_to_string("/proc/self/schedstat").ok()?;
        Some(Self { since: Instant::now(), queued_ns: counts.split(' ').nth(1)?.parse().ok()? })
    }

    pub fn percent(self) -> Option<u8> {
        let queued_ns = Self::from_now()?.queued_ns.saturating_sub(self.queued_ns);
        let percent = (100 * u128::from(queued_ns)).checked_div(self.since.elapsed().as_nanos())?;
        Some(percent.min(100) as u8)
    }
}
