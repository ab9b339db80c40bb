//! Past a budget, or out of memory, detail goes and the program finishes.

use mpiscope_tests::{Job, Outcome, number};

use crate::{program, programs::preloaded};

fn growth(words: &str, ranks: u64) -> Job {
    preloaded(program("growth"), ranks).args(words.split(' ')).env("MPISCOPE_CHECKPOINT", "never")
}

#[track_caller]
fn assert_calls(outcome: &Outcome, function: &str, calls: u64) {
    assert!(outcome.stdout.starts_with("done"), "{outcome}");
    assert_eq!(number(outcome.function(function), "calls"), calls);
}

#[test]
fn a_process_that_runs_out_of_memory_finishes_with_right_totals() {
    for (late, warning) in [("EARLY", "ran short of memory"), ("LATE", "too little memory left")] {
        let outcome = growth("steps 10000", 1).env("ROOM_MIB", "32").env(late, "1").run();
        assert_calls(&outcome, "MPI_Allreduce", 10_000);
        assert_eq!(outcome.warnings_with(warning).len(), 1, "{:?}", outcome.rows("warnings"));
    }
}

#[test]
fn so_it_does_however_much_is_left() {
    for (late, room) in [("EARLY", "16"), ("EARLY", "24"), ("LATE", "24"), ("LATE", "64")] {
        let outcome = growth("steps 10000", 1).env("ROOM_MIB", room).env(late, "1").run();
        assert!(outcome.stdout.starts_with("done"), "{outcome}");
    }
}

#[test]
fn a_process_with_no_memory_left_at_all_finishes() {
    for ranks in [1, 2] {
        let outcome = growth("steps 10000", ranks).env("ROOM_MIB", "0").env("LATE", "1").run();
        assert!(outcome.stdout.starts_with("done"), "{outcome}");
        assert!(outcome.stderr.contains("too little memory left"), "{outcome}");
    }
}

#[test]
fn rank_numbers_in_names_are_pointed_out_and_the_merged_paths_are_bounded() {
    let outcome = growth("steps 4", 3).run();
    assert_eq!(outcome.warnings_with("12 regions are named \"block #\"").len(), 1);

    let outcome = growth("steps 7000", 3).run();
    assert_calls(&outcome, "MPI_Sendrecv_replace", 21_000);
    assert_eq!(outcome.warnings_with("more call paths than a merged profile").len(), 1);
    assert!((30_000..=80_000).contains(&outcome.rows("paths").len()));
}

#[test]
fn the_recorder_keeps_to_its_budget() {
    let outcome = growth("threads 400 1000", 1).run();
    assert_eq!(outcome.warnings_with("reached its memory budget").len(), 1);
    let calls: u64 = outcome.rows("paths").iter().map(|row| number(row, "calls")).sum();
    assert_eq!(calls, 400 * 3000);
}

#[test]
fn many_open_requests_keep_their_bytes() {
    assert_eq!(growth("requests 20000", 1).run().traffic("MPI_Irecv"), [20_000, 80_000, 0]);
}
