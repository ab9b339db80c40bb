//! What profiling costs, beside what other tools cost. `docs/performance.md` has the method.
//!
//! `cargo bench --bench overhead [-- PART...]`; the parts are `regions`, `foreign`, `calls`, `polls`, `checkpoints`,
//! `sites`, `stated`, `latency`, `finalize`, `memory`, `solver`, `sampling`, `hpcc`, `lammps` and `espresso`.
//! `TALP_LIBRARY`, `MPIP_LIBRARY` and `CALIPER_LIBRARY` name installed copies.

mod finalize;
mod foreign_spans;
mod mpi_calls;
mod regions;
mod stated;
mod turns;
mod whole_runs;

use std::env;

use mpiscope_tests::Job;

/// This program again, as a rank that runs one case.
fn child(ranks: Option<u64>, arguments: &[&str]) -> Job {
    let program = env::current_exe().expect("the benchmark's own path");
    ranks
        .map_or_else(|| Job::without_launcher(&program), |ranks| Job::new(&program, ranks))
        .arg("child")
        .args(arguments)
}

/// The number after `name` in a child's output.
fn figure(output: &str, name: &str) -> f64 {
    let value = output
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.trim().parse().ok());
    value.unwrap_or_else(|| panic!("no `{name}` in:\n{output}"))
}

/// The mean, and its 95% interval.
fn interval(figures: &[f64]) -> [f64; 3] {
    let (count, freedom) = (figures.len() as f64, figures.len() as f64 - 1.0);
    let mean = figures.iter().sum::<f64>() / count;
    let variance = figures.iter().map(|figure| (figure - mean).powi(2)).sum::<f64>() / freedom;
    // Student's t, to within 1% from four figures on.
    let t = 1.96 + (2.37 + (2.82 + 2.56 / freedom) / freedom) / freedom;
    let margin = t * (variance / count).sqrt();
    [mean, mean - margin, mean + margin]
}

/// Of several launches' figures.
fn spread(figures: &[f64]) -> String {
    let [mean, low, high] = interval(figures);
    format!("{mean:6.2} (95%: {low:.2} to {high:.2})")
}

/// A count from the environment.
fn setting(name: &str, default: usize) -> usize {
    let parse = |text: String| text.parse().ok().filter(|&count| count > 1);
    env::var(name)
        .map_or(Some(default), parse)
        .unwrap_or_else(|| panic!("{name} must be 2 or more"))
}

fn launches() -> usize {
    setting("LAUNCHES", 9)
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["child", "region", case] => return regions::measure(case),
        ["child", "foreign", case] => return foreign_spans::measure(case),
        ["child", "linked", kernels, part] => return mpi_calls::run_linked(kernels, part),
        ["child", "stated", case] => return stated::measure(case),
        ["child", "solver"] => return whole_runs::solve(),
        _ if !mpiscope_benches::is_measuring() => return,
        _ => {}
    }
    let parts: [(&str, fn()); 15] = [
        ("regions", regions::report),
        ("foreign", foreign_spans::report),
        ("calls", mpi_calls::report_calls),
        ("polls", mpi_calls::report_polls),
        ("checkpoints", mpi_calls::report_checkpoints),
        ("sites", mpi_calls::report_sites),
        ("stated", stated::report),
        ("latency", mpi_calls::report_latency),
        ("finalize", finalize::report_time),
        ("memory", finalize::report_memory),
        ("solver", whole_runs::report_solver),
        ("sampling", whole_runs::report_sampling),
        ("hpcc", whole_runs::report_hpcc),
        ("lammps", whole_runs::report_lammps),
        ("espresso", whole_runs::report_espresso),
    ];
    let chosen: Vec<&String> =
        arguments.iter().filter(|argument| !argument.starts_with('-')).collect();
    for (name, report) in parts {
        if chosen.is_empty() || chosen.iter().any(|part| *part == name) {
            println!("\n== {name}");
            report();
        }
    }
}
