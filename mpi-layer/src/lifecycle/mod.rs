//! A run's start and end: `init()`, `MPI_Init`, `MPI_Finalize` and `MPI_Abort`, the choice between
//! a linked and a preloaded copy of mpiscope, and the delivery of the report.

#[cfg(feature = "mpi")]
mod agreement;
#[cfg(intercepts)]
mod callbacks;
mod deliver;
#[cfg(feature = "mpi")]
mod exports;
#[cfg(feature = "mpi")]
mod finish;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod fortran;
#[cfg(all(target_os = "linux", not(feature = "off")))]
mod load;
#[cfg(feature = "mpi")]
pub mod preload;
mod process;
mod request;
#[cfg(feature = "mpi")]
mod roll_call;
#[cfg(feature = "mpi")]
mod start;
#[cfg(feature = "mpi")]
mod unseen;

pub use process::finish_serial;
pub use request::{Request, request_profile};
