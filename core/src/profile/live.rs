//! What a rank was doing when it saved a file of its own.

use super::ranks::{Rank, RankSet};
use crate::{function::AnyFunction, label::Label};

/// Why a rank saved its own file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// It ended normally, under `MPISCOPE=local`.
    Finished,
    /// It was still running.
    Checkpoint,
    /// It had waited long for the others in `MPI_Finalize`.
    WaitingInFinalize,
    Panic,
    /// `MPI_Abort` or `mpi_assert!`.
    Abort,
    /// The process exited without `MPI_Finalize`.
    Exit,
    /// SIGTERM.
    Terminated,
    /// Another signal from outside, which the detail names.
    Signalled,
    /// A signal of the process's own making, such as SIGSEGV, which the detail names.
    Crashed,
    /// An MPI error that ends the job.
    MpiError,
}

impl Ending {
    /// Whether the rank itself was the cause.
    pub fn is_death(self) -> bool {
        matches!(self, Self::Panic | Self::Abort | Self::Exit | Self::Crashed | Self::MpiError)
    }

    pub fn is_stop(self) -> bool {
        matches!(self, Self::Terminated | Self::Signalled)
    }
}

/// Equal on all members of a communicator, and different for any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommunicatorId(pub u64);

impl CommunicatorId {
    /// In a profile, all that have no row of their own.
    pub const OTHERS: Self = Self(0);
    pub const WORLD: Self = Self(1);
    /// In a profile, every rank's `MPI_COMM_SELF`.
    pub const SELF: Self = Self(4);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankState {
    pub rank: Rank,
    pub ending: Ending,
    /// The panic message, error code or the like; may be empty.
    pub detail: String,
    pub process_id: u32,
    pub saved_unix_ms: u64,
    /// How often this file is replaced while the rank lives.
    pub checkpoint_ms: Option<u64>,
    /// How soon it is replaced once a stall has begun or ended, where that is sooner.
    pub stall_check_ms: Option<u64>,
    /// How long ago the rank was last seen to end a region or an MPI call other than a poll.
    pub quiet_ns: u64,
    pub threads: Vec<ThreadState>,
    pub communicators: Vec<CommunicatorState>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadState {
    /// 0 is the main thread.
    pub number: u32,
    /// Outermost first.
    pub regions: Vec<OpenRegion>,
    pub call: Option<OpenCall>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenRegion {
    pub label: Label,
    pub elapsed_ns: u64,
}

/// An MPI call that has not returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenCall {
    pub function: AnyFunction,
    pub elapsed_ns: u64,
    pub communicator: Option<CommunicatorId>,
    /// Whom it waits for; `None` for any source, and for a collective.
    pub peer: Option<Rank>,
    /// `None` for any tag, and for a collective.
    pub tag: Option<i32>,
    /// For a collective, its number on the communicator, from 1.
    pub sequence: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommunicatorState {
    pub id: CommunicatorId,
    /// Of both groups, for an intercommunicator. Empty if the rank has not needed to know them.
    pub members: RankSet,
    /// How many collectives this rank has entered on it.
    pub collectives: u64,
}
