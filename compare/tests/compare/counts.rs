use mpiscope_compare::{
    budgets::BudgetRules,
    comparison::{self, CompareOptions, Outcome},
    launches::Design,
};
use mpiscope_core::profile::{Bytes, Profile, Rank, RankBuilder};

use crate::{alarms, as_benchmark, calls, diff, run, try_diff};

fn outcome(base: &[(&str, u64)], new: &[(&str, u64)]) -> Outcome {
    diff(&[calls(base)], &[calls(new)]).outcome
}

#[test]
fn one_more_call_gates_on_one_run_a_side() {
    let side = |count| [calls(&[("solve", 1), ("solve/MPI_Allreduce", count)])];
    assert_eq!(
        alarms(&diff(&side(1_000_000), &side(1_000_001))),
        ["solve/MPI_Allreduce: calls went from 2000000 to 2000002, over all ranks"]
    );
    assert_eq!(diff(&side(100), &side(99)).outcome, Outcome::Inconclusive);
    let lenient = |count| {
        try_diff(&side(100), &side(count), Design::Separate, "[[threshold]]\ncalls = '10%'")
    };
    assert_eq!(
        [110, 111].map(|count| lenient(count).unwrap().outcome),
        [Outcome::Inconclusive, Outcome::Regression]
    );
}

#[test]
fn one_more_byte_gates_beyond_the_precision_of_floats() {
    let side = |bytes| {
        [run(1000, |_, rank| {
            _ = rank.path("MPI_Send").add_transfers(1, 10, Bytes::outgoing(bytes))
        })]
    };
    assert_eq!(diff(&side(1 << 60), &side((1 << 60) + 1)).outcome, Outcome::Regression);
}

#[test]
fn polls_and_the_regions_around_them_never_gate() {
    for poll in ["Test", "Testany", "Testall", "Testsome", "Iprobe", "Improbe", "Waitsome"] {
        let path = format!("poll/MPI_{poll}");
        assert_eq!(
            outcome(&[("poll", 5), (&path, 5)], &[("poll", 90), (&path, 90)]),
            Outcome::Inconclusive
        );
    }
}

#[test]
fn a_renamed_region_is_listed_and_gates_only_with_more_mpi_calls() {
    let base = [("old", 1), ("old/inner", 1), ("old/MPI_Allreduce", 4)];
    let report = diff(&[calls(&base)], &[calls(&[("new", 9), ("new/MPI_Allreduce", 4)])]);
    assert_eq!(report.outcome, Outcome::Inconclusive);
    assert_eq!(
        (&report.comparisons[0].added, &report.comparisons[0].removed),
        (&vec![vec!["new".into()]], &vec![vec!["old".into()]])
    );
    assert_eq!(outcome(&base, &[("new", 1), ("new/MPI_Allreduce", 5)]), Outcome::Regression);
    assert_eq!(outcome(&[("old", 1)], &[("old", 1), ("old/MPI_Barrier", 1)]), Outcome::Regression);
}

#[test]
fn benchmarks_are_compared_per_iteration() {
    let side =
        |iterations, count| [as_benchmark("dot", iterations, calls(&[("MPI_Allreduce", count)]))];
    let unchanged = diff(&side(10, 20), &side(70, 140));
    assert!(unchanged.comparisons[0].changes.iter().all(|change| change.metric.is_time()));
    assert_eq!(
        alarms(&diff(&side(100, 200), &side(10, 30))),
        ["MPI_Allreduce: calls went from 4 to 6 an iteration, over all ranks"]
    );
    // One call in every tenth iteration.
    assert_eq!(diff(&side(25, 2), &side(30, 3)).outcome, Outcome::Inconclusive);
}

#[test]
fn counts_that_vary_between_launches_need_statistics() {
    let side = |counts: [u64; 5]| counts.map(|count| calls(&[("MPI_Recv", count)]));
    let base = side([100, 104, 97, 102, 99]);
    assert_eq!(diff(&base, &side([103, 101, 105, 98, 104])).outcome, Outcome::Fine);
    assert_eq!(diff(&base, &side([203, 201, 205, 198, 204])).outcome, Outcome::Regression);
}

#[test]
fn unlike_runs_are_refused_with_the_reason_unless_forced() {
    let built = |build: &str| run(1000, |_, rank| rank.run.build = Some(build.into()));
    let cut_short = Profile { ended_normally: false, ..built("release") };
    let mut alone = RankBuilder::new(Rank(0), 1, 1000).finish();
    alone.run.build = Some("release".into());
    let cases = [
        (built("debug"), "the builds differ (release in the base, debug on the new side)"),
        (alone, "the rank counts differ (2 in the base, 1 on the new side)"),
        (cut_short, "did not end normally"),
    ];
    for (new, reason) in cases {
        let (base, new) = ([built("release")], [new]);
        let error = try_diff(&base, &new, Design::Separate, "").unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
        let budgets = BudgetRules::default();
        let forced =
            CompareOptions { force: true, ..CompareOptions::new(Design::Separate, &budgets) };
        assert!(
            comparison::compare(&base, &new, forced).unwrap().comparisons[0].notes[0]
                .contains(reason)
        );
    }
}

#[test]
fn benchmarks_are_matched_by_name() {
    let named = |name| as_benchmark(name, 1, calls(&[]));
    let report = diff(&[named("dot"), named("halo")], &[named("halo"), named("step")]);
    assert_eq!(report.comparisons[0].name, "halo");
    assert_eq!([report.only_in_base, report.only_in_new], [["dot (2 ranks)"], ["step (2 ranks)"]]);
    let error = try_diff(&[named("dot")], &[named("halo")], Design::Separate, "").unwrap_err();
    assert!(error.to_string().starts_with("nothing to compare"), "{error}");
}
