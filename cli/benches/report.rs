//! The time, peak memory and output size of `mpiscope report` for large profiles.
//!
//! `cargo bench -p mpiscope-cli --bench report`. The profiles are constructed, not recorded, and
//! stay in `target/tmp` to be looked at.

#[path = "support/cost.rs"]
mod cost;
#[path = "../tests/command/profiles.rs"]
mod profiles;

use std::{
    env, fs,
    path::Path,
    process::{Command, ExitCode},
};

use cost::{Cost, MIB, REPEATS, median_cost};
use mpiscope_analysis::display::{table::Table, units};
use mpiscope_core::{
    profile::{Flow, Link},
    store,
};

const RANKS: u16 = 1024;

fn main() -> ExitCode {
    if let [_, flag, file, paths, traffic] = &env::args().collect::<Vec<_>>()[..]
        && flag == "--construct"
    {
        construct(Path::new(file), paths.parse().unwrap(), traffic);
        return ExitCode::SUCCESS;
    }

    let mut table =
        Table::new(3, &["paths", "traffic", "format", "file", "time", "peak memory", "output"]);
    let mut pages = Vec::new();
    for (paths, traffic) in [("1000", "neighbours"), ("1000", "all-pairs"), ("10000", "neighbours")]
    {
        let file =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{paths}-{traffic}.mpiscope"));
        // A child's peak memory starts at its parent's, so this process must stay small.
        let mut constructor = Command::new(env::current_exe().unwrap());
        assert!(
            constructor
                .arg("--construct")
                .arg(&file)
                .args([paths, traffic])
                .status()
                .unwrap()
                .success()
        );
        for format in ["text", "json", "html"] {
            let cost = median_cost(&["report", "--format", format], &file, format);
            let sizes =
                [fs::metadata(&file).unwrap().len() as f64, cost.peak_bytes, cost.output_bytes];
            let [file, peak, output] = sizes.map(units::bytes);
            table.whole_row([
                paths,
                traffic,
                format,
                &file,
                &units::duration(1e9 * cost.seconds),
                &peak,
                &output,
            ]);
            pages.extend((format == "html").then_some(cost));
        }
    }
    println!("{RANKS} ranks, median of {REPEATS}\n{}", table.render());

    let [base, all_pairs, tenfold] = pages[..] else { unreachable!() };
    let growth = [
        tenfold.seconds / base.seconds,
        tenfold.peak_bytes / base.peak_bytes,
        tenfold.output_bytes / base.output_bytes,
    ];
    println!("ten times the paths: {growth:.1?} times the page's time, memory and size");
    let is_lean = |cost: Cost| {
        cost.seconds < 1.0 && cost.peak_bytes < 300.0 * MIB && cost.output_bytes < 10.0 * MIB
    };
    if is_lean(base) && is_lean(all_pairs) && growth.iter().all(|&factor| factor < 15.0) {
        return ExitCode::SUCCESS;
    }
    println!(
        "MISSED: 1,000 paths must take under 1 s, 300 MiB and a 10 MiB page, and growth be linear"
    );
    ExitCode::FAILURE
}

fn construct(file: &Path, paths: u32, traffic: &str) {
    let mut profile = profiles::large(RANKS.into(), paths);
    if traffic == "all-pairs" {
        let sent = Flow { count: 1000, bytes: 1 << 20 };
        let row = |from| (0..RANKS).map(move |to| Link { from, to, sent, received: sent });
        profile.links = (0..RANKS).flat_map(row).collect();
    }
    store::write(file, &profile).unwrap();
}
