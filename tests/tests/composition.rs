//! mpiscope among other crates' spans, logs and subscribers.

use mpiscope_tests::{Job, Outcome, number, outside_cargo, outside_target, succeed};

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

fn alone(scenario: &str) -> Job {
    Job::without_launcher(env!("CARGO_BIN_EXE_composition")).arg(scenario)
}

/// The spans that tracing made, and the paths that were recorded.
fn made_and_recorded(outcome: &Outcome) -> [String; 2] {
    let made = outcome.stdout.lines().filter_map(|line| line.strip_prefix("made "));
    let mut recorded = outcome.paths();
    recorded.sort();
    [Vec::from_iter(made).join(", "), recorded.join(", ")]
}

const BY_DEFAULT: &str = "MPI_Recv, at info, work";
const ALL_MADE: &str = "at info, at debug, at trace, operation";

#[test]
fn spans_below_info_are_not_even_made() {
    for scenario in ["levels-init", "levels-layer", "levels-recipe"] {
        let outcome = alone(scenario).run();
        assert_eq!(made_and_recorded(&outcome), ["at info, operation", BY_DEFAULT], "{scenario}");
        assert_eq!(alone(scenario).env("MPISCOPE", "off").run().stdout, "", "{scenario}");
    }
}

#[test]
fn the_setting_chooses_spans_and_leaves_annotations_and_operations_alone() {
    for scenario in ["levels-init", "levels-builder"] {
        let with = |spans| made_and_recorded(&alone(scenario).env("MPISCOPE_SPANS", spans).run());
        assert_eq!(with("off"), ["operation", "MPI_Recv, work"]);
        let [made, recorded] = with("warn, dependency=debug,");
        assert_eq!(made, "at info, at debug, operation");
        assert_eq!(recorded, "MPI_Recv, at debug, at info, work");
    }
    assert_eq!(made_and_recorded(&alone("levels-builder").run())[0], ALL_MADE);
}

#[test]
fn rank_0_can_switch_spans_on_for_a_rank_that_started_without() {
    let script =
        r#"[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] || export MPISCOPE=off; exec "$@""#;
    let program = env!("CARGO_BIN_EXE_composition");
    let outcome = Job::new("sh", 2).args(["-c", script, "sh", program, "levels-init"]).run();
    assert_eq!(number(outcome.path("at info"), "calls"), 2);
}

#[test]
fn other_layers_see_all_spans_and_events_however_they_are_stacked() {
    for stack in ["before-a-logger", "after-a-logger", "joined", "in-a-list", "on-fmt", "reloaded"]
    {
        let outcome = alone(&format!("levels-{stack}")).env("NO_COLOR", "1").run();
        assert_eq!(made_and_recorded(&outcome), [ALL_MADE, BY_DEFAULT], "{stack}");
        assert!(outcome.stdout.contains("DEBUG at trace: composition: inside"), "{outcome}");
    }
    let outcome = alone("levels-recipe").env("RUST_LOG", "trace").run();
    assert_eq!(made_and_recorded(&outcome), [ALL_MADE, BY_DEFAULT]);
}

#[test]
fn a_global_filter_that_drops_other_crates_spans_is_named() {
    let warnings = |scenario, filter| {
        let outcome = alone(scenario).env("RUST_LOG", filter).run();
        outcome.warnings_with("global tracing filter").concat()
    };
    for scenario in ["levels-global-filter", "levels-global-filter-last"] {
        assert!(warnings(scenario, "composition=info").contains("crates that it doesn't name"));
        assert!(warnings(scenario, "info,dependency=warn").contains("spans of `dependency`"));
        assert_eq!(warnings(scenario, "info"), "");
    }
    assert_eq!(warnings("levels-own-filter", "composition=info"), "");
}

#[test]
fn lost_log_lines_are_told_once_with_the_remedy() {
    for mode in ["on", "off"] {
        let outcome = alone("init-and-a-logger").env("MPISCOPE", mode).run();
        let told = outcome.stderr.lines().filter(|line| line.contains("log lines are lost"));
        let [told] = Vec::from_iter(told)[..] else { panic!("{outcome}") };
        assert!(told.contains("mpiscope::layer()") && told.ends_with("diverged line=1"), "{told}");
        assert!(mode == "off" || outcome.warnings_with("made a tracing subscriber").len() == 1);
    }
    assert!(!alone("levels-init").run().stderr.contains("log lines"));
}

#[test]
fn a_log_logger_gets_the_same_lines_with_and_without_init() {
    succeed(outside_cargo("logging").args(["build", "--quiet"]));
    let program = outside_target().join("debug/outside-logging");
    let [bare, profiled] =
        ["bare", "profiled"].map(|it| Job::without_launcher(&program).arg(it).run());
    assert_eq!(bare.stdout.lines().count(), 2, "{bare}");
    assert_eq!((&profiled.stdout, &profiled.stderr[..]), (&bare.stdout, ""));
}

#[test]
fn a_second_init_starts_a_run_of_its_own_or_says_why_not() {
    let outcome = alone("two-runs").env("MPISCOPE_REPORT", "").run();
    for name in ["first", "second"] {
        let report: serde_json::Value =
            serde_json::from_str(&outcome.file(&format!("{name}.json"))).unwrap();
        let [only] = &report["paths"].as_array().unwrap()[..] else { panic!("{report:#}") };
        assert_eq!((&only["path"][0], number(only, "calls")), (&name.into(), 1));
        assert!(number(only, "total_ns") <= number(&report, "rank_time_ns"));
    }
    assert_eq!(std::fs::read_dir(outcome.folder().join("mpiscope-out")).unwrap().count(), 2);

    let outcome = run("init-again");
    assert!(outcome.stderr.contains("starts no profile, as MPI has been finalized"), "{outcome}");
}
