//! An annotation changes nothing: the table in `tests/outside/shapes`, bare against annotated.

use std::{collections::BTreeSet, fs, path::Path};

use mpiscope_tests::{Job, Outcome, number, outside_cargo, outside_target, succeed};
use serde_json::Value;

const PACKAGES: [&str; 2] = ["shapes-2021", "shapes-2024"];

/// Runs `cargo build` or `cargo clippy`, and gives each warning with its place.
fn warnings(tool: &str, package: &str, features: &str) -> BTreeSet<String> {
    let mut cargo = outside_cargo("shapes");
    cargo.args([tool, "--package", package, "--features", features]);
    let output = succeed(cargo.arg("--message-format=json"));
    let lines = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let describe = |message: &Value| {
        let place = message["spans"].as_array()?.iter().find(|span| span["is_primary"] == true)?;
        let [file, line, column] = ["file_name", "line_start", "column_start"].map(|it| &place[it]);
        Some(format!("{file}:{line}:{column} {} {}", message["code"]["code"], message["message"]))
    };
    lines.filter_map(|line| describe(&line["message"])).collect()
}

#[track_caller]
fn assert_same_warnings([bare, annotated]: [BTreeSet<String>; 2], among_them: &str) {
    let (lost, new): (Vec<_>, Vec<_>) =
        (bare.difference(&annotated).collect(), annotated.difference(&bare).collect());
    assert!(lost.is_empty() && new.is_empty(), "lost: {lost:#?}\nnew: {new:#?}");
    assert!(bare.iter().any(|warning| warning.contains(among_them)), "{bare:#?}");
}

/// The fns that the tables define, apart from those that are meant to have no region.
fn timed_fns() -> BTreeSet<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("outside/shapes/src");
    let mut names = BTreeSet::new();
    for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if !file.ends_with("support.rs") {
            let source = fs::read_to_string(file).unwrap();
            let code = source.lines().filter(|line| !line.trim().starts_with("//"));
            let after_fn = code.filter_map(|line| Some(line.split_once("fn ")?.1));
            names.extend(
                after_fn.filter_map(|rest| rest.split(['(', '<', ',']).next()).map(String::from),
            );
        }
    }
    let helpers = ["main", "run", "polled_twice", "into_future"];
    names.retain(|it| {
        !it.starts_with('$') && !it.starts_with("untimed") && !helpers.contains(&&**it)
    });
    names
}

fn assert_each_fn_is_one_call_with_its_drops(outcome: &Outcome) {
    let mut regions = BTreeSet::new();
    for row in outcome.rows("regions") {
        let name = row["name"].as_str().unwrap();
        if name == "chained" {
            assert_eq!(number(row, "calls"), 23);
        } else if !name.starts_with("drop ") && !["traced", "between polls"].contains(&name) {
            assert_eq!(number(row, "calls"), 1, "{name}");
            regions.insert(name.to_owned());
        }
    }
    assert_eq!(regions, timed_fns());
    for path in outcome.paths() {
        assert!(!path.starts_with("drop ") || path == "drop late", "outside its call: {path}");
        assert!(!path.ends_with("/between polls"), "open while it was pending: {path}");
    }
}

#[test]
fn results_drop_order_and_the_compilers_warnings_are_those_of_the_bare_fns() {
    let outputs = PACKAGES.map(|package| {
        let [(bare_warnings, bare), (annotated_warnings, annotated)] =
            ["", "annotated"].map(|features| {
                let warnings = warnings("build", package, features);
                (
                    warnings,
                    Job::without_launcher(outside_target().join("debug").join(package)).run(),
                )
            });
        for (bare, annotated) in bare.stdout.lines().zip(annotated.stdout.lines()) {
            assert_eq!(annotated, bare, "in {package}");
        }
        assert_eq!(annotated.stdout, bare.stdout);
        assert_same_warnings([bare_warnings, annotated_warnings], "unused_variables");
        assert_each_fn_is_one_call_with_its_drops(&annotated);
        annotated.stdout
    });
    for (output, order) in outputs.iter().zip(["local temporary a", "temporary local a"]) {
        assert!(
            output.contains(&format!("final_temporary(Loud(\"a\")): {order} -> 9")),
            "{output}"
        );
    }
}

#[test]
fn clippys_warnings_are_those_of_the_bare_fns() {
    for package in PACKAGES {
        let both = ["", "annotated"].map(|features| warnings("clippy", package, features));
        assert_same_warnings(both, "clippy::items_after_statements");
    }
}
