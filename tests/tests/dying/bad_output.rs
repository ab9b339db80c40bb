//! Output that can't be written costs one warning at most, and never the job.

use std::fs;

use mpiscope_tests::{Job, Outcome};

use crate::support::*;

#[track_caller]
fn assert_one_warning(job: Job) -> Outcome {
    let outcome = job.env("MPISCOPE_REPORT", "stderr").run();
    let complaints = ["can't", "could not"].map(|words| outcome.stderr.matches(words).count());
    assert_eq!(complaints.iter().sum::<usize>(), 1, "{outcome}");
    outcome
}

#[test]
fn a_folder_that_cannot_be_made_costs_one_warning() {
    for mode in ["on", "local"] {
        let job = checkpointed(job("brief", 3)).env("MPISCOPE", mode);
        fs::write(job.folder().join("mpiscope-out"), "in the way").unwrap();
        let temporary = job.folder().to_owned();
        assert_one_warning(job.env("TMPDIR", temporary));
    }
}

#[test]
fn a_full_disk_costs_one_warning_and_no_sigxfsz() {
    for interval in ["50ms", "never"] {
        // MPICH 5 would make a file of its own, after a few collectives.
        let job = job("brief no-room", 2).env("MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD", "1000000000");
        let outcome = assert_one_warning(job.env("MPISCOPE_CHECKPOINT", interval));
        assert_has(&outcome.stderr, "MPI_Allreduce");
    }
}

#[test]
fn checkpoints_stay_if_the_final_profile_cannot_be_saved() {
    let running = checkpointed(job("busy", 2)).start();
    ready(&running, 2);
    wait_for_files(&running, 2);
    fs::create_dir(runs(running.folder())[0].with_extension("mpiscope")).unwrap();
    let outcome = release(running);
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    let saved = Saved::of(outcome.folder());
    assert_eq!(saved.0["complete"], true);
    assert_eq!(
        saved.figure("step", "calls"),
        mpiscope_tests::number(outcome.path("step"), "calls")
    );
}

#[test]
fn a_folder_that_vanishes_is_made_again() {
    let running = checkpointed(job("busy", 2)).start();
    ready(&running, 2);
    wait_for_files(&running, 2);
    fs::rename(running.folder().join("mpiscope-out"), running.folder().join("gone")).unwrap();
    wait_for_files(&running, 2);
    let outcome = release(running);
    assert_eq!(outcome.stderr, "");
    assert_only_final_profile(&outcome);
}

#[test]
fn a_closed_or_broken_stderr_loses_only_the_report() {
    for words in ["fine closed-stderr", "fine broken-stderr"] {
        let outcome = job(words, 2).env("MPISCOPE_REPORT", "stderr").run();
        assert_eq!(Saved::of(outcome.folder()).0["complete"], true);
    }
}
