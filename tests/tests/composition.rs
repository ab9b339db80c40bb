//! mpiscope's layer among subscribers that are reloaded or scoped.

use mpiscope_tests::{Job, Outcome, number};

fn run(scenario: &str) -> Outcome {
    Job::new(env!("CARGO_BIN_EXE_composition"), 1).arg(scenario).run()
}

#[test]
fn a_span_that_is_open_at_a_reload_ends_once() {
    for (scenario, inside) in [("replaced", 2), ("taken-out", 1)] {
        let outcome = run(scenario);
        let calls = |path: String| (number(outcome.path(&path), "calls"), path);
        let expected = [
            (1, "own"),
            (1, "own/after foreign"),
            (1, "own/foreign"),
            (inside, "own/foreign/work"),
            (1, "work"),
        ];
        assert_eq!(
            outcome.paths().into_iter().map(calls).collect::<Vec<_>>(),
            expected.map(|(calls, path)| (calls, path.to_owned())),
            "{scenario}"
        );
    }
}

#[test]
fn a_scoped_subscriber_is_named_and_no_filter_is_blamed() {
    for scenario in
        ["scoped-over-init", "scoped-over-layer", "scoped-layer", "scoped-layer-after-a-thread"]
    {
        let outcome = run(scenario);
        let found = ["scoped subscriber", "filter"].map(|it| outcome.warnings_with(it).len());
        assert_eq!((found, number(outcome.path("work"), "calls")), ([1, 0], 1), "{scenario}");
    }
    let outcome = run("filter-in-a-scope");
    assert_eq!(["scoped", "filter"].map(|it| outcome.warnings_with(it).len()), [0, 1]);
}

#[test]
fn the_layer_beside_a_logger_gives_both_log_lines_and_a_report() {
    let outcome = run("logs");
    assert!(outcome.stdout.contains("a log line"), "{outcome}");
    assert_eq!(number(outcome.path("work"), "calls"), 1);
}
