//! Starts real MPI jobs for tests and benchmarks, each in a folder of its own and under a time limit.
//!
//! `MPICC` picks the MPI, as it does for the build: `mpicc.mpich` means `mpirun.mpich`.
//! `MPISCOPE_TEST_WRAPPER` is a command, such as `valgrind -q`, to put before each rank's program.

mod command;
mod job;
mod outcome;
mod outside;

pub use command::{build_tool, isolated, mpiscope_command};
pub use job::{Job, Running, is_open_mpi, mpi_tool};
pub use outcome::{Outcome, assert_sites_add_up, number};
pub use outside::{outside_cargo, outside_target, succeed};

/// One rank, a power of two, and two counts that leave the reduce's tree uneven.
pub const RANK_COUNTS: [u64; 4] = [1, 2, 3, 5];
