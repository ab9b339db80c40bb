//! SIGTERM, with checkpoints so rare that only the signal can have caused a save.

use std::os::unix::process::ExitStatusExt;

use mpiscope_tests::{Job, Running};

use crate::support::*;

fn start(job: Job) -> Running {
    job.env("MPISCOPE_CHECKPOINT", "1h").start()
}

#[test]
fn all_ranks_save_when_the_launcher_is_told_to_stop() {
    let running = start(job("busy", 3));
    ready(&running, 3);
    let outcome = running.terminate();
    let saved = Saved::of(outcome.folder());
    saved.assert_incomplete(&[], "ranks 0-2: stopped by SIGTERM");
    assert!(saved.figure("step/MPI_Allreduce", "calls") >= 3 * STEPS);
}

#[test]
fn the_default_action_follows() {
    let running = start(alone("idle serial"));
    send(libc::SIGTERM, ready(&running, 1)[0]);
    let outcome = running.wait();
    assert_eq!(outcome.status.signal(), Some(libc::SIGTERM));
    let saved = Saved::of(outcome.folder());
    saved.assert_incomplete(&[], "rank 0: stopped by SIGTERM");
    assert_eq!(saved.figure("work/step", "calls"), STEPS);
}

#[test]
fn the_programs_handler_follows_and_may_end_the_run_well() {
    for words in ["busy early-handler", "busy late-handler"] {
        let running = start(job(words, 2));
        send(libc::SIGTERM, ready(&running, 2)[0]);
        let outcome = running.wait();
        assert!(outcome.status.success(), "{outcome}");
        assert_only_final_profile(&outcome);
    }
}

#[test]
fn a_handler_that_exits_keeps_its_code() {
    let running = start(alone("busy exiting-handler"));
    send(libc::SIGTERM, ready(&running, 1)[0]);
    let outcome = running.wait();
    assert_eq!(outcome.status.code(), Some(9));
    Saved::of(outcome.folder()).assert_incomplete(&[], "(exit code 9)");
}

#[test]
fn a_handler_that_ends_the_process_at_once_keeps_its_code() {
    let running = start(alone("busy vanishing-handler"));
    send(libc::SIGTERM, ready(&running, 1)[0]);
    assert_eq!(running.wait().status.code(), Some(9));
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let running = start(alone("idle serial ignore-sigterm"));
    send(libc::SIGTERM, ready(&running, 1)[0]);
    assert_only_final_profile(&release(running));
}

#[cfg(target_os = "linux")]
#[test]
fn without_checkpoints_there_is_no_thread_and_no_handler() {
    let running = alone("idle serial").env("MPISCOPE_CHECKPOINT", "never").start();
    let process = ready(&running, 1)[0];
    assert_eq!(entries(format!("/proc/{process}/task").as_ref()).len(), 1);
    send(libc::SIGTERM, process);
    let outcome = running.wait();
    assert_eq!(outcome.status.signal(), Some(libc::SIGTERM));
    assert!(runs(outcome.folder()).is_empty());
}
