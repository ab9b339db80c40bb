//! Polls in tight loops: all are counted, and only some are timed.

use mpiscope_tests::{Job, Outcome, assert_sites_add_up, number};
use serde_json::Value;

fn job() -> Job {
    Job::new(env!("CARGO_BIN_EXE_polls"), 1).env("OMPI_MCA_mpi_yield_when_idle", "0")
}

#[track_caller]
fn assert_exact(outcome: &Outcome) {
    assert_eq!(outcome.traffic("completing/MPI_Iprobe"), [200_000, 0, 0]);
    assert_eq!(outcome.traffic("completing/MPI_Test"), [200_200, 0, 0]);
    assert_eq!(outcome.traffic("completing/MPI_Irecv"), [200, 1600, 0]);
    assert_eq!(outcome.traffic("giving up/MPI_Iprobe"), [9000, 0, 0]);
    assert_eq!(outcome.traffic("pausing/MPI_Iprobe"), [2000, 0, 0]);
    assert_sites_add_up(outcome.report());
    let self_ns: u64 = outcome.rows("paths").iter().map(|row| number(row, "self_ns")).sum();
    let regions = ["completing", "giving up", "places", "twins", "pausing"]
        .map(|path| number(outcome.path(path), "total_ns"));
    let outside =
        outcome.rows("paths").iter().filter(|row| row["path"][1].is_null() && row["kind"] == "mpi");
    assert_eq!(
        self_ns,
        regions.iter().sum::<u64>() + outside.map(|row| number(row, "total_ns")).sum::<u64>()
    );
    assert!(number(outcome.path("giving up"), "self_ns") >= 360_000_000, "sleeps are no polls");
}

#[test]
fn counts_and_bytes_are_exact_and_estimates_are_marked() {
    let outcome = job().run();
    assert_exact(&outcome);
    for row in [outcome.path("completing/MPI_Test"), outcome.function("MPI_Iprobe")] {
        assert_eq!(row["is_estimated"], true, "{row}");
    }
    assert_eq!(outcome.function("MPI_Send")["is_estimated"], false);
    assert_eq!(outcome.ask("report")["functions"], outcome.report()["functions"]);
}

#[test]
fn untimed_polls_count_for_their_own_site_and_communicator() {
    let outcome = job().run();
    let calls_of = |table, text: &str| {
        let is_meant = |row: &&Value| row.to_string().contains(text);
        let rows = outcome.rows(table).iter().filter(is_meant);
        let mut calls = Vec::from_iter(rows.map(|row| number(row, "calls")));
        calls.sort_unstable();
        calls
    };
    assert_eq!(calls_of("sites", r#"["places","MPI_Iprobe"]"#), [30, 10_000, 30_000]);
    // The second first calls when the first has long been trusted, and loses 50 polls in each step until a trial.
    let twins = calls_of("sites", r#"["twins","MPI_Iprobe"]"#);
    assert!((9_000..=10_000).contains(&twins[0]), "{twins:?}");
    assert_eq!(twins[1..], [119_950 - twins[0]]);
    assert_eq!(calls_of("communicators", "/dup1"), [60]);
    assert_eq!(outcome.path("places/MPI_Iprobe")["is_estimated"], true);
}

#[test]
fn a_trace_leaves_polls_untimed_and_still_matches_their_messages() {
    let outcome = job().env("MPISCOPE_TRACE", "on").env("MPISCOPE_SAMPLE", "on").run();
    assert_exact(&outcome);
    assert_eq!(outcome.path("completing/MPI_Test")["is_estimated"], true);
    let traced = outcome.ask("report");
    assert!(number(&traced["trace"], "events") > 800, "{traced:#}");
    assert!(!traced["warnings"].to_string().contains("unmatched"), "{}", traced["warnings"]);
}

#[test]
fn every_poll_is_timed_on_request() {
    let outcome = job().env("MPISCOPE_POLLS", "all").run();
    assert_exact(&outcome);
    assert!(outcome.rows("paths").iter().all(|row| row["is_estimated"] == false));
}

#[test]
fn a_poll_that_is_left_out_still_completes_its_request() {
    let outcome = job().env("MPISCOPE_FUNCTIONS", "-MPI_Test,-MPI_Iprobe").run();
    assert_eq!(outcome.traffic("completing/MPI_Irecv"), [200, 1600, 0]);
    assert!(!outcome.paths().iter().any(|path| path.ends_with("Test") || path.ends_with("Iprobe")));
}
