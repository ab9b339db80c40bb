//! Why a flush failed.

use std::io;

use mpiscope_analysis::query::QueryError;

use crate::ffi::error::MpiError;

/// Why a flush failed. All ranks get an error of the same kind, except for [`Self::Mpi`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FlushError {
    /// The ranks passed different queries or windows, or called different functions.
    #[error("rank {rank} of the communicator asked for another flush than rank 0 did")]
    #[non_exhaustive]
    Disagreement {
        /// The lowest rank of the communicator that differs from its rank 0.
        rank: u32,
    },
    /// A query asks for something that has no meaning.
    #[error(transparent)]
    Query(#[from] QueryError),
    /// It is an intercommunicator, or holds processes of another job.
    #[error("a flush needs an intracommunicator whose ranks are all in one MPI_COMM_WORLD")]
    Communicator,
    /// Rank 0's writer failed. The other ranks get the text of its error.
    #[error("rank 0 of the communicator can't write the flush: {0}")]
    Write(io::Error),
    /// Some ranks' rows could not be sent or merged, for this reason.
    #[error("a flush lost rows: {0}")]
    Merge(String),
    /// An MPI call failed, with this code.
    #[error("a flush failed with MPI error {0}")]
    Mpi(i32),
}

impl From<MpiError> for FlushError {
    fn from(error: MpiError) -> Self {
        Self::Mpi(error.0)
    }
}
