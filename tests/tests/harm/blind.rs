//! Whatever keeps us from seeing is named, with its remedy.

use std::fs;

use mpiscope_tests::{Job, mpi_tool};

use crate::{
    bare, profiled, program,
    programs::{preload_library, preload_list, shared_library},
    support::*,
};

/// Programs of so many ranks, each with or without the library.
fn several_programs(programs: &[(u64, bool)]) -> Job {
    let preload = format!("LD_PRELOAD={}", preload_library().display());
    programs.iter().enumerate().fold(
        Job::without_launcher(mpi_tool("mpirun")),
        |job, (at, program_of)| {
            let (ranks, has_library) = *program_of;
            let job = job.args((at > 0).then_some(":")).args(["-n", &ranks.to_string(), "env"]);
            job.args(has_library.then_some(&preload)).arg(program("endings")).arg("fine")
        },
    )
}

#[test]
fn a_job_in_which_only_some_programs_have_mpiscope_runs() {
    for (programs, missing) in [
        (&[(2, true), (1, false)][..], &[2][..]),
        (&[(1, false), (2, true)], &[0]),
        (&[(1, true), (1, false), (1, true)], &[1]),
    ] {
        let saved = Saved::of(several_programs(programs).run().folder());
        saved.assert_incomplete(missing, "some programs of this job don't carry mpiscope");
        assert_eq!(saved.figure("step/MPI_Allreduce", "calls"), 2 * 2 * STEPS);
    }
    several_programs(&[(1, true), (1, false)]).env("MPISCOPE", "off").run();
}

#[test]
fn programs_that_all_have_mpiscope_give_one_report() {
    let outcome = several_programs(&[(1, true), (2, true)]).run();
    assert_only_final_profile(&outcome);
    assert_eq!(outcome.traffic("step/MPI_Allreduce")[0], 3 * 2 * STEPS);
}

#[test]
fn a_rank_without_mpiscope_that_the_launcher_does_not_show_is_named() {
    // The last rank makes no collective call, which ours could be mistaken for.
    let script = format!(
        "[ ${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}} = 2 ] && exec \"$0\" idle; LD_PRELOAD='{}' exec \"$0\" fine",
        preload_library().display()
    );
    let jobs = ["on", "off"].map(|mode| {
        let job = Job::new("sh", 3).args(["-c", &script]).arg(program("endings"));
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
