//! The time series of real runs, against their totals and the programs' own clocks.

use mpiscope_tests::{Job, Outcome, number};
use serde_json::{Value, json};

fn sum(list: &Value) -> u64 {
    list.as_array().unwrap().iter().map(|entry| entry.as_u64().unwrap()).sum()
}

fn stalling() -> Job {
    Job::new(env!("CARGO_BIN_EXE_node"), 2).args(["--shape", "one-stall", "1"])
}

fn series_of<'a>(outcome: &'a Outcome, path: &[&str]) -> &'a Value {
    outcome.report()["series"]["paths"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["path"] == json!(path))
        .unwrap()
}

#[test]
fn the_slots_add_up_to_the_totals_and_a_long_call_fills_its_own() {
    let outcome = stalling().run();
    let series = &outcome.report()["series"];
    let (slot_ns, wall_ns) = (number(series, "slot_ns"), number(outcome.report(), "wall_ns"));
    for (over_time, rank) in
        series["ranks"].as_array().unwrap().iter().zip(outcome.rows("per_rank"))
    {
        assert_eq!(over_time["mpi_ns"].as_array().unwrap().len() as u64, wall_ns / slot_ns + 1);
        for field in ["compute_ns", "mpi_ns"] {
            assert_eq!(sum(&over_time[field]), number(rank, field), "{field}");
        }
    }
    assert!((64..128).contains(&(wall_ns / slot_ns)), "{wall_ns} in slots of {slot_ns}");

    let (assemble, total) =
        (series_of(&outcome, &["solve", "assemble"]), outcome.path("solve/assemble"));
    assert_eq!(sum(&assemble["calls"]), 240);
    assert_eq!(sum(&assemble["min_ns"]) + sum(&assemble["max_ns"]), number(total, "self_ns"));
    // Under load the two clocks may start well apart, so only the length is held against the program's.
    let [from_ns, to_ns]: [u64; 2] = serde_json::from_str(&outcome.file("longest")).unwrap();
    let filled = (0..128)
        .filter(|&slot| assemble["max_ns"][slot] == slot_ns && assemble["max_rank"][slot] == 1);
    assert!(
        filled.count() as u64 + 2 >= (to_ns - from_ns).min(500_000_000) / slot_ns,
        "{assemble}"
    );
    assert!(
        assemble["max_ns"].as_array().unwrap().iter().all(|ns| ns.as_u64() <= Some(slot_ns)),
        "{assemble}"
    );
}
