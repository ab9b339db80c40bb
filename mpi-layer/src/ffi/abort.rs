//! Ends the whole job from one rank, and says why.

use std::{fmt, iter};

use mpiscope_core::run::with_writer;

#[cfg(feature = "mpi")]
use super::{communicator, constants, library};
use crate::{state::session::ABORT_CAUSE, sys::say};

/// The exit code of a Rust program whose main thread has panicked.
pub const PANIC_CODE: i32 = 101;

#[cfg(feature = "mpi")]
pub fn expect_success(function: &str, code: std::ffi::c_int) {
    if code != constants::SUCCESS {
        abort_job(format_args!("{function} failed with MPI error {code}"));
    }
}

pub fn abort_job(cause: fmt::Arguments) -> ! {
    say(format_args!("rank {}: {cause}{}", world_rank(), open_regions()));
    ABORT_CAUSE.get_or_init(|| cause.to_string());
    #[cfg(feature = "mpi")]
    if library::is_running() && !crate::state::phase::is_forked_child() {
        // SAFETY: MPI is running. This is our own wrapper, which saves the rank's profile.
        unsafe { mpi::ffi::MPI_Abort(constants::comm_world(), PANIC_CODE) };
    }
    std::process::exit(PANIC_CODE)
}

/// Any thread may fail, so MPI is asked only if the profiler hasn't already.
#[cfg(feature = "mpi")]
fn world_rank() -> i32 {
    let mut rank = 0;
    if let Some(world) = communicator::find(constants::comm_world()) {
        rank = world.rank;
    } else if library::is_running() {
        // SAFETY: MPI is running, and the pointer is to a live local.
        unsafe { mpi::ffi::PMPI_Comm_rank(constants::comm_world(), &mut rank) };
    }
    rank
}

#[cfg(not(feature = "mpi"))]
fn world_rank() -> i32 {
    0
}

fn open_regions() -> String {
    let innermost = with_writer(|writer| writer.map(|writer| writer.path()));
    let steps =
        iter::successors(innermost, |path| path.parent).filter(|path| path.parent.is_some());
    let mut names: Vec<_> = steps.map(|path| path.label.name()).collect();
    names.reverse();
    if names.is_empty() { String::new() } else { format!(" (in {})", names.join("/")) }
}
