//! The failure of an MPI call of ours.

use std::ffi::c_int;

/// An MPI call of ours failed, with this code.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("MPI error {0}")]
pub struct MpiError(pub c_int);

#[cfg(feature = "mpi")]
pub fn check(code: c_int) -> Result<(), MpiError> {
    if code == super::constants::SUCCESS { Ok(()) } else { Err(MpiError(code)) }
}
