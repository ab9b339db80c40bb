//! A trace's waits against the program's own timestamps, beside the estimate of the same launch.

use mpiscope_benches::median;
use serde_json::Value;

use crate::{
    cases::{CASES, Cause, Style},
    job, truth,
};

/// Returns whether the median error is within 1%.
pub fn print_row(index: usize, launches: i32) -> bool {
    let case = &CASES[index];
    let launch = |number: i32| {
        let outcome =
            job(index, Style::Annotated, number % case.ranks).env("MPISCOPE_TRACE", "on").run();
        let true_ns = truth::idle_ns(outcome.folder(), case.ranks) as f64;
        let errors = [outcome.report(), &outcome.ask("report")].map(|report: &Value| {
            let rows = report["functions"].as_array().unwrap().iter();
            let idle_ns: f64 = rows.filter_map(|row| row["idle_ns"].as_f64()).sum();
            let all_ns = report["rank_time_ns"].as_f64().unwrap();
            100.0 * (idle_ns - true_ns)
                / if case.cause == Cause::Nothing { all_ns } else { true_ns }
        });
        [true_ns / 1e6, errors[0], errors[1]]
    };
    let figures: Vec<[f64; 3]> = (0..launches).map(launch).collect();
    let [true_ms, estimated, traced] = [0, 1, 2].map(|at| median(figures.iter().map(|it| it[at])));
    let worst = figures.iter().map(|it| it[2].abs()).fold(0.0, f64::max);
    let passes = traced.abs() <= 1.0;
    println!(
        "| {} | {true_ms:.1} ms | {estimated:+.1}% | {traced:+.2}% | {worst:.2}% | {} |",
        case.name,
        if passes { "ok" } else { "MISSED" }
    );
    passes
}

pub fn print_heading() {
    println!("\n| Case | True idle | Estimate's error | Trace's error | Its worst | |");
    println!("|---|--:|--:|--:|--:|---|");
}
