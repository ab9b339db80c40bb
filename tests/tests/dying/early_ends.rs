//! Panics, aborts and exits, without checkpoints.

use std::os::unix::process::ExitStatusExt;

use mpiscope_tests::{Job, Outcome, number, outside_cargo, outside_target, succeed};

use crate::support::*;

/// Rank 1 of 2 dies, and its file is all there is.
#[track_caller]
fn assert_rescued(job: Job, warning: &str) -> Outcome {
    let outcome =
        job.env("MPISCOPE_CHECKPOINT", "never").env("MPISCOPE_FINALIZE_WAIT", "2s").start().wait();
    assert!(!outcome.status.success(), "{outcome}");
    assert_has(&outcome.stderr, "the run ended early; see what was saved with `mpiscope report");
    let saved = Saved::of(outcome.folder());
    saved.assert_incomplete(&[0], warning);
    assert_eq!(saved.figure("step/MPI_Allreduce", "calls"), STEPS);
    assert_eq!(saved.figure("doomed", "calls"), 1);
    outcome
}

#[test]
fn a_panic_names_its_rank_and_aborts_the_job_with_101() {
    let outcome =
        assert_rescued(job("panic early-hook", 2), "rank 1: panicked (the mesh is tangled, at ");
    assert_eq!(outcome.status.code(), Some(101));
    assert_has(&outcome.stderr, "the program's hook ran");
    assert_has(&outcome.stderr, "mpiscope: rank 1 panicked; aborting the job with code 101");
}

#[test]
fn a_panic_is_rescued_under_a_later_hook_a_late_init_and_local_mode() {
    let outcome = assert_rescued(job("panic late-hook", 2), "rank 1: panicked");
    assert_has(&outcome.stderr, "the program's hook ran");
    assert_rescued(job("panic late-init", 2), "rank 1: panicked");
    let outcome = job("panic", 2).env("MPISCOPE", "local").start().wait();
    assert_has(&outcome.stderr, "rank 1 panicked; aborting the job with code 101");
    assert_has(&Saved::of(outcome.folder()).0["warnings"].to_string(), "rank 1: panicked");
}

#[test]
fn a_panic_that_cannot_unwind_is_rescued() {
    assert_rescued(job("callback-panic", 2), "rank 1: panicked (the callback failed, at ");
    // The thread that saves must not put our handler back while the signal is raised again.
    for _ in 0..6 {
        assert_eq!(alone("callback-panic").start().wait().status.signal(), Some(libc::SIGABRT));
    }
}

#[test]
fn a_panic_is_rescued_in_a_build_that_aborts() {
    succeed(outside_cargo("aborting").args(["build", "--quiet"]));
    let program = outside_target().join("debug/aborting");
    for hook in ["early-hook", "late-hook"] {
        let outcome =
            assert_rescued(Job::new(&program, 2).args(["panic", hook]), "rank 1: panicked");
        assert_has(&outcome.stderr, "the program's hook ran");
    }
    let serial =
        |scenario| Job::without_launcher(&program).args([scenario, "serial"]).start().wait();
    let outcome = serial("panic");
    assert_eq!(outcome.status.signal(), Some(libc::SIGABRT));
    Saved::of(outcome.folder()).assert_incomplete(&[], "rank 0: panicked (the mesh is tangled");
    assert_eq!(serial("overflow").status.signal(), Some(libc::SIGABRT));
}

#[test]
fn a_job_of_one_rank_reports_its_panic() {
    for words in ["panic", "panic serial"] {
        let outcome = alone(words).start().wait();
        assert_eq!(outcome.status.code(), Some(101));
        assert_eq!(outcome.report()["complete"], false);
        assert!(!outcome.stderr.contains("aborting"), "{outcome}");
    }
}

#[test]
fn a_panic_past_a_leaked_universe_is_saved_at_exit() {
    let outcome = alone("fine leak").start().wait();
    assert_eq!(outcome.status.code(), Some(101));
    Saved::of(outcome.folder()).assert_incomplete(&[], "rank 0: panicked (after the leak");
}

#[test]
fn a_caught_panic_changes_nothing() {
    let outcome = job("caught-panic", 2).run();
    assert_only_final_profile(&outcome);
    assert_eq!(number(outcome.path("step"), "calls"), 2 * (STEPS + 1));
    assert!(!outcome.stderr.contains("mpiscope"), "{outcome}");
}

#[test]
fn an_abort_an_assertion_and_an_exit_keep_their_codes() {
    for (scenario, code, warning) in [
        ("abort", 7, "rank 1: aborted the job (error code 7)"),
        ("assert", 101, "rank 1: aborted the job (assertion `world.rank() < 0` failed at "),
        ("exit", 3, "rank 1: exited without MPI_Finalize (exit code 3)"),
    ] {
        let outcome = assert_rescued(job(scenario, 2), warning);
        // MPICH's launcher mixes in the signal with which it ends the other rank.
        let is_telling = scenario != "exit" || mpiscope_tests::is_open_mpi();
        assert!(!is_telling || outcome.status.code() == Some(code), "{outcome}");
    }
}

#[test]
fn a_serial_exit_with_an_error_reports_an_incomplete_run() {
    let outcome = alone("exit serial").start().wait();
    assert_eq!(outcome.status.code(), Some(3));
    assert_eq!(outcome.report()["complete"], false);
    assert_eq!(number(outcome.path("work/step"), "calls"), STEPS);
}

#[test]
fn finalizing_in_an_exit_handler_is_a_proper_end() {
    let outcome = job("fine finalize-at-exit", 2).run();
    assert_only_final_profile(&outcome);
    assert_eq!(outcome.stderr, "");
}

#[test]
fn nothing_is_written_unless_a_profile_is_wanted() {
    for job in [job("abort no-init", 2), job("abort", 2).env("MPISCOPE", "off")] {
        let outcome = checkpointed(job).start().wait();
        assert_eq!(outcome.status.code(), Some(7));
        assert!(!outcome.folder().join("mpiscope-out").exists());
    }
}

#[test]
fn forked_children_save_nothing_and_end_as_they_would() {
    let outcome = job("fork", 2).env("MPISCOPE_CHECKPOINT", "1ms").run();
    assert_only_final_profile(&outcome);
    assert_eq!(outcome.paths(), ["doomed", "step", "step/MPI_Allreduce"]);
}
