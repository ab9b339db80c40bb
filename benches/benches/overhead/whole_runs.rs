//! Whole jobs with and without profiling, in pairs that take turns on the machine.

use std::{fs, path::Path, time::Duration};

use mpiscope_examples::cg::{Grid, Partition};
use mpiscope_tests::{Job, Outcome, number};

use crate::{
    child, setting,
    tools::{Tool, with_own_cores},
    turns,
};

const RANKS: u64 = 2;

/// `SOLVES` in the environment makes the run so many times as long.
fn solves() -> u32 {
    std::env::var("SOLVES").map_or(1, |solves| solves.parse().expect("SOLVES is a number"))
}

pub fn solve() {
    let _profile = mpiscope::init();
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    for _ in 0..solves() {
        let solution =
            Grid::new(&world, 600, Partition::Even).expect("enough rows").solve(1e-10, 6_000);
        assert!(solution.error < 1e-6);
    }
}

/// `job(true)` is profiled. `PAIRS` in the environment changes the number of pairs.
fn compare(job: impl Fn(bool) -> Job, check: impl Fn(&Outcome)) {
    if !turns::is_possible() {
        return println!("skipped: it needs Linux's /proc");
    }
    let pairs = setting("PAIRS", 30);
    let (mut logarithms, mut calls, mut bare_s) = (Vec::new(), 0, 0.0);
    for pair in 0..pairs {
        let is_profiled_first = pair % 2 == 0;
        let mut both = turns::run([job(is_profiled_first), job(!is_profiled_first)]);
        both.rotate_left(is_profiled_first.into());
        for (outcome, _) in &both {
            assert!(outcome.status.success(), "{outcome}");
            check(outcome);
        }
        let [(_, bare), (outcome, profiled)] = both;
        calls += outcome.rows("paths").iter().map(|row| number(row, "calls")).sum::<u64>();
        logarithms.push(profiled.div_duration_f64(bare).ln());
        bare_s += bare.as_secs_f64();
    }
    let count = pairs as f64;
    let mean = logarithms.iter().sum::<f64>() / count;
    let variance =
        logarithms.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
    // Student's t for 95%, to within 2% from 10 pairs on.
    let margin = (1.96 + 2.5 / (count - 1.0)) * (variance / count).sqrt();
    let [low, middle, high] =
        [mean - margin, mean, mean + margin].map(|logarithm| 100.0 * logarithm.exp_m1());
    println!(
        "{pairs} pairs of {:.2} s: {middle:+.2}% (95%: {low:+.2} to {high:+.2}%)",
        bare_s / count
    );
    println!("each rank records {:.0} calls a second", calls as f64 / RANKS as f64 / bare_s);
}

pub fn report_solver() {
    let job = |profiled| {
        with_own_cores(child(Some(RANKS), &["solver"]), RANKS)
            .env("MPISCOPE", if profiled { "on" } else { "off" })
    };
    compare(job, |_| {});
}

/// Against the same solver that is profiled without sampling.
pub fn report_sampling() {
    let job = |sampled| {
        with_own_cores(child(Some(RANKS), &["solver"]), RANKS)
            .env("SOLVES", solves().to_string())
            .limit(Duration::from_secs(120) * solves())
            .env("MPISCOPE_SAMPLE", if sampled { "auto" } else { "off" })
    };
    compare(job, |_| {});
}

pub fn report_hpcc() {
    let Ok(sample) = fs::read_to_string("/usr/share/doc/hpcc/examples/_hpccinf.txt") else {
        return println!("skipped: Debian's hpcc is not installed");
    };
    // The sample is for a grid of 2 x 2 ranks; this makes it 1 x 2.
    let input: String = sample
        .lines()
        .map(|line| if line.ends_with(" Ps") { "1 Ps" } else { line }.to_owned() + "\n")
        .collect();
    let job = |profiled| {
        let job =
            if profiled { Tool::mpiscope() } else { Tool::none() }.job(Path::new("hpcc"), RANKS);
        fs::write(job.folder().join("hpccinf.txt"), &input).expect("the job's folder is writable");
        job
    };
    compare(job, |outcome| assert!(outcome.file("hpccoutf.txt").contains("Success=1")));
}
