use mpiscope_compare::{
    comparison::{ComparisonReport, Outcome},
    launches::{Design, InstructionCounts, InstructionTally, PathInstructions},
};
use mpiscope_core::profile::Profile;

use crate::{alarms, as_benchmark, run, text, try_diff};

/// A region's own instructions in one iteration, on each of two ranks.
fn own(path: &str, counts: [u64; 2]) -> PathInstructions {
    PathInstructions {
        path: path.split_terminator('/').map(String::from).collect(),
        polls: false,
        ranks: counts.map(|all| InstructionTally { all, ..InstructionTally::default() }).into(),
        functions: [(format!("app::{path}"), counts.iter().sum())].into(),
        user_functions: Default::default(),
    }
}

/// Beside these paths, `solve` runs a million instructions on rank 0, and two on rank 1.
fn counted(wall_ns: u64, more: &[PathInstructions]) -> Profile {
    let paths = [&[own("", [0, 0]), own("solve", [1_000_000, 2_000_000])], more].concat();
    let mut profile = as_benchmark(
        "step",
        1,
        run(wall_ns, |_, rank| {
            for own in &paths[1..] {
                rank.path(&own.path.join("/")).add_calls(1, wall_ns / 10);
            }
        }),
    );
    InstructionCounts { threads: 1, paths, ..Default::default() }.write(&mut profile);
    profile
}

/// The new side takes a hundred times as long, which must not matter.
fn compared(base: &[PathInstructions], new: &[PathInstructions], rules: &str) -> ComparisonReport {
    try_diff(&[counted(1000, base)], &[counted(100_000, new)], Design::Separate, rules).unwrap()
}

fn outcome(base: [u64; 2], new: [u64; 2], rules: &str) -> Outcome {
    compared(&[own("solve/dot", base)], &[own("solve/dot", new)], rules).outcome
}

#[test]
fn one_launch_decides_at_one_percent() {
    let base = [100_000, 200_000];
    assert_eq!(outcome(base, [100_900, 201_900], ""), Outcome::Fine);
    assert_eq!(outcome(base, [100_000, 202_100], ""), Outcome::Regression);
    assert_eq!(outcome(base, [101_100, 200_000], ""), Outcome::Regression);
    assert_eq!(outcome(base, [50_000, 100_000], ""), Outcome::Fine);
    for lenient in ["instructions = '5%'", "instructions = 'off'"] {
        assert_eq!(
            outcome(base, [104_000, 208_000], &format!("[[threshold]]\n{lenient}")),
            Outcome::Fine
        );
    }
}

#[test]
fn a_regression_is_told_once_with_its_region_rank_and_function() {
    let report =
        compared(&[own("solve/dot", [9000, 500_000])], &[own("solve/dot", [9000, 550_000])], "");
    assert_eq!(
        alarms(&report),
        [
            "step runs 2.0% more instructions on its busiest rank: those of solve/dot went from 500000 \
          to 550000 on rank 1, most of all in app::solve/dot (+50000 over all ranks)"
        ]
    );
}

#[test]
fn work_that_only_moves_is_no_regression() {
    assert_eq!(outcome([100_000, 300_000], [200_000, 200_000], ""), Outcome::Fine);
    let regions = |dot, norm| [own("solve/dot", [dot; 2]), own("solve/norm", [norm; 2])];
    assert_eq!(compared(&regions(9000, 9000), &regions(12_000, 6000), "").outcome, Outcome::Fine);
}

#[test]
fn a_tiny_region_gates_only_if_a_threshold_names_it() {
    assert_eq!(outcome([1000; 2], [1100; 2], ""), Outcome::Fine);
    let named = "[[threshold]]\npath = '**/dot'\ninstructions = '5%'";
    assert_eq!(outcome([1000; 2], [1100; 2], named), Outcome::Regression);
}

#[test]
fn what_chance_may_have_added_is_inconclusive() {
    let of = |all, unsteady, scatter| {
        [PathInstructions {
            ranks: vec![InstructionTally { all, unsteady, scatter }; 2],
            ..own("pack", [0; 2])
        }]
    };
    for (new, expected) in [
        (of(600_000, 400_000, 0), Outcome::Inconclusive),
        (of(600_000, 300_000, 150_000), Outcome::Inconclusive),
        (of(600_000, 300_000, 0), Outcome::Regression),
        (of(900_000, 700_000, 0), Outcome::Regression),
    ] {
        let report = compared(&of(500_000, 300_000, 0), &new, "");
        assert_eq!(report.outcome, expected, "{new:?}");
        assert_eq!(text(&report).contains("likeliest in pack"), expected == Outcome::Inconclusive);
    }
}

#[test]
fn a_loop_that_polls_on_either_side_is_left_out_and_named() {
    let polling = PathInstructions { polls: true, ..own("wait", [900_000; 2]) };
    let report = compared(&[own("wait", [100; 2])], &[polling], "");
    assert_eq!(report.outcome, Outcome::Fine);
    assert!(text(&report).contains("Not counted, as part of a loop that polls: wait."));

    let mut blind = counted(1000, &[]);
    let paths = vec![PathInstructions { polls: true, ..own("", [100; 2]) }];
    InstructionCounts { threads: 1, paths, ..Default::default() }.write(&mut blind);
    let report = try_diff(&[blind.clone()], &[blind], Design::Separate, "").unwrap();
    assert_eq!(report.outcome, Outcome::Inconclusive);
}

#[test]
fn budgets_limit_what_a_launch_has_measured_and_name_the_rest() {
    let rules = "[[budget]]\nmax_instructions = 2e6\nmax_time = '1ns'\n\
                 [[budget]]\npath = '**/dot'\nmax_instructions = 700";
    let dot = [own("solve/dot", [500, 400]), own("solve/dot/sum", [100, 300])];
    let report = compared(&dot, &dot, rules);
    let found: Vec<_> =
        report.budgets.iter().map(|budget| (budget.found, budget.exceeded)).collect();
    assert_eq!(found, [(2_000_700.0, true), (700.0, false)]);
    assert!(text(&report).contains("don't measure it: max_time"));
}

#[test]
fn counts_are_never_compared_with_times_nor_when_damaged() {
    let (timed, mut damaged) = (as_benchmark("step", 1, run(1000, |_, _| ())), counted(1000, &[]));
    damaged.notes.set_key(Default::default(), "mpiscope.bench.instructions", "{");
    for (base, expected) in [(timed, "has step (2 ranks, instructions)"), (damaged, "are damaged")]
    {
        let error = try_diff(&[base], &[counted(1000, &[])], Design::Separate, "").unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

/// One launch for each count of the region `sort`, with the seeds 0, 1, 2 and so on.
fn seeded(counts: &[u64]) -> Vec<Profile> {
    let launch = |(seed, &count): (u64, &u64)| {
        let mut profile = counted(1000, &[own("sort", [count; 2])]);
        let counts = InstructionCounts::read(&profile).unwrap();
        InstructionCounts { seed: Some(seed), ..counts }.write(&mut profile);
        profile
    };
    (0..).zip(counts).map(launch).collect()
}

#[test]
fn growth_must_stand_clear_of_the_noise_among_counts_with_equal_seeds() {
    let outcome = |base: &[u64], new: &[u64]| {
        let [base, new] =
            [base, new].map(|side| Vec::from_iter(side.iter().map(|it| it * 100_000)));
        let (base, mut new) = (seeded(&base), seeded(&new));
        new.reverse();
        try_diff(&base, &new, Design::Separate, "").unwrap().outcome
    };
    assert_eq!(outcome(&[100, 110, 90], &[102, 112, 92]), Outcome::Regression);
    assert_eq!(outcome(&[100, 110, 90], &[112, 92, 102]), Outcome::Inconclusive);
    assert_eq!(outcome(&[110, 100, 90], &[110]), Outcome::Fine);
    assert_eq!(outcome(&[100], &[102, 102, 102]), Outcome::Regression);
    assert_eq!(outcome(&[100], &[104, 101, 103]), Outcome::Inconclusive);
}
