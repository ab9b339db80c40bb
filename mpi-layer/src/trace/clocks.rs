//! Relates this rank's clock to the one that all ranks share, which is that of rank 0's host.
//!
//! It takes two steps. Each process has calibrated the CPU's counter (the TSC) on its own, so it is held against
//! the host's clock at the start and when the trace is saved. That needs no other rank, so it also works for
//! one that dies. Messages then give each host's offset, at the start and at the finish.

use std::{
    sync::Mutex,
    time::{SystemTime, UNIX_EPOCH},
};

use mpiscope_core::{
    clock::Clock,
    measure::trace::{Alignment, ClockMap, ClockPair},
};

use crate::sys::{locked, monotonic_ns};

/// What to add to this host's clock, and how far off that may be.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct HostOffset {
    pub ns: i64,
    pub error_ns: u64,
}

struct Readings {
    /// Against the host's clock.
    first: ClockPair,
    /// In the order in which they were measured, each with this rank's clock against the host's.
    offsets: Vec<(ClockPair, HostOffset)>,
}

static READINGS: Mutex<Readings> =
    Mutex::new(Readings { first: ClockPair { own_ns: 0, common_ns: 0 }, offsets: Vec::new() });

pub(super) fn host_ns() -> i64 {
    monotonic_ns() as i64
}

/// The tightest of several tries, so that an interrupt can't skew it.
fn against_host() -> ClockPair {
    let clock = Clock::get();
    let bracket = |_| {
        let (before, common_ns, after) = (clock.now_ns(), host_ns(), clock.now_ns());
        (after.wrapping_sub(before), ClockPair { own_ns: before.midpoint(after), common_ns })
    };
    (0..8).map(bracket).min_by_key(|(width, _)| *width).unwrap_or_default().1
}

pub(super) fn begin() {
    *locked(&READINGS) = Readings { first: against_host(), offsets: Vec::new() };
}

#[cfg(feature = "mpi")]
pub(super) fn note(offset: HostOffset) {
    locked(&READINGS).offsets.push((against_host(), offset));
}

pub(super) fn map() -> ClockMap {
    let (readings, now) = (locked(&READINGS), against_host());
    let (alignment, ends) = match readings.offsets[..] {
        [start, .., finish] => (Alignment::BothEnds, [start, finish]),
        [start] => (Alignment::StartOnly, [start, (now, start.1)]),
        [] => {
            let time_of_day = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            let offset = HostOffset { ns: time_of_day.as_nanos() as i64 - host_ns(), error_ns: 0 };
            (Alignment::TimeOfDay, [(readings.first, offset), (now, offset)])
        }
    };
    ClockMap {
        pairs: ends
            .map(|(pair, offset)| ClockPair { common_ns: pair.common_ns + offset.ns, ..pair }),
        alignment,
        error_ns: ends[0].1.error_ns.max(ends[1].1.error_ns),
    }
}
