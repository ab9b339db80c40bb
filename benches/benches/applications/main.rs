//! Whether the findings are right about real programs, and what their advice really gains.
//!
//! `cargo bench -p mpiscope-benches --bench applications -- [PART OF A NAME]...`
//!
//! It needs Debian's `lammps`, `quantum-espresso`, `hpcc` and `meep-openmpi`, and two idle cores.

mod inputs;

use std::{env, process::ExitCode};

use inputs::Case;
use mpiscope_benches::{median, programs::Input, tools::Tool};
use mpiscope_tests::number;
use serde_json::Value;

/// The speed of a shared machine moves the gain of one pair of launches by several points.
const LAUNCHES: usize = 7;
/// How far a measured gain may lie from the true one, as a share of the run.
const SCATTER: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Right,
    /// A fault has no finding, or another one comes first, or the cure gains more than was said.
    Missed,
    /// A healthy run gets a promise, or the advice gains next to nothing.
    False,
}

fn report(input: &Input) -> Value {
    input.job(&Tool::mpiscope()).run().report().clone()
}

fn run_ns(report: &Value) -> f64 {
    number(report, "measured_ns") as f64
}

fn first_promise(report: &Value) -> Option<&Value> {
    report["findings"].as_array()?.iter().find(|finding| finding["cost_ns"] != 0)
}

fn cost(report: &Value) -> f64 {
    first_promise(report).map_or(0.0, |finding| number(finding, "cost_ns") as f64 / run_ns(report))
}

/// Prints its row. The verdict is the one that most launches get, or else the middle one.
fn judge(case: &Case) -> Verdict {
    let (mut reports, mut gains) = (Vec::new(), Vec::new());
    for _ in 0..LAUNCHES {
        let before = report(&case.input);
        gains.extend(
            case.fault.as_ref().map(|it| 1.0 - run_ns(&report(&it.cured)) / run_ns(&before)),
        );
        reports.push(before);
    }
    let gain = case.fault.as_ref().map(|_| median(gains));
    let verdict = |report: &Value| match (first_promise(report), case.fault.as_ref().zip(gain)) {
        (None, None) => Verdict::Right,
        (Some(_), None) => Verdict::False,
        (Some(first), Some((fault, gain)))
            if first["cause"] == fault.cause
                && fault.rank.is_none_or(|rank| first["rank"] == rank) =>
        {
            match gain {
                ..=SCATTER => Verdict::False,
                _ if gain > cost(report) + SCATTER => Verdict::Missed,
                _ => Verdict::Right,
            }
        }
        (_, Some(_)) => Verdict::Missed,
    };
    reports.sort_by_key(verdict);
    let middle = &reports[LAUNCHES / 2];
    let percent =
        |share: Option<f64>| share.map(|it| format!("{:.0}%", 100.0 * it)).unwrap_or_default();
    let first = first_promise(middle);
    println!(
        "| {} | {} | {} | {} | {:?}, {} of {LAUNCHES} |",
        case.name,
        first.and_then(|it| it["headline"].as_str()).unwrap_or("None"),
        percent(first.map(|_| cost(middle))),
        percent(gain),
        verdict(middle),
        reports.iter().filter(|report| verdict(report) == verdict(middle)).count(),
    );
    for report in reports.iter().filter(|report| verdict(report) != Verdict::Right).take(1) {
        eprintln!("{}: {}\n{}", case.name, report["breakdown"], report["findings"]);
    }
    verdict(middle)
}

fn main() -> ExitCode {
    if !mpiscope_benches::is_measuring() {
        return ExitCode::SUCCESS;
    }
    let filters = Vec::from_iter(env::args().skip(1).filter(|word| word != "--bench"));
    let is_named =
        |case: &&Case| filters.is_empty() || filters.iter().any(|part| case.name.contains(part));
    println!("| Input | First finding | Up to | Gain | Verdict |\n|---|---|--:|--:|---|");
    let verdicts = Vec::from_iter(inputs::all().iter().filter(is_named).map(judge));
    let count = |verdict| verdicts.iter().filter(|&&it| it == verdict).count();
    let [right, untrue] = [Verdict::Right, Verdict::False].map(count);
    println!("\n{right} of {} are right, and {untrue} false", verdicts.len());
    let passes = right > 0 && 8 * right >= 7 * verdicts.len() && untrue == 0;
    if passes { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
