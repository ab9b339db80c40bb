//! The serial build, the `off` feature and a build without interception, as users' crates see them.

use std::sync::Mutex;

use mpiscope_tests::{Job, Outcome, number, outside_cargo, outside_target, succeed};

#[test]
fn the_serial_build_needs_no_mpi_and_no_c_compiler() {
    let packages = succeed(outside_cargo("serial").args([
        "tree",
        "--edges",
        "normal,build",
        "--prefix",
        "none",
    ]));
    for needs_c in ["mpi ", "mpi-sys ", "bindgen ", "cc "] {
        assert!(!packages.lines().any(|line| line.starts_with(needs_c)), "{packages}");
    }
    assert!(succeed(outside_cargo("serial").arg("test")).contains("2 passed"));
}

#[test]
fn the_default_features_leave_type_inference_alone() {
    succeed(outside_cargo("aborting").args(["build", "--quiet", "--bin", "inference"]));
}

#[test]
fn annotated_items_keep_their_doctests() {
    let listed = succeed(outside_cargo("serial").args(["test", "--doc", "--", "--list"]));
    for name in ["on_a_fn", "with_options", "in_a_module", "in_an_impl", "in_a_trait"] {
        assert!(listed.contains(name), "{name}: {listed}");
    }
}

/// Builds the crate that renames mpiscope, and runs it on `ranks` ranks or without a launcher.
fn run_renamed(features: &str, ranks: Option<u64>) -> Outcome {
    static ONE_BINARY: Mutex<()> = Mutex::new(());
    let _alone = ONE_BINARY.lock();
    succeed(outside_cargo("renamed").args(["build", "--features", features]));
    let program = outside_target().join("debug/outside-renamed");
    let job =
        ranks.map_or_else(|| Job::without_launcher(&program), |ranks| Job::new(&program, ranks));
    job.run()
}

#[test]
fn the_crate_may_be_renamed() {
    let outcome = run_renamed("", None);
    assert_eq!(outcome.paths(), ["solve", "solve/step", "solve/step/MPI_Barrier"]);
    assert_eq!(outcome.stdout, "option evaluated\n");
}

#[test]
fn with_the_off_feature_nothing_is_evaluated_or_written() {
    let outcome = run_renamed("off", None);
    assert_eq!((&outcome.stdout[..], &outcome.stderr[..]), ("", ""));
    assert!(
        !outcome.folder().join("report.json").exists()
            && !outcome.folder().join("mpiscope-out").exists()
    );
}

#[test]
fn a_max_level_feature_that_strips_the_spans_is_named() {
    let outcome = run_renamed("stripped", None);
    assert_eq!((outcome.paths().len(), outcome.warnings_with("release_max_level_*").len()), (0, 1));
}

#[test]
fn without_interception_annotations_are_still_reduced() {
    let outcome = run_renamed("unintercepted", Some(3));
    // Each rank takes two barriers, and only one is annotated.
    assert_eq!(
        [
            number(outcome.function("MPI_Barrier"), "calls"),
            number(outcome.path("solve/step"), "ranks")
        ],
        [3, 3]
    );
}
