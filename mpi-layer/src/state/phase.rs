//! How far the run has come. It is one atomic, as wrappers and signal handlers ask too.

use std::sync::atomic::{
    AtomicU8,
    Ordering::{Acquire, Release},
};

/// ```text
/// Unasked -> Serial -> SerialReported
///    each of these three -> StartingMpi -> Parallel -> Finalizing -> Finished
/// ```
///
/// `MPI_Init` goes straight to `Finished` if this copy of mpiscope is not to profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Phase {
    /// Nobody has asked for a profile, and MPI has not started.
    Unasked,
    /// Recording as one rank of one. MPI may yet start.
    Serial,
    /// The serial run has been reported. MPI may yet start.
    SerialReported,
    /// A forked child that does nothing, unless it starts MPI and so becomes a rank.
    ForkedBeforeMpi,
    /// Inside `MPI_Init`.
    StartingMpi,
    /// MPI calls are recorded.
    Parallel,
    /// In our part of `MPI_Finalize`.
    Finalizing,
    /// There is nothing more to record or report.
    Finished,
    /// A rank's forked child, which does nothing.
    ForkedFromRank,
}

static CURRENT: AtomicU8 = AtomicU8::new(Phase::Unasked as u8);

impl Phase {
    const ALL: [Self; 9] = [
        Self::Unasked,
        Self::Serial,
        Self::SerialReported,
        Self::ForkedBeforeMpi,
        Self::StartingMpi,
        Self::Parallel,
        Self::Finalizing,
        Self::Finished,
        Self::ForkedFromRank,
    ];

    pub fn current() -> Self {
        Self::ALL[usize::from(CURRENT.load(Acquire))]
    }

    #[inline]
    pub fn is_current(self) -> bool {
        CURRENT.load(Acquire) == self as u8
    }

    pub fn enter(self) {
        CURRENT.store(self as u8, Release);
    }

    /// Goes on to `next` if this is still the phase, and says whether it was.
    pub fn advance_to(self, next: Self) -> bool {
        CURRENT.compare_exchange(self as u8, next as u8, Release, Acquire).is_ok()
    }

    pub fn is_before_mpi(self) -> bool {
        matches!(self, Self::Unasked | Self::Serial | Self::SerialReported | Self::ForkedBeforeMpi)
    }
}

/// A forked child has a copy of the parent's profile, and perhaps of locks that nobody will free.
pub fn is_forked_child() -> bool {
    matches!(Phase::current(), Phase::ForkedBeforeMpi | Phase::ForkedFromRank)
}
