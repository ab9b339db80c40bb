use mpiscope_compare::{
    comparison::{Comparison, Outcome, Verdict},
    launches::{Design, MachineSpeed},
};
use mpiscope_core::profile::Profile;

use crate::{as_benchmark, run, text, try_diff};

const USUAL: MachineSpeed = MachineSpeed { kernel_ns: 10_000.0, barrier_ns: 400.0 };

/// Five launches of ten iterations, each with one allreduce of 1 µs.
fn launches(work_ns: u64, change: impl Fn(&mut Profile)) -> Vec<Profile> {
    let mut launch = as_benchmark(
        "step",
        10,
        run(10 * (work_ns + 1000), |_, rank| {
            rank.run.event_cost_ns = 20;
            rank.path("work").add_calls(10, work_ns);
            rank.path("MPI_Allreduce").add_calls(10, 1000);
        }),
    );
    change(&mut launch);
    vec![launch; 5]
}

fn on(speed: MachineSpeed, work_ns: u64) -> Vec<Profile> {
    launches(work_ns, |launch| speed.write(launch))
}

fn compared(base: &[Profile], new: &[Profile], design: Design) -> Comparison {
    try_diff(base, new, design, "").unwrap().comparisons.remove(0)
}

#[test]
fn a_slower_machine_makes_a_slowdown_inconclusive_and_is_named() {
    let starved = |launch: &mut Profile| launch.bins[1].starved_percent = 40;
    let cases = [
        (
            on(USUAL, 99_000),
            on(MachineSpeed { kernel_ns: 12_000.0, ..USUAL }, 129_000),
            "the reference kernel went from 10.0 to 12.0 µs",
        ),
        (
            launches(99_000, |_| ()),
            launches(999_000, starved),
            "a rank waited for a core for 40% of the time, and 0.0% in the base",
        ),
        (
            launches(99_000, |_| ()),
            launches(129_000, |launch| launch.run.event_cost_ns = 25),
            "recording a call went from 20 to 25 ns",
        ),
        (
            on(USUAL, 1000),
            on(MachineSpeed { barrier_ns: 900.0, ..USUAL }, 2000),
            "a barrier went from 400 to 900 ns",
        ),
    ];
    for (base, new, evidence) in cases {
        let found = compared(&base, &new, Design::Separate);
        assert_eq!(
            (found.outcome, found.machine_change.as_deref()),
            (Outcome::Inconclusive, Some(evidence))
        );
        assert!(found.summary.ends_with(evidence) && found.regressions.is_empty(), "{found:?}");
        assert_eq!(found.suspect.unwrap(), ["work"]);
        assert_eq!(compared(&base, &new, Design::Alternated).outcome, Outcome::Regression);
        let backwards = compared(&new, &base, Design::Separate);
        assert!(backwards.changes.iter().all(|change| change.verdict != Verdict::Better));
    }
}

#[test]
fn a_change_of_the_machine_that_cannot_explain_a_slowdown_does_not_excuse_it() {
    for (speed, work_ns) in [
        (USUAL, 129_000),
        (MachineSpeed { kernel_ns: 8000.0, ..USUAL }, 129_000),
        (MachineSpeed { kernel_ns: 10_500.0, ..USUAL }, 299_000),
        (MachineSpeed { barrier_ns: 900.0, ..USUAL }, 129_000),
    ] {
        let found = compared(&on(USUAL, 99_000), &on(speed, work_ns), Design::Separate);
        assert_eq!(found.outcome, Outcome::Regression, "{speed:?}");
    }
}

#[test]
fn counts_and_budgets_gate_on_any_machine() {
    let base = launches(99_000, |_| ());
    let crowded = launches(999_000, |launch| launch.bins[0].starved_percent = 40);
    let over = try_diff(&base, &crowded, Design::Separate, "[[budget]]\nmax_time = '0.5ms'");
    assert_eq!(over.unwrap().outcome, Outcome::Regression);
    let mut chatty = crowded;
    for node in chatty.iter_mut().flat_map(|launch| &mut launch.nodes) {
        node.sums.calls *= if node.label.is_mpi() { 2 } else { 1 };
    }
    let report = try_diff(&base, &chatty, Design::Separate, "").unwrap();
    assert!(text(&report).contains("Failed: 1 regression."), "{}", text(&report));
}
