//! How near the idle times and findings come to the truth, in programs with injected delays.
//!
//! `cargo bench -p mpiscope-benches --bench accuracy -- [--launches N] [PART OF A NAME]...`
//!
//! A name is a case's, or a table's: `estimated`, `unannotated`, `node`, `over-time`, `traced` or `what-if`.

mod cases;
mod node;
mod over_time;
mod traced;
mod truth;
mod unannotated;
mod what_if;

use std::{env, process::ExitCode};

use cases::{CASES, Case, Cause, Program, Style};
use mpiscope_tests::Job;
use serde_json::{Value, json};

const MOST_ERROR: f64 = 0.1;

/// What one launch reported, and the truth.
struct Outcome {
    true_idle_ns: f64,
    idle_ns: f64,
    /// Over the truth; where nothing was delayed, over all ranks' time.
    error: f64,
    is_right: bool,
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    let (mut launches, mut filters) = (20, Vec::new());
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let mut value = || words.next().expect("an option lacks its value");
        match word {
            "--as-rank" => {
                let case = &CASES[value().parse::<usize>().unwrap()];
                Program::run(
                    case,
                    Style::ALL[value().parse::<usize>().unwrap()],
                    value().parse().unwrap(),
                );
                return ExitCode::SUCCESS;
            }
            "--node-case" => {
                node::programs::run(value(), value().parse().unwrap());
                return ExitCode::SUCCESS;
            }
            "--shape" => {
                over_time::programs::run(value(), value().parse().unwrap());
                return ExitCode::SUCCESS;
            }
            "--traced" | "--changed" => {
                what_if::programs::run(value(), word == "--changed");
                return ExitCode::SUCCESS;
            }
            "--launches" => {
                launches =
                    value().parse().ok().filter(|&n| n > 0).expect("--launches takes a count")
            }
            filter => filters.push(filter),
        }
    }

    if !mpiscope_benches::is_measuring() {
        return ExitCode::SUCCESS;
    }
    let is_named = |table: &str, case: &str| {
        filters.is_empty() || filters.iter().any(|&part| part == table || case.contains(part))
    };
    let cases =
        |table| CASES.iter().enumerate().filter(move |(_, case)| is_named(table, case.name));
    let mut passes = Vec::new();
    println!(
        "| Case | Ranks | True idle | Reported | Median error | Worst error | Right findings | |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|---|");
    for (index, case) in cases("estimated").filter(|(_, case)| case.cause != Cause::OnlyTraced) {
        let outcomes: Vec<_> =
            (0..launches).map(|number| launch(index, number % case.ranks)).collect();
        passes.push(print_row(case, &outcomes));
    }
    unannotated::print_heading();
    for (index, case) in cases("unannotated") {
        if let Cause::LateRank(call) = case.cause {
            passes.push(unannotated::print_row(index, call, launches));
        }
    }
    node::print_heading();
    let chosen = node::CASES.iter().filter(|case| is_named("node", case.name));
    passes.extend(chosen.map(|case| case.print_row(launches)));
    over_time::print_heading();
    let chosen = over_time::SHAPES.iter().filter(|shape| is_named("over-time", shape.name));
    passes.extend(chosen.map(|shape| shape.print_row(launches)));
    traced::print_heading();
    passes.extend(cases("traced").map(|(index, _)| traced::print_row(index, launches)));
    what_if::print_heading();
    let chosen = what_if::CHANGES.iter().filter(|change| is_named("what-if", change.program));
    passes.extend(chosen.map(|change| change.print_row(launches)));
    assert!(!passes.is_empty(), "no case matches {filters:?}");
    if passes.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn job(index: usize, style: Style, late_rank: i32) -> Job {
    Job::new(env::current_exe().unwrap(), CASES[index].ranks as u64)
        .args([
            "--as-rank",
            &index.to_string(),
            &(style as usize).to_string(),
            &late_rank.to_string(),
        ])
        .env("MPISCOPE_SAMPLE", if style == Style::Sampled { "on" } else { "off" })
}

/// The cases sleep in place of work, so it is no fault to say that all their ranks are blocked.
fn findings_beside_sleep(job: &mpiscope_tests::Outcome) -> Vec<&Value> {
    job.rows("findings").iter().filter(|finding| finding["kind"] != "blocking").collect()
}

fn launch(index: usize, late_rank: i32) -> Outcome {
    let (case, job) = (&CASES[index], job(index, Style::Annotated, late_rank).run());
    let summary = job.report();

    let number = |value: &Value| value.as_f64().unwrap_or(0.0);
    let idle_ns = job.rows("functions").iter().map(|row| number(&row["idle_ns"])).sum();
    let true_idle_ns = truth::idle_ns(job.folder(), case.ranks) as f64;
    let (first, region) = (&summary["findings"][0], json!(["solve", "assemble"]));
    let (is_right, scale_ns) = match case.cause {
        Cause::LateRank(_) => (first["rank"] == late_rank && first["path"] == region, true_idle_ns),
        Cause::Region => (first["rank"].is_null() && first["path"] == region, true_idle_ns),
        Cause::Nothing | Cause::OnlyTraced => {
            (findings_beside_sleep(&job).is_empty(), number(&summary["rank_time_ns"]))
        }
    };
    if !is_right {
        eprintln!("{} with rank {late_rank} late found {}", case.name, summary["findings"]);
    }
    Outcome { true_idle_ns, idle_ns, error: (idle_ns - true_idle_ns) / scale_ns, is_right }
}

/// Returns whether the case meets its targets: the median error, and 19 right findings in 20.
fn print_row(case: &Case, outcomes: &[Outcome]) -> bool {
    let sorted = |figure: fn(&Outcome) -> f64| {
        let mut values: Vec<f64> = outcomes.iter().map(figure).collect();
        values.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
        values
    };
    let (launches, errors) = (outcomes.len(), sorted(|it| it.error));
    let right = outcomes.iter().filter(|outcome| outcome.is_right).count();
    let passes = errors[launches / 2].abs() <= MOST_ERROR && 20 * right >= 19 * launches;
    println!(
        "| {} | {} | {:.1} ms | {:.1} ms | {:+.1}% | {:+.1}% | {right} of {launches} | {} |",
        case.name,
        case.ranks,
        sorted(|it| it.true_idle_ns)[launches / 2] / 1e6,
        sorted(|it| it.idle_ns)[launches / 2] / 1e6,
        100.0 * errors[launches / 2],
        100.0 * errors[launches - 1],
        if passes { "ok" } else { "MISSED" },
    );
    passes
}
