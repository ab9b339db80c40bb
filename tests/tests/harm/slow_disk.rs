//! The program never waits long for our disk.

use std::os::unix::process::ExitStatusExt;

use crate::{bare, on_disk, support::*};

#[test]
fn the_programs_handler_does_not_wait_for_a_disk_that_never_answers() {
    let running = on_disk(bare("wait handler reraise", 0), "stuck").start();
    send(libc::SIGTERM, ready(&running, 1)[0]);
    let outcome = running.wait();
    assert_eq!(
        (outcome.status.signal(), &*outcome.file("restart.0")),
        (Some(libc::SIGTERM), "state\n")
    );
}

#[test]
fn a_dying_rank_does_not_wait_for_its_sync() {
    let running = on_disk(bare("wait", 2), "3600").start();
    ready(&running, 2);
    Saved::of(running.terminate().folder()).assert_incomplete(&[], "ranks 0-1: stopped by SIGTERM");
}

#[test]
fn finalize_gives_up_on_a_sync_keeps_what_it_wrote_and_says_so() {
    let jobs =
        ["on", "local"].map(|mode| on_disk(bare("fine", 2), "3600").env("MPISCOPE", mode).start());
    for outcome in jobs.map(|job| job.wait()) {
        assert!(outcome.status.success(), "{outcome}");
        assert_eq!(
            outcome.stderr.matches("but the disk has not confirmed").count(),
            1,
            "{outcome}"
        );
        assert_eq!(Saved::of(outcome.folder()).figure("step", "calls"), 4 * STEPS);
    }
}

#[test]
fn finalize_gives_up_on_a_write_and_still_reports() {
    let outcome = on_disk(bare("fine", 2), "stuck").env("MPISCOPE_CHECKPOINT", "1ms").run();
    assert_has(&outcome.stderr, "it was not taken within 10 s");
    assert_eq!(outcome.traffic("step/MPI_Allreduce")[0], 4 * STEPS);
}
