//! The program comes to no harm, and its profile outlives it, with default settings.
//! These depend on the MPI, so they are run on each.

mod blind;
mod differential;
mod endings;
mod habits;
mod hangs;
mod memory;
#[allow(dead_code)]
#[path = "../conformance/programs.rs"]
mod programs;
mod slow_disk;
#[allow(dead_code)]
#[path = "../dying/support.rs"]
mod support;

use std::path::PathBuf;

use mpiscope_tests::{Job, mpi_tool};

fn program(name: &str) -> PathBuf {
    programs::compile(
        &mpi_tool("mpicc"),
        name,
        &[&format!("harm/{name}.c"), "-pthread", "-lm", "-ldl"],
    )
}

/// `c/harm/endings.c` without the profiler. With 0 ranks, no launcher hides its exit status.
fn bare(words: &str, ranks: u64) -> Job {
    let program = program("endings");
    let job = if ranks == 0 { Job::without_launcher(program) } else { Job::new(program, ranks) };
    job.args(words.split(' '))
}

fn profiled(words: &str, ranks: u64) -> Job {
    bare(words, ranks).env("LD_PRELOAD", programs::preload_library())
}

/// Profiled, on a disk that `c/disk.c` makes bad.
fn on_disk(job: Job, disk: &str) -> Job {
    let libraries = [programs::preload_library(), programs::shared_library("disk")];
    job.env("LD_PRELOAD", programs::preload_list(&libraries)).env("DISK", disk)
}
