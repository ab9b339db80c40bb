//! MPI's constants, handles and communicators, our private channel, and the table of operations.
//! Our own traffic uses `PMPI_*` only.

pub mod abort;
#[cfg(feature = "mpi")]
pub mod barrier;
#[cfg(feature = "mpi")]
pub mod channel;
pub mod comm_handle;
#[cfg(feature = "mpi")]
pub mod communicator;
#[cfg(feature = "mpi")]
pub mod constants;
pub mod error;
#[cfg(intercepts)]
pub mod fatal_errors;
#[cfg(feature = "mpi")]
pub mod handles;
#[cfg(all(open_mpi, has_sessions))]
pub mod ignored_statuses;
#[cfg(feature = "mpi")]
pub mod library;
#[cfg(feature = "mpi")]
pub mod names;
#[cfg(feature = "mpi")]
pub mod operations;
#[cfg(feature = "mpi")]
pub mod private;
#[cfg(feature = "mpi")]
pub mod sessions;
