//! The rows of the manual's table of what is saved.

use std::{ffi::c_int, os::unix::process::ExitStatusExt};

use mpiscope_tests::{Job, Outcome, Running, succeed};

use crate::{bare, profiled, support::*};

const STOPS: [(c_int, &str); 7] = [
    (libc::SIGTERM, "SIGTERM"),
    (libc::SIGINT, "SIGINT"),
    (libc::SIGHUP, "SIGHUP"),
    (libc::SIGXCPU, "SIGXCPU"),
    (libc::SIGALRM, "SIGALRM"),
    (libc::SIGUSR1, "SIGUSR1"),
    (libc::SIGUSR2, "SIGUSR2"),
];

/// The signals that the first rank to be ready sees with their default action.
fn defaults(running: &Running) -> Vec<c_int> {
    let stdout = running.stdout();
    stdout.lines().next().unwrap().split(' ').skip(2).map(|word| word.parse().unwrap()).collect()
}

/// The last rank's file is there, whatever the launcher let the other do.
#[track_caller]
fn assert_last_rank_saved(outcome: &Outcome, warning: &str) {
    let saved = Saved::of(outcome.folder());
    assert_has(&saved.0["warnings"].to_string(), warning);
    let ranks = rank_files(outcome.folder()).len() as u64;
    assert!(saved.figure("step", "calls") >= ranks * STEPS && saved.0["complete"] == false);
}

#[test]
fn a_short_job_that_ends_well_writes_one_file() {
    let outcome = profiled("fine", 2).run();
    assert_only_final_profile(&outcome);
    assert_eq!(
        (
            &*outcome.stderr,
            outcome.rows("warnings").iter().filter(|it| !it.to_string().contains("core")).count()
        ),
        ("", 0)
    );
}

#[test]
fn a_signal_to_stop_saves_every_rank() {
    let control = bare("wait", 2).start();
    ready(&control, 2);
    let expected = defaults(&control);
    release(control);
    // Some MPIs keep a signal for themselves, and then it ends nothing.
    let fatal: Vec<_> = STOPS.into_iter().filter(|(signal, _)| expected.contains(signal)).collect();
    assert!(fatal.len() >= 5, "{expected:?}");
    for (signal, name) in fatal {
        let running = profiled("wait", 2).start();
        let processes = ready(&running, 2);
        assert_eq!(defaults(&running), expected);
        processes.into_iter().for_each(|process| send(signal, process));
        let outcome = running.wait();
        assert!(!outcome.status.success(), "{outcome}");
        let saved = Saved::of(outcome.folder());
        assert_eq!(saved.figure("step/MPI_Allreduce", "calls"), 2 * STEPS, "{name}: {outcome}");
        saved.assert_incomplete(&[], &format!("stopped by {name}"));

        let running = profiled("wait", 0).start();
        send(signal, ready(&running, 1)[0]);
        assert_eq!(running.wait().status.signal(), Some(signal));
    }
}

#[test]
fn stopping_the_launcher_saves_every_rank() {
    for (signal, ranks) in [(libc::SIGTERM, 8), (libc::SIGINT, 2)] {
        let running = profiled("wait", ranks).start();
        ready(&running, ranks as usize);
        send(signal, running.launcher_id() as libc::pid_t);
        let all = format!("ranks 0-{}: stopped by SIG", ranks - 1);
        Saved::of(running.wait().folder()).assert_incomplete(&[], &all);
    }
}

#[test]
fn the_programs_own_handler_runs_and_the_save_goes_on_beside_it() {
    let running = profiled("wait handler linger", 2).start();
    ready(&running, 2).into_iter().for_each(|process| send(libc::SIGTERM, process));
    wait_for_files(&running, 2);
    Saved::of(running.folder()).assert_incomplete(&[], "ranks 0-1: stopped by SIGTERM");
    let outcome = release(running);
    assert_eq!(outcome.file("restart.1"), "state\n");
    assert_only_final_profile(&outcome);

    let running = profiled("wait handler reraise", 0).start();
    send(libc::SIGTERM, ready(&running, 1)[0]);
    let outcome = running.wait();
    assert_eq!(
        (outcome.status.signal(), &*outcome.file("restart.0")),
        (Some(libc::SIGTERM), "state\n")
    );
    Saved::of(outcome.folder()).assert_incomplete(&[], "rank 0: stopped by SIGTERM");
}

#[test]
fn a_crash_saves_its_rank_and_keeps_its_signal() {
    for name in ["SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT"] {
        assert_last_rank_saved(
            &profiled(name, 2).start().wait(),
            &format!("rank 1: crashed with {name}"),
        );
        let [with, without] =
            [profiled(name, 0), bare(name, 0)].map(|job| job.start().wait().status);
        assert!(with == without && with.signal().is_some(), "{name}: {with}, not {without}");
    }
}

#[test]
fn an_mpi_error_an_abort_and_an_exit_save_their_rank_and_keep_their_code() {
    for (words, warning) in [
        ("mpi-error", "rank 1: ended by an MPI error ("),
        ("mpi-abort", "rank 1: aborted the job (error code 7)"),
        ("exit", "rank 1: exited without MPI_Finalize (exit code 3)"),
    ] {
        assert_last_rank_saved(&profiled(words, 2).start().wait(), warning);
        let [with, without] = [profiled(words, 0), bare(words, 0)].map(|job| job.start().wait());
        assert!(with.status == without.status && !with.status.success(), "{with}\n{without}");
    }
}

/// It ends early, just as it does bare, and its steps are saved.
#[track_caller]
fn assert_saved_alike(job: impl Fn(fn(&str, u64) -> Job) -> Job, warning: &str) {
    let [with, without] = [profiled, bare].map(|kind| job(kind).start().wait());
    assert!(with.status == without.status && !with.status.success(), "{with}\n{without}");
    assert_last_rank_saved(&with, warning);
}

#[test]
fn every_signal_whose_default_is_fatal_saves() {
    use libc::*;
    for signal in
        [SIGQUIT, SIGTRAP, SIGPIPE, SIGXFSZ, SIGSYS, SIGVTALRM, SIGPROF, SIGIO, SIGRTMIN() + 1]
    {
        assert_saved_alike(|job| job("raise", 0).env("SIGNAL", signal.to_string()), "rank 0: ");
    }
}

#[test]
fn an_end_after_a_handler_of_the_programs_saves() {
    for (words, warning) in [
        ("one-shot SIGSEGV", "crashed with SIGSEGV"),
        ("one-shot SIGHUP", "stopped by SIGHUP"),
        ("handle-abort SIGABRT", "crashed with SIGABRT"),
        ("recover SIGABRT", "crashed with SIGABRT"),
    ] {
        assert_saved_alike(|job| job(words, 0), warning);
    }
}

#[test]
fn an_end_past_the_exit_handlers_saves() {
    for (words, warning) in [
        ("double-free", "crashed with SIGABRT"),
        ("quick-exit", "(exit code 4)"),
        ("_exit", "(exit code 5)"),
        ("exec", "exited without MPI_Finalize"),
    ] {
        assert_saved_alike(|job| job(words, 0), warning);
    }
}

#[test]
fn a_fatal_error_saves_whatever_has_the_handler() {
    // MPICH itself crashes if a file fails to open under a fatal handler.
    let opening = mpiscope_tests::is_open_mpi().then_some("file");
    for words in
        ["window", "window explicit", "file open", "set-fatal mpi-error"].into_iter().chain(opening)
    {
        assert_saved_alike(|job| job(words, 0), "ended by an MPI error");
        // A launcher may kill the rank before it exits.
        assert_last_rank_saved(&profiled(words, 2).start().wait(), "rank 1: ");
    }
}

#[test]
fn a_job_that_lives_on_has_not_ended_early() {
    for words in ["survive", "failed-exec"] {
        let outcome = profiled(words, 2).run();
        assert_only_final_profile(&outcome);
        assert!(!outcome.stderr.contains("ended early"), "{outcome}");
    }
}

#[test]
fn no_other_thread_ends_the_process_while_a_signal_is_held() {
    let [with, without] = [profiled, bare].map(|job| job("busy-thread", 2).start().wait());
    assert_eq!(with.status, without.status, "{with}\n{without}");
    assert_last_rank_saved(&with, "stopped by SIGTERM");
}

#[test]
fn an_mpi_error_keeps_its_code_beside_other_threads_too() {
    let [with, without] = [profiled, bare].map(|job| job("mpi-error multiple", 0).start().wait());
    assert!(with.status == without.status && !with.status.success(), "{with}\n{without}");
}

#[test]
fn a_panic_saves_its_rank() {
    let outcome = job("panic", 2).start().wait();
    assert_eq!(outcome.status.code(), Some(101), "{outcome}");
    assert_last_rank_saved(&outcome, "rank 1: panicked (the mesh is tangled");
}

#[test]
fn a_stack_overflow_keeps_rusts_message_and_signal() {
    let [with, without] =
        ["overflow serial", "overflow serial no-init"].map(|words| alone(words).start().wait());
    let has_message = |outcome: &Outcome| outcome.stderr.contains("has overflowed its stack");
    assert_eq!((with.status, has_message(&with)), (without.status, has_message(&without)));
    // MPICH's UCX sets its own handler before Rust can.
    assert!(has_message(&with) || !mpiscope_tests::is_open_mpi(), "{with}");
}

#[test]
fn a_long_wait_in_finalize_saves_the_ranks_that_wait() {
    let running = profiled("late", 2).env("MPISCOPE_FINALIZE_WAIT", "50ms").start();
    eventually("the notice", || running.stderr().contains("rank 1 has waited").then_some(()));
    assert_has(
        &Saved::of(running.folder()).0["warnings"].to_string(),
        "rank 1: waiting in MPI_Finalize",
    );
    assert_only_final_profile(&release(running));
}

#[test]
fn an_unexpected_hang_is_explained_and_sigkill_leaves_the_checkpoints() {
    let running = profiled("deadlock", 2).start();
    let processes = ready(&running, 2);
    wait_for_files(&running, 2);
    let text = eventually("the cycle", || {
        Some(succeed(&mut command(running.folder(), "stuck mpiscope-out")))
            .filter(|text| text.contains("0 -> 1 -> 0"))
    });
    assert_has(&text, "rank 0 in MPI_Recv from 1, tag 9 on communicator ");
    assert_has(&text, "rank 1 in MPI_Wait with 0, tag 8 on communicator ");
    send(libc::SIGKILL, processes[0]);
    assert_eq!(Saved::of(running.wait().folder()).figure("step", "calls"), 2 * STEPS);
}
