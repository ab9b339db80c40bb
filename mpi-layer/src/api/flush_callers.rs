//! The windows behind `since_last()`: one for each caller, so that none uses up another's time.
//!
//! A new caller has no last flush of its own, and starts at anyone's. Flushes with no work between
//! them count as one round, so that it starts where the round's first flush did, and is not empty.

use std::{
    collections::VecDeque,
    panic::Location,
    sync::{LazyLock, Mutex, MutexGuard},
};

use mpiscope_core::recorder::{self, Window};

use super::flush_window::FlushWindow;
use crate::sys::locked;

/// Beyond these, the caller that has rested longest is forgotten, and is new if it comes again.
const MOST_CALLERS: usize = 64;

/// One place in the code may write several tables, in a loop over queries or communicators.
#[derive(PartialEq, Eq)]
pub struct Caller {
    pub place: &'static Location<'static>,
    /// The queries, the format and the communicator's members, encoded.
    pub table: Vec<u8>,
}

/// A `Flush` is made anew in each step, so it can't hold these.
#[derive(Default)]
pub struct Callers {
    recent: VecDeque<(Caller, FlushWindow)>,
    /// It starts at the last flush before the present round.
    round: FlushWindow,
    progress_after_last_flush: u64,
}

impl Callers {
    #[inline]
    pub fn lock() -> MutexGuard<'static, Self> {
        static CALLERS: LazyLock<Mutex<Callers>> = LazyLock::new(Mutex::default);
        locked(&CALLERS)
    }

    /// Whether a region or an MPI call has ended since the last flush.
    #[inline]
    pub fn has_rank_worked(&self) -> bool {
        recorder::progress() != self.progress_after_last_flush
    }

    #[inline]
    pub fn start_round(&mut self) {
        recorder::align_window(self.round.id(), Window::SINCE_LAST_FLUSH);
    }

    /// Called once the flush's own time is booked.
    #[inline]
    pub fn end_flush(&mut self) {
        self.progress_after_last_flush = recorder::progress();
    }

    #[inline]
    pub fn window_of(&mut self, caller: Caller) -> FlushWindow {
        let known = self.recent.iter().position(|(known, _)| *known == caller);
        let known = known.and_then(|at| self.recent.remove(at)).map(|(_, window)| window);
        let window = known.unwrap_or_else(|| {
            let new = FlushWindow::new();
            recorder::align_window(new.id(), self.round.id());
            new
        });
        self.recent.push_front((caller, window.clone()));
        self.recent.truncate(MOST_CALLERS);
        window
    }
}
