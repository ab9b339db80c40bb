use std::{collections::BTreeMap, process::Command};

use base64::{Engine, engine::general_purpose::STANDARD};
use hdrhistogram::{
    Histogram,
    serialization::{
        Deserializer,
        interval_log::{IntervalLogIterator, LogEntry},
    },
};
use mpiscope_core::profile::Profile;
use serde_json::{Value, json};

use crate::{
    profiles::{self, AWKWARD_NAMES, MS},
    support::{Sandbox, assert_has, succeeded, tool},
};

#[test]
fn hatchet_reads_the_caliper_export() {
    let needed = "a Python with Hatchet (pip install llnl-hatchet)";
    let Some(python) =
        tool("MPISCOPE_TEST_PYTHON", &["python3"], &["-c", "import hatchet"], needed)
    else {
        return;
    };
    let read = |profile: &Profile| -> Vec<Value> {
        let sandbox = Sandbox::with(profile);
        sandbox.stdout("export . -o run.json");
        let mut command = Command::new(&python);
        command.args(["-c", include_str!("read_with_hatchet.py")]).arg(sandbox.path("run.json"));
        serde_json::from_str(&succeeded(command.output().unwrap())).unwrap()
    };

    let rows = read(&profiles::solver());
    assert_eq!(rows.len(), 4 * 4);
    for expected in [
        json!({"path": ["solve"], "rank": 0, "self_ms": 50, "total_ms": 950, "calls": 1}),
        json!({"path": ["solve", "assemble"], "rank": 2, "self_ms": 800, "total_ms": 800, "calls": 100}),
        json!({"path": ["solve", "MPI_Allreduce"], "rank": 3, "self_ms": 450, "total_ms": 450, "calls": 100}),
    ] {
        assert!(rows.contains(&expected), "{expected} is not in {rows:?}");
    }

    let rows = read(&profiles::solver_with_code("relax"));
    for expected in [
        json!({"path": ["solve", "assemble"], "rank": 2, "self_ms": 200, "total_ms": 800, "calls": 100}),
        json!({"path": ["solve", "assemble", "relax"], "rank": 2, "self_ms": 0, "total_ms": 600, "calls": 0}),
        json!({"path": ["solve", "assemble", "relax", "relax (relax.rs:50)"], "rank": 2, "self_ms": 600, "total_ms": 600, "calls": 75}),
        json!({"path": ["solve", "MPI_Send", "relax (relax.rs:9) < solver+0x1234"], "rank": 0, "self_ms": 20, "total_ms": 20, "calls": 40}),
        json!({"path": ["(outside regions)"], "rank": 1, "self_ms": 40, "total_ms": 50, "calls": 0}),
    ] {
        assert!(rows.contains(&expected), "{expected} is not in {rows:?}");
    }

    let rows = read(&profiles::awkward());
    for name in AWKWARD_NAMES.iter().filter(|name| !name.is_empty()) {
        assert!(rows.iter().any(|row| row["path"] == json!([name])), "{name}");
    }
}

#[test]
fn caliper_parents_come_before_children_and_roots_have_none() {
    let export = Sandbox::with(&profiles::large(2, 30)).stdout("export . -f caliper");
    let export: Value = serde_json::from_str(&export).unwrap();
    let nodes = export["nodes"].as_array().unwrap();
    assert_eq!(nodes.iter().filter(|node| node.get("parent").is_none()).count(), 3);
    for (at, node) in (0..).zip(nodes) {
        assert!(node.get("parent").is_none_or(|parent| parent.as_u64().unwrap() < at));
    }
}

fn read_interval_log(profile: &Profile) -> BTreeMap<String, Histogram<u64>> {
    let log = Sandbox::with(profile).stdout("export . -f hlog");
    let intervals = IntervalLogIterator::new(log.as_bytes()).filter_map(|entry| {
        let LogEntry::Interval(interval) = entry.unwrap() else { return None };
        let bytes = STANDARD.decode(interval.encoded_histogram()).unwrap();
        let histogram = Deserializer::new().deserialize(&mut &bytes[..]).unwrap();
        Some((interval.tag().unwrap().as_str().into(), histogram))
    });
    intervals.collect()
}

#[test]
fn hdrhistogram_reads_the_interval_log() {
    let assemble = &read_interval_log(&profiles::solver())["solve/assemble"];
    assert_eq!(
        (assemble.len(), assemble.count_at(4 * MS), assemble.count_at(8 * MS)),
        (400, 300, 100)
    );

    let awkward = read_interval_log(&profiles::awkward());
    assert_eq!(awkward.len(), AWKWARD_NAMES.len());
    assert_eq!(awkward["%C3%A9%2C%20%E6%BC%A2%E5%AD%97%2F100%25"].len(), 10);
}

#[test]
fn folded_stacks_hold_self_times_with_workers_apart() {
    let profile = profiles::job(2, |rank| {
        let mut builder = profiles::builder(rank, 2, 100);
        builder.path("solve").add_calls(1, 90);
        builder.path("solve/kernel").add_calls(1, 60).sums.total_ns += 500;
        builder.finish()
    });
    assert_eq!(
        Sandbox::with(&profile).stdout("export . -f folded"),
        "(outside regions) 20\nsolve 60\nsolve;kernel 120\n(worker threads);solve;kernel 1000\n"
    );
}

#[test]
fn each_awkward_name_stays_one_frame() {
    let sandbox = Sandbox::with(&profiles::awkward());
    let folded = sandbox.stdout("export . -f folded");
    assert_eq!(folded.lines().count(), AWKWARD_NAMES.len() + 1);
    assert!(!folded.contains(';'));
    let graph = sandbox.stdout("export . -f svg");
    assert_eq!(graph.matches("(20,000,000 ns, 5.00%)</title>").count(), AWKWARD_NAMES.len());
    assert_has(&graph, "<title>step%203 (");
}

#[test]
fn so_does_each_awkward_symbol() {
    for name in AWKWARD_NAMES {
        let sandbox = Sandbox::with(&profiles::solver_with_code(name));
        let folded = sandbox.stdout("export . -f folded");
        assert_eq!((folded.lines().count(), folded.matches(';').count()), (8, 11), "{folded}");
        assert!(!sandbox.stdout("report . --all").contains('\u{1b}'));
    }
}

#[test]
fn an_export_needs_a_format() {
    assert_has(&Sandbox::with(&profiles::solver()).error("export ."), "--format caliper, folded");
}
