//! Remembers which of the recorder's limits a run has reached.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::limits::{DEPTH, NAME_BYTES, PATHS, RECORDER_BYTES};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Limit {
    Paths,
    Depth,
    Name,
    Budget,
    Allocation,
}

static REACHED: [AtomicBool; Limit::ALL.len()] =
    [const { AtomicBool::new(false) }; Limit::ALL.len()];

impl Limit {
    const ALL: [Self; 5] = [Self::Paths, Self::Depth, Self::Name, Self::Budget, Self::Allocation];

    pub fn note_reached(self) {
        REACHED[self as usize].store(true, Relaxed);
    }

    pub fn is_reached(self) -> bool {
        REACHED[self as usize].load(Relaxed)
    }
}

/// One warning for each limit that was reached.
pub fn limit_warnings() -> impl Iterator<Item = String> {
    const LOST: &str = "further regions are timed as [overflow], and later calls may be missing \
                        from quantiles, sites or rows; use fewer region names, or a lower MPISCOPE_LEVEL";
    Limit::ALL.into_iter().filter(|limit| limit.is_reached()).map(|limit| match limit {
        Limit::Budget => format!(
            "the recorder has reached its memory budget of {} MiB: {LOST}",
            RECORDER_BYTES >> 20
        ),
        Limit::Allocation => format!("the process ran short of memory: {LOST}"),
        Limit::Paths => format!(
            "more than {PATHS} call paths: the rest are timed as [overflow]; \
             keep counters and IDs out of region names"
        ),
        Limit::Depth => {
            format!("regions nest more than {DEPTH} deep: the deeper ones are timed as [overflow]")
        }
        Limit::Name => {
            format!("a region's name is longer than {NAME_BYTES} bytes: it is timed as [overflow]")
        }
    })
}
