//! No hang, abort or lost error that the bare program lacks.

use mpiscope_tests::{Job, is_open_mpi, number};

use crate::{bare, profiled, support::*};

#[test]
fn a_failing_finalize_callback_costs_nothing() {
    for words in ["failing-callback", "failing-callback everywhere"] {
        let [with, without] = [profiled, bare].map(|job| job(words, 2).start().wait());
        assert_eq!(with.status.success(), without.status.success(), "{with}\n{without}");
        assert_eq!(Saved::of(with.folder()).figure("step/MPI_Allreduce", "calls"), 4 * STEPS);
    }
    let [with, without] =
        [profiled, bare].map(|job| job("failing-callback everywhere", 0).start().wait().status);
    assert_eq!(with, without);
}

#[test]
fn a_session_that_stays_open_does_not_cost_the_report() {
    let outcome = profiled("session", 2).start().wait();
    match outcome.status.code() {
        // This MPI has no sessions.
        Some(77) => assert!(is_open_mpi()),
        _ => assert_only_final_profile(&outcome),
    }
}

#[test]
fn calls_after_a_longjmp_out_of_mpi_are_seen() {
    for sync in ["off", "on"] {
        let outcome = profiled("longjmp", 2).env("MPISCOPE_SYNC", sync).run();
        assert_eq!(outcome.traffic("step/MPI_Allreduce")[0], 4 * STEPS);
        assert_eq!(outcome.traffic("MPI_Send"), [1, 0, 0]);
    }
}

#[test]
fn a_thread_with_the_smallest_stack_that_works_bare_works() {
    let works =
        |job: Job, kib: u32| job.env("STACK_KIB", kib.to_string()).start().wait().status.success();
    let least =
        [16, 20, 24, 32, 48, 64].into_iter().find(|&kib| works(bare("small-stack", 0), kib));
    // Without optimisation, every inlined local has a place of its own.
    let allowance = if cfg!(debug_assertions) { 8 } else { 0 };
    assert!(works(profiled("small-stack", 0), least.unwrap() + allowance), "{least:?} KiB");
}

#[test]
fn errors_and_their_handlers_stay_as_they_were() {
    for (words, ranks) in
        [("truncate", 2), ("truncate-once", 2), ("truncate-once return", 2), ("error-handlers", 0)]
    {
        let [with, without] =
            [profiled(words, ranks), bare(words, ranks)].map(|job| job.start().wait());
        let own_lines =
            |text: &str| text.lines().filter(|line| line.starts_with("fa")).collect::<String>();
        assert_eq!(own_lines(&with.stdout), own_lines(&without.stdout));
        assert_eq!(with.status.success(), without.status.success(), "{with}\n{without}");
    }
}

#[test]
fn a_panic_that_is_caught_outside_the_universe_aborts_nothing() {
    let outcome = job("recover", 2).run();
    assert_eq!(outcome.stdout.matches("recovered").count(), 2);
    assert_eq!(outcome.warnings_with("during a panic (bad input").len(), 1);
    assert_eq!(
        job("recover", 2).env("MPISCOPE", "local").run().stdout.matches("recovered").count(),
        2
    );
}

#[test]
fn a_child_that_is_forked_before_mpi_starts_is_looked_after() {
    for _ in 0..3 {
        let outcome = job("fine supervised", 2).env("MPISCOPE_CHECKPOINT", "1ms").run();
        assert_eq!(number(outcome.path("step"), "calls"), 2 * (STEPS + 1));
    }
    let outcome = job("exit supervised", 2).env("MPISCOPE_CHECKPOINT", "1ms").start().wait();
    assert_has(&Saved::of(outcome.folder()).0["warnings"].to_string(), "rank 1: exited without");
}

#[test]
fn a_fork_copies_no_lock_that_a_thread_of_ours_has_taken_in_a_library() {
    let job = Job::without_launcher(env!("CARGO_BIN_EXE_forking"));
    let outcome = job.env("MPISCOPE_CHECKPOINT", "1ms").run();
    assert_eq!(outcome.stdout, "0 children have a lock that nobody will free\n");
    assert_eq!(number(outcome.path("fork"), "calls"), 300);
}

#[test]
fn an_allocator_may_be_annotated() {
    for spans in ["regions", "tracing"] {
        let job = Job::new(env!("CARGO_BIN_EXE_allocator"), 2).arg(spans);
        let outcome = job.env("MPISCOPE_CHECKPOINT", "1ms").run();
        assert_eq!(number(outcome.path("step/MPI_Barrier"), "calls"), 2000);
        assert!(number(outcome.path("step/allocate"), "calls") >= 2000, "{spans}");
    }
}
