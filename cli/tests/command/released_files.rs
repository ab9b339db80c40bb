//! Files that released versions wrote in real runs. Beside them are the figures that the release
//! itself made of them, and every one of those must stay as it is.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{MPISCOPE, isolated};

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../core/tests/formats/version-1");
const VERSION_2: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../core/tests/formats/version-2/recorded");

#[track_caller]
fn stdout(folder: &str, line: &str, exit_code: i32) -> String {
    let output = isolated(MPISCOPE).current_dir(folder).args(line.split(' ')).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(exit_code), "mpiscope {line}: {stderr}");
    String::from_utf8(output.stdout).unwrap()
}

/// `figures` names the file that holds the release's answer to `line`.
#[track_caller]
fn assert_same_figures(folder: &str, line: &str, exit_code: i32, figures: &str) {
    let now = stdout(folder, &format!("{line} --format json"), exit_code);
    let then = fs::read_to_string(Path::new(folder).join(figures)).unwrap();
    let [now, then] =
        [now, then].map(|json| without_judgements(serde_json::from_str(&json).unwrap()));
    assert_holds(&now, &then, figures);
}

/// A diagnosis is drawn from the figures, and may get better. It must still find the same trouble.
fn without_judgements(mut summary: Value) -> Value {
    for finding in summary.get_mut("findings").and_then(Value::as_array_mut).into_iter().flatten() {
        // Any of the ranks that share too few cores may be the one that is named.
        let rank = Some(&finding["rank"]).filter(|_| finding["kind"] != "crowded_cores");
        *finding = json!([finding["kind"], rank, finding["path"]]);
    }
    summary
}

/// Later releases may add fields and reword sentences, and nothing else.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (field, then) in then {
                let now = now.get(field).unwrap_or_else(|| panic!("{place}.{field} is gone"));
                assert_holds(now, then, &format!("{place}.{field}"));
            }
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "the length of {place}");
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_holds(now, then, &format!("{place}[{index}]"));
            }
        }
        (Value::String(now), Value::String(then)) if is_sentence(place) => {
            let mut kept = figures_in(now);
            let keeps_all = figures_in(then).all(|figure| kept.any(|other| other == figure));
            assert!(keeps_all, "{place}: {now} was {then}");
        }
        // The release shared a wait among its causes in single precision.
        (Value::Number(now), Value::Number(then)) if place.contains("causes[") => {
            let [now, then] = [now, then].map(|number| number.as_u64().unwrap());
            assert!(now.abs_diff(then) <= then / 1_000_000, "{place}: {now} was {then}");
        }
        // Systems differ in the last digits of a logarithm.
        (Value::Number(now), Value::Number(then)) if then.is_f64() => {
            let [now, then] = [now, then].map(|number| number.as_f64().unwrap());
            assert!((now - then).abs() <= then.abs() * 1e-12, "{place}: {now} was {then}");
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn is_sentence(place: &str) -> bool {
    let field = place.rsplit('.').next().unwrap().split('[').next().unwrap();
    ["text", "summary", "warnings", "notes"].contains(&field)
}

fn figures_in(sentence: &str) -> impl Iterator<Item = &str> {
    let words = sentence.split(' ').map(|word| word.trim_matches([',', ';', '+', '-']));
    words.filter(|word| word.starts_with(|first: char| first.is_ascii_digit()))
}

#[test]
fn version_1_files_give_the_figures_that_they_gave() {
    for run in ["sample.mpiscope", "finished.mpiscope", "checkpoints", "dead-rank", "baseline"] {
        let figures = format!("{}.json", run.trim_end_matches(".mpiscope"));
        assert_same_figures(VERSION_1, &format!("report {run}"), 0, &figures);
    }
}

#[test]
fn version_2_runs_checkpoints_and_traces_give_the_figures_that_they_gave() {
    for run in ["finished", "polled", "hung", "traced"] {
        assert_same_figures(VERSION_2, &format!("report {run}"), 0, &format!("figures/{run}.json"));
    }
}

#[test]
fn a_version_2_trace_gives_the_predictions_that_it_gave() {
    for (changes, figures) in [
        ("--balance assemble", "figures/balanced.json"),
        ("--scale assemble=0.5 --ideal-network", "figures/faster.json"),
    ] {
        assert_same_figures(VERSION_2, &format!("what-if traced {changes}"), 0, figures);
    }
}

#[test]
fn version_2_checkpoints_show_the_deadlock_that_they_showed() {
    let now = stdout(VERSION_2, "stuck hung --all", 0);
    let then = fs::read_to_string(Path::new(VERSION_2).join("figures/stuck.txt")).unwrap();
    let tells_the_age = |line: &&str| line.ends_with(" ago.") || line.ends_with(" old.");
    let timeless: Vec<_> = now.lines().filter(|line| !tells_the_age(line)).collect();
    assert_eq!(timeless, then.lines().collect::<Vec<_>>());
}

#[test]
fn a_version_2_baseline_gives_the_comparison_and_the_budgets_that_it_gave() {
    let launch = "report baseline/bench.step.2.001.mpiscope";
    assert_same_figures(VERSION_2, launch, 0, "figures/baseline.json");
    let comparison = "diff baseline chatty --budgets budgets.toml";
    assert_same_figures(VERSION_2, comparison, 1, "figures/diff.json");
}
