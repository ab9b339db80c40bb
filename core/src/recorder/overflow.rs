//! Remembers which of the recorder's limits a run has reached.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::limits::{DEPTH, NAME_BYTES, PATHS};

#[derive(Clone, Copy, Debug)]
pub(super) enum Limit {
    Paths,
    Depth,
    Name,
}

static REACHED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

impl Limit {
    pub fn note_reached(self) {
        REACHED[self as usize].store(true, Relaxed);
    }
}

/// One warning for each limit that was reached.
pub fn limit_warnings() -> impl Iterator<Item = String> {
    let reached = [Limit::Paths, Limit::Depth, Limit::Name]
        .into_iter()
        .filter(|&limit| REACHED[limit as usize].load(Relaxed));
    reached.map(|limit| match limit {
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
