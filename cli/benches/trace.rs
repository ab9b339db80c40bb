//! The time and peak memory that the command takes for large traces.
//!
//! `cargo bench -p mpiscope-cli --bench trace`. The traces are constructed, not recorded.

#[path = "support/cost.rs"]
mod cost;
#[path = "../tests/command/profiles.rs"]
mod profiles;
#[path = "../tests/command/trace_files.rs"]
mod trace_files;

use std::{
    env,
    path::Path,
    process::{Command, ExitCode},
};

use cost::{MIB, REPEATS, median_cost};
use mpiscope_analysis::display::{table::Table, units};

const COMMANDS: [(&[&str], &str); 3] = [
    (&["report"], "json"),
    (&["what-if", "--scale", "assemble=0.5"], "json"),
    (&["export", "--to", "100ms", "--arrows", "0"], "pftrace"),
];

fn main() -> ExitCode {
    if let [_, flag, folder, ranks, events] = &env::args().collect::<Vec<_>>()[..]
        && flag == "--construct"
    {
        let (ranks, events): (u32, u64) = (ranks.parse().unwrap(), events.parse().unwrap());
        let steps = events.div_ceil(trace_files::EVENTS_OF_A_STEP * u64::from(ranks));
        let mut random = fastrand::Rng::with_seed(1);
        let traces = trace_files::ring(ranks, steps, |_, _| random.u64(100_000..200_000));
        trace_files::save(&traces, Path::new(folder));
        return ExitCode::SUCCESS;
    }

    let mut table = Table::new(3, &["events", "ranks", "command", "time", "peak memory", "output"]);
    let costs =
        [("1000000", "16"), ("10000000", "16"), ("10000000", "1024"), ("100000000", "1024")].map(
            |(events, ranks)| {
                let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
                // A child's peak memory starts at its parent's, so this process must stay small.
                let mut constructor = Command::new(env::current_exe().unwrap());
                constructor.arg("--construct").arg(folder.path()).args([ranks, events]);
                assert!(constructor.status().unwrap().success());
                COMMANDS.map(|(words, extension)| {
                    let cost = median_cost(words, &folder.path().join("run.mpiscope"), extension);
                    let [peak, output] = [cost.peak_bytes, cost.output_bytes].map(units::bytes);
                    table.whole_row([
                        events,
                        ranks,
                        words[0],
                        &units::duration(1e9 * cost.seconds),
                        &peak,
                        &output,
                    ]);
                    cost
                })
            },
        );
    println!("median of {REPEATS}\n{}", table.render());

    let [base, tenfold] = [costs[2][0], costs[3][0]];
    let growth = [tenfold.seconds / base.seconds, tenfold.peak_bytes / base.peak_bytes];
    println!("ten times the events: {growth:.1?} times the report's time and memory");
    let is_quick = costs[3].iter().all(|cost| cost.seconds < 46.0) && growth[0] < 15.0;
    if is_quick && costs.as_flattened().iter().all(|cost| cost.peak_bytes < 1024.0 * MIB) {
        return ExitCode::SUCCESS;
    }
    println!("MISSED: a hundred million events must take under 46 s and 1 GiB, and time be linear");
    ExitCode::FAILURE
}
