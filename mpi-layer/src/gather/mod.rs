//! The one way from the recorder to a reduced profile: a [`snapshot`], this rank's
//! [`rank_profile`] of it, and a [`Team`]'s [`merged_profile`] of those.
//!
//! A serial run, `MPI_Finalize` and a flush take all three steps, and a rank's own file the first two.

#[cfg(feature = "mpi")]
mod calibration;
#[cfg(feature = "symbols")]
mod naming;
mod own;
mod reduce;
mod team;

pub use own::{Part, begin_stretch, bytes_to_report, end_stretch, flush, rank_profile, snapshot};
pub use reduce::{merged_profile, pooled_baseline};
pub use team::{Mergeable, Team};
