//! The traces of real runs, against the programs' own clocks.

use std::process::Command;

use mpiscope_tests::{Job, Outcome, number, succeed};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_node");

fn traced(program: &str, ranks: u64) -> Job {
    Job::new(PROGRAM, ranks).args(["--traced", program]).env("MPISCOPE_TRACE", "on")
}

/// A busy machine may hold a rank up between its own timestamp and its call.
#[track_caller]
fn assert_waits_as_the_program_saw(outcome: &Outcome, report: &Value) {
    let [first, second] = ["arrivals.0", "arrivals.1"]
        .map(|file| serde_json::from_str::<Vec<u64>>(&outcome.file(file)).unwrap());
    let true_ns: u64 = first.iter().zip(second).map(|(first, second)| first.abs_diff(second)).sum();
    let waits = report["waits"].as_array().unwrap();
    let in_barriers = waits.iter().filter(|row| row["path"] == json!(["solve", "MPI_Barrier"]));
    let traced_ns: u64 = in_barriers.map(|row| number(row, "ns")).sum();
    assert!(traced_ns.abs_diff(true_ns) < true_ns / 8, "{true_ns}: {waits:?}");
}

#[test]
fn waits_have_their_cause_and_overlapped_work_is_off_the_critical_path() {
    let outcome = traced("overlapped", 2).run();
    let report = outcome.ask("report");
    assert_waits_as_the_program_saw(&outcome, &report);
    assert_eq!(report["idle_method"], "traced", "{}", report["warnings"]);
    for first in [&report["wait_causes"][0], &report["critical_path"][0]] {
        assert_eq!((&first["rank"], &first["path"]), (&json!(0), &json!(["solve", "assemble"])));
    }
    let rows = report["critical_path"].as_array().unwrap();
    let log_ns: u64 =
        rows.iter().filter(|row| row["path"][1] == "log").map(|row| number(row, "ns")).sum();
    assert!(log_ns < number(outcome.path("solve/log"), "total_ns") / 2, "{rows:?}");
}

#[test]
fn a_clock_that_is_offset_and_drifts_is_aligned() {
    let job = Job::new(PROGRAM, 1);
    let library = job.folder().join("drift.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node/drifting_clock.c");
    succeed(Command::new("cc").args(["-shared", "-fPIC", source, "-ldl", "-o"]).arg(&library));
    let (words, preload) =
        (["--traced", "overlapped"], format!("LD_PRELOAD={}", library.display()));
    let job = job.args(words).args([":", "-n", "1", "env", &preload, PROGRAM]).args(words);
    let outcome = job.env("MPISCOPE_TRACE", "on").run();
    assert_waits_as_the_program_saw(&outcome, &outcome.ask("report"));
}

#[test]
fn a_faster_stage_leaves_the_next_slowest_as_the_limit() {
    let prediction = traced("pipeline", 3).run().ask("what-if --scale filter=0.2");
    assert_eq!(prediction["critical_path"][0]["path"], json!(["solve", "write"]), "{prediction}");
    assert!(number(&prediction, "predicted_wall_ns") < number(&prediction, "wall_ns"));
}

#[test]
fn a_full_ring_keeps_the_newest_events_and_says_so() {
    // With one rank, no barrier has to wait for a core.
    let outcome = traced("many-calls", 1).env("MPISCOPE_TRACE", "1MiB").run();
    let (saved, report) = (&outcome.report()["saved_trace"], outcome.ask("report"));
    let (trace, wall_ns) = (&report["trace"], number(&report, "wall_ns"));
    assert!(number(saved, "from_ns") > 0 && number(trace, "from_ns") > 0, "{saved} {trace}");
    assert!(number(trace, "to_ns").abs_diff(wall_ns) < wall_ns / 2, "{trace}");
    // A barrier's three events take nine words.
    let most_events = (1 << 20) / (9 * 8) * 3;
    assert!((most_events * 9 / 10..most_events).contains(&number(trace, "events")), "{trace}");
    assert_eq!(report["idle_method"], "estimated");
}
