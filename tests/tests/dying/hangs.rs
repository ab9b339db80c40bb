//! Jobs that hang, and what `mpiscope stuck` says of them.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
};

use mpiscope_tests::{Running, succeed};

use crate::support::*;

/// On one line, however it was wrapped.
fn stuck(folder: &Path) -> String {
    let text = succeed(&mut command(folder, "stuck mpiscope-out --after 300ms"));
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn diagnosis_with(running: &Running, ranks: usize, verdict: &str) -> String {
    ready(running, ranks);
    wait_for_files(running, ranks);
    eventually(verdict, || Some(stuck(running.folder())).filter(|text| text.contains(verdict)))
}

#[test]
fn two_ranks_that_receive_from_each_other_are_a_cycle() {
    const CYCLE: &str = "Stuck: a deadlock, with the cycle of waits 0 -> 1 -> 0.";
    let running = checkpointed(job("deadlock", 2)).start();
    let text = diagnosis_with(&running, 2, CYCLE);
    // The communicator numbers its ranks backwards, and these are world ranks.
    assert_has(&text, "rank 0 in MPI_Recv from 1, tag 9 on communicator ");
    assert_has(&text, "rank 1 in MPI_Recv from 0, tag 9 on communicator ");
    assert_has(&text, ", in solve/halo");

    let outcome = running.terminate();
    assert_has(&stuck(outcome.folder()), CYCLE);
}

#[test]
fn sigterm_alone_is_enough_to_explain_a_deadlock() {
    let running = job("deadlock", 2).env("MPISCOPE_CHECKPOINT", "1h").start();
    ready(&running, 2);
    std::thread::sleep(std::time::Duration::from_secs(2));
    let outcome = running.terminate();
    let text = succeed(&mut command(outcome.folder(), "stuck mpiscope-out --after 1ms"));
    assert_has(&text, "0 -> 1 -> 0");
    assert_has(&text, "SIGTERM reached ranks 0-1.");
}

#[test]
fn a_rank_that_skips_a_collective_is_named() {
    let running = checkpointed(job("skip", 3)).start();
    let text = diagnosis_with(&running, 3, "deadlock");
    assert_has(&text, "waits in MPI_Allreduce no. 8 for rank 2, which has not entered it");
    assert_has(&text, "rank 2 in MPI_Finalize for ");
    eventually("the others in one group", || {
        stuck(running.folder()).contains("2 ranks in MPI_Allreduce no. 8 for ").then_some(())
    });
}

#[test]
fn watching_follows_a_job_that_progresses_to_its_end() {
    let running = checkpointed(job("busy", 2)).start();
    let mut watch = command(running.folder(), "stuck mpiscope-out --watch");
    let mut watch = watch.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    let is_progressing = lines.by_ref().take(500).any(|line| line.starts_with("Progressing: "));
    let _outcome = release(running);
    let rest: Vec<_> = lines.take(500).collect();
    assert!(is_progressing && rest.iter().any(|line| line.starts_with("Finished: ")), "{rest:?}");
    assert!(watch.wait().unwrap().success());
}

#[test]
fn an_early_error_is_explained_by_the_rank_that_waits_in_finalize() {
    let running = job("error", 2)
        .env("MPISCOPE_FINALIZE_WAIT", "100ms")
        .env("MPISCOPE_CHECKPOINT", "never")
        .start();
    eventually("the notice", || {
        running.stderr().contains("mpiscope: rank 1 has waited").then_some(())
    });
    let saved = Saved::of(running.folder());
    saved.assert_incomplete(&[0], "rank 1: waiting in MPI_Finalize");
    assert_eq!(saved.figure("step", "calls"), STEPS);
    assert_has(&stuck(running.folder()), "There is no readable file of rank 0.");
}

#[test]
fn a_long_wait_in_finalize_is_mentioned_once_and_does_no_harm() {
    let running = job("late", 3)
        .env("MPISCOPE_FINALIZE_WAIT", "50ms")
        .env("MPISCOPE_CHECKPOINT", "never")
        .start();
    wait_for_files(&running, 2);
    let outcome = release(running);
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    assert_has(&outcome.stderr, "in MPI_Finalize for ranks that have not arrived");
    assert_only_final_profile(&outcome);
}

#[test]
fn with_a_trace_the_ranks_of_a_killed_job_show_their_last_calls() {
    let running = checkpointed(job("deadlock", 2)).env("MPISCOPE_TRACE", "on").start();
    diagnosis_with(&running, 2, "a deadlock");
    let outcome = running.terminate();
    let text = stuck(outcome.folder());
    assert_eq!(text.matches("halo/MPI_Recv -").count(), 2, "{text}");
    assert_eq!(text.matches("not ended").count(), 2, "{text}");
    assert_has(&text, &format!("step/MPI_Allreduce collective no. {STEPS}"));
    assert_eq!(outcome.ask("report")["trace"]["ranks"], 2);
}
