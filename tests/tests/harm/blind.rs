//! Whatever keeps us from seeing is named, with its remedy.

use std::fs;

use mpiscope_tests::Job;

use crate::{
    bare, profiled, program,
    programs::{preload_library, preload_list, shared_library},
    support::*,
};

#[test]
fn a_program_without_mpiscope_in_the_job_is_named() {
    let preload = format!("LD_PRELOAD={}", preload_library().display());
    let jobs = ["on", "off"].map(|mode| {
        let with = Job::new("env", 2).arg(&preload).arg(program("endings")).arg("fine");
        // It makes no collective call, which ours could be mistaken for.
        let job = with.args([":", "-n", "1"]).arg(program("endings")).arg("idle");
        let temporary = job.folder().to_owned();
        job.env("MPISCOPE", mode).env("TMPDIR", temporary).start()
    });
    for running in jobs {
        eventually("the notice", || running.stderr().contains("set MPISCOPE=local").then_some(()));
        assert_eq!(running.terminate().stderr.matches("MPI_Init has waited 10 s").count(), 1);
    }
}

#[test]
fn a_tool_that_takes_calls_past_us_is_named() {
    let libraries = preload_list(&[shared_library("greedy_tool"), preload_library()]);
    let outcome = bare("fine", 2).env("LD_PRELOAD", libraries).run();
    let [warning] = outcome.warnings_with("calls of MPI_Allreduce are missing")[..] else {
        panic!("{outcome}")
    };
    assert_has(warning, "libgreedy_tool.so takes them past mpiscope; put mpiscope first");
}

#[test]
fn calls_and_starts_that_go_past_us_are_named() {
    assert_eq!(profiled("past-calls", 2).run().warnings_with("no MPI call was seen").len(), 1);
    let outcome = profiled("past-init", 2).run();
    assert_eq!(
        outcome.stderr.matches("MPI was started past mpiscope's MPI_Init").count(),
        1,
        "{outcome}"
    );
}

#[test]
fn a_job_that_never_starts_mpi_is_still_one_job() {
    let outcome = job("brief serial", 3).env("MPISCOPE_REPORT", "stderr").run();
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    let saved = Saved::of(outcome.folder());
    assert_eq!(
        (saved.0["ranks"].as_u64(), saved.figure("work/step", "calls")),
        (Some(3), 3 * STEPS)
    );
    assert_has(&saved.0["warnings"].to_string(), "saw no MPI_Init");
}

#[test]
fn a_file_that_took_the_place_of_standard_error_is_left_alone() {
    let outcome = profiled("reuse-stderr", 2).env("MPISCOPE_REPORT", "stderr").run();
    assert_eq!(fs::read(outcome.folder().join("data")).unwrap(), b"results\n");
    assert_has(&outcome.stderr, "has closed or redirected standard error");
    assert_has(&outcome.stderr, "MPI_Allreduce");
}
