//! Runs the C conformance suite, and holds each profile against what the program says it must be.
//! `c/suite/suite.h` describes the files that the program writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::{LazyLock, OnceLock},
};

use mpiscope_tests::{Job, Outcome, mpi_tool, number};
use serde_json::json;

use crate::{
    exports,
    programs::{self, plain_suite, preloaded},
};

/// Figures by kind (`path`, `sent`, `got`, `block` or `on`) and name.
type Figures = BTreeMap<(String, String), Vec<u64>>;

fn expected(outcome: &Outcome) -> Figures {
    let mut sums = Figures::new();
    for rank in 0..number(outcome.report(), "ranks") {
        for line in outcome.file(&format!("expected.{rank}")).lines() {
            let fields: Vec<&str> = line.split('\t').collect();
            let key = (fields[0].into(), fields[1].into());
            let figures = sums.entry(key).or_insert_with(|| vec![0; fields.len() - 2]);
            for (sum, field) in figures.iter_mut().zip(&fields[2..]) {
                *sum += field.parse::<u64>().expect("a number");
            }
        }
    }
    sums
}

fn measured(outcome: &Outcome) -> Figures {
    let mut figures = Figures::new();
    for row in outcome.rows("paths").iter().filter(|row| row["kind"] == "mpi") {
        let steps: Vec<String> = serde_json::from_value(row["path"].clone()).expect("a path");
        assert!(steps.len() <= 2, "only the outermost call counts: {steps:?}");
        let values = ["calls", "bytes_in", "bytes_out"].map(|field| number(row, field));
        figures.insert(("path".into(), steps.join("/")), values.into());
    }
    for row in outcome.rows("messages") {
        for (kind, fields) in
            [("sent", ["count", "bytes"]), ("got", ["received_count", "received_bytes"])]
        {
            let pair = format!("{} to {}", row["from"], row["to"]);
            figures.insert((kind.into(), pair), fields.map(|field| number(row, field)).into());
        }
    }
    for row in outcome.rows("collective_messages") {
        assert_eq!(row["to_self"], row["from"] == row["to"]);
        figures.insert(
            ("block".into(), format!("{} to {}", row["from"], row["to"])),
            ["count", "bytes"].map(|field| number(row, field)).into(),
        );
    }
    for row in outcome.rows("communicators") {
        let values = ["calls", "bytes_in", "bytes_out"].map(|field| number(row, field));
        assert!(
            figures
                .insert(("on".into(), row["name"].as_str().unwrap().into()), values.into())
                .is_none(),
            "{row}"
        );
    }
    figures
}

/// Each byte of a point-to-point or collective call is on one communicator.
fn assert_communicators_add_up(outcome: &Outcome) {
    for field in ["bytes_in", "bytes_out"] {
        let calls = outcome.rows("functions").iter().filter(|row| {
            ["point-to-point", "collective"].iter().any(|&class| row["class"] == class)
        });
        let of_communicators: u64 =
            outcome.rows("communicators").iter().map(|row| number(row, field)).sum();
        assert_eq!(of_communicators, calls.map(|row| number(row, field)).sum::<u64>(), "{field}");
    }
}

/// Calls that the program says nothing of must have moved nothing.
#[track_caller]
pub fn assert_as_expected(outcome: &Outcome) {
    let (expected, mut measured) = (expected(outcome), measured(outcome));
    assert!(!expected.is_empty());
    // Only the scenarios that are about them state these.
    measured.retain(|(kind, _), _| {
        !["block", "on"].contains(&kind.as_str())
            || expected.keys().any(|(stated, _)| stated == kind)
    });
    assert_communicators_add_up(outcome);
    let keys: BTreeSet<_> = expected.keys().chain(measured.keys()).collect();
    let is_zero = |figures: &[u64]| figures.iter().all(|&figure| figure == 0);
    let wrong = keys.into_iter().filter_map(|key| {
        let (expected, measured) = (expected.get(key), measured.get(key));
        let is_right = match (expected, measured) {
            (Some(expected), None) => is_zero(expected),
            (None, Some(measured)) => is_zero(&measured[usize::from(key.0 == "path")..]),
            _ => expected == measured,
        };
        (!is_right).then(|| format!("{key:?}: expected {expected:?}, measured {measured:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

/// Runs a job with and without the profiler: buffers, statuses and error classes must be the same.
fn conform(program: &Path, ranks: u64, set_up: impl Fn(Job) -> Job) -> Outcome {
    let bare = set_up(Job::new(program, ranks)).run();
    let profiled = set_up(preloaded(program, ranks)).run();
    assert!(!bare.folder().join("report.json").exists());
    for name in (0..ranks).map(|rank| format!("seen.{rank}")) {
        let (without, with) = (bare.file(&name), profiled.file(&name));
        assert_eq!(without.lines().zip(with.lines()).find(|(a, b)| a != b), None);
        assert!(!with.is_empty() && with.len() == without.len());
    }
    assert_as_expected(&profiled);
    mpiscope_tests::assert_sites_add_up(profiled.report());
    profiled
}

/// A part of the suite that several tests look at, and that runs once.
struct Scenario {
    name: &'static str,
    ranks: u64,
    /// With `int` counts, and with large ones if the MPI has those.
    outcomes: OnceLock<Vec<Outcome>>,
}

impl Scenario {
    const fn new(name: &'static str, ranks: u64) -> Self {
        Self { name, ranks, outcomes: OnceLock::new() }
    }

    fn check(&self) -> &[Outcome] {
        static HAS_LARGE_COUNTS: LazyLock<bool> =
            LazyLock::new(|| exports::of_mpi().contains("MPI_Send_c"));
        self.outcomes.get_or_init(|| {
            let large = HAS_LARGE_COUNTS
                .then(|| programs::suite(&mpi_tool("mpicc"), "suite-large", &["-DLARGE"]));
            let programs = [plain_suite()].into_iter().chain(large);
            programs
                .map(|program| conform(&program, self.ranks, |job| job.arg(self.name)))
                .collect()
        })
    }
}

static COLLECTIVES: Scenario = Scenario::new("collectives", 3);
static COMMUNICATORS: Scenario = Scenario::new("by_communicator", 3);
static POINT_TO_POINT: Scenario = Scenario::new("point_to_point", 3);
static COMPLETION: Scenario = Scenario::new("completion", 2);
static ONE_SIDED: Scenario = Scenario::new("one_sided", 2);
static FILES: Scenario = Scenario::new("files", 2);

#[test]
fn collectives_count_their_significant_buffers() {
    COLLECTIVES.check();
}

#[test]
fn communicators_have_the_same_names_on_all_members() {
    for outcome in COMMUNICATORS.check() {
        let rows = outcome.rows("communicators");
        let size = |name: &str| &rows.iter().find(|row| row["name"] == name).unwrap()["size"];
        assert_eq!(
            ["<solver>", "MPI_COMM_WORLD/split1@2", "inter1@1", "MPI_COMM_SELF"].map(size),
            [3, 2, 3, 1]
        );
        let idle = |rows: &[serde_json::Value]| {
            rows.iter().filter_map(|row| row["idle_ns"].as_u64()).sum::<u64>()
        };
        assert_eq!(idle(rows), idle(outcome.rows("functions")));
    }
}

#[test]
fn sends_and_receives_count_what_moved_between_world_ranks() {
    POINT_TO_POINT.check();
}

#[test]
fn a_request_s_bytes_go_to_the_call_that_started_it() {
    COMPLETION.check();
}

#[test]
fn one_sided_calls_count_at_the_origin() {
    ONE_SIDED.check();
}

#[test]
fn file_access_counts_what_was_written_and_read() {
    FILES.check();
}

#[test]
fn the_suite_calls_every_wrapper_that_reads_bytes_or_peers() {
    let scenarios = [&ONE_SIDED, &FILES, &COMPLETION, &POINT_TO_POINT, &COLLECTIVES];
    let mut called = BTreeSet::new();
    let outcomes = scenarios.into_iter().flat_map(Scenario::check);
    for row in outcomes.flat_map(|outcome| outcome.rows("functions")) {
        called.extend(row["name"].as_str());
    }

    const READ_NEITHER: [&str; 11] = [
        "new_communicator(",
        "tagged_communicator(",
        "new_window(",
        "on_file(",
        "partition_ready(",
        "partition_arrived(",
        "name_communicator(",
        "descendant(",
        "get_errhandler(",
        "set_errhandler(",
        "spawn(",
    ];
    let wrapped = exports::of_preload_library();
    let rows = include_str!("../../../core/mpi-functions.txt").lines();
    let reading = rows.filter(|row| !row.starts_with('#') && row.ends_with(')'));
    let missed: Vec<String> = reading
        .filter(|row| !READ_NEITHER.iter().any(|shape| row.contains(shape)))
        .filter_map(|row| {
            let name = format!("MPI_{}", row.split('|').nth(1).expect("a name").trim());
            (wrapped.contains(&name) && !called.contains(name.as_str())).then_some(name)
        })
        .collect();
    assert!(called.len() > 100 && missed.is_empty(), "{missed:?}");
}

#[test]
fn calls_that_fail_have_no_bytes_and_keep_their_errors() {
    conform(&plain_suite(), 2, |job| job.arg("errors"));
}

#[test]
fn threads_that_share_handles_keep_their_own_bytes() {
    conform(&plain_suite(), 1, |job| job.arg("threads"));
}

#[test]
fn completed_requests_leave_nothing_behind() {
    // On a busy machine the run lasts until a checkpoint, whose profile is on the heap too.
    let job = preloaded(plain_suite(), 1).env("MPISCOPE_CHECKPOINT", "never");
    let outcome = job.arg("steady_memory").run();
    print!("{}", outcome.stdout);
    assert_as_expected(&outcome);
}

#[test]
fn pcontrol_pauses_and_each_path_has_its_message_sizes() {
    let outcome = conform(&plain_suite(), 2, |job| job.arg("control"));
    let sizes = [[0, 0, 1], [1, 1, 1], [512, 1023, 3], [1024, 2047, 1]]
        .map(|[min, max, count]| json!({"min_bytes": min, "max_bytes": max, "count": count}));
    for function in ["MPI_Send", "MPI_Irecv"] {
        let path = outcome.path(&format!("sizes on rank 1/{function}"));
        assert_eq!(path["message_sizes"], json!(sizes));
    }
}

#[test]
fn barriers_and_checkpoints_change_no_bytes() {
    for scenario in [&COLLECTIVES, &POINT_TO_POINT] {
        let job = preloaded(plain_suite(), scenario.ranks).arg(scenario.name);
        assert_as_expected(&job.env("MPISCOPE_SYNC", "on").env("MPISCOPE_CHECKPOINT", "1h").run());
    }
}

#[test]
fn a_trace_changes_no_bytes_and_matches_every_message_and_collective() {
    let known = [&COLLECTIVES, &COMMUNICATORS, &POINT_TO_POINT, &COMPLETION];
    for (scenario, ranks) in known.map(|it| (it.name, it.ranks)).into_iter().chain([("5", 4)]) {
        let outcome =
            preloaded(plain_suite(), ranks).arg(scenario).env("MPISCOPE_TRACE", "on").run();
        assert_as_expected(&outcome);
        let report = outcome.ask("report");
        assert_eq!(report["idle_method"], "traced", "{scenario}: {}", report["warnings"]);
        assert_eq!(report["trace"]["corrected_calls"], 0, "{scenario}");
        for fault in ["unmatched", "don't match", "rules out"] {
            assert!(
                !report["warnings"].to_string().contains(fault),
                "{scenario}: {}",
                report["warnings"]
            );
        }
    }
}

#[test]
fn in_random_programs_each_pair_of_ranks_agrees_on_its_traffic() {
    for (seed, ranks) in [(1, 2), (2, 2), (3, 3), (4, 3), (5, 4), (6, 1)] {
        let outcome = conform(&plain_suite(), ranks, |job| job.arg(seed.to_string()));
        let pairs = outcome.rows("messages");
        assert_eq!(pairs.iter().map(|pair| number(pair, "count")).sum::<u64>(), 30 * 12);
        for pair in pairs {
            assert_eq!(pair["count"], pair["received_count"], "seed {seed}: {pair}");
            assert_eq!(pair["bytes"], pair["received_bytes"], "seed {seed}: {pair}");
        }
    }
}

#[test]
#[ignore = "needs 5 GB of memory"]
fn a_message_above_4_gib() {
    assert_as_expected(&preloaded(plain_suite(), 2).arg("huge_message").run());
}
