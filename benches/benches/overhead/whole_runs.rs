//! Whole jobs under each tool, against a bare job of the same round. `ROUNDS` in the environment
//! changes the number of rounds.

use std::{
    env,
    time::{Duration, Instant},
};

use mpiscope_benches::{
    median,
    programs::{self, Input},
    tools::Tool,
};
use mpiscope_examples::cg::{Grid, Partition};
use mpiscope_tests::{Job, Outcome, number};

use crate::{interval, setting, turns};

const RANKS: u64 = 2;

/// `SOLVES` in the environment makes the run so many times as long.
fn solves() -> u32 {
    env::var("SOLVES").map_or(1, |solves| solves.parse().expect("SOLVES is a number"))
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

#[derive(Clone, Copy)]
enum Order {
    InTurns,
    /// For a program that polls or times itself, which a stop would disturb.
    OneAfterAnother,
}

/// One job's outcome, and its seconds from launch to exit.
type Run = (Outcome, f64);

/// A name, and how to make a job of it.
type Variant<'a> = (&'static str, Box<dyn Fn() -> Job + 'a>);

/// Each round's runs, in the order of the variants.
fn run_rounds(variants: &[Variant], order: Order, rounds: usize) -> Vec<Vec<Run>> {
    assert!(turns::is_possible(), "it needs Linux's /proc");
    let round = |round: usize| {
        let first = round % variants.len();
        let limited = |(_, job): &Variant| job().limit(Duration::from_secs(1800));
        let mut jobs = Vec::from_iter(variants.iter().map(limited));
        jobs.rotate_left(first);
        let timed = |job: Job| {
            let start = Instant::now();
            (job.run(), start.elapsed())
        };
        let mut runs = match order {
            Order::InTurns => turns::run(jobs),
            Order::OneAfterAnother => jobs.into_iter().map(timed).collect(),
        };
        runs.rotate_right(first);
        runs.iter().for_each(|(outcome, _)| assert!(outcome.status.success(), "{outcome}"));
        runs.into_iter().map(|(outcome, time)| (outcome, time.as_secs_f64())).collect()
    };
    (0..rounds).map(round).collect()
}

/// The geometric mean, and its 95% interval.
fn mean_ratio(ratios: impl Iterator<Item = f64>) -> [f64; 3] {
    interval(&Vec::from_iter(ratios.map(f64::ln))).map(f64::exp)
}

/// Each variant's seconds over the first one's.
fn print_ratios(what: &str, variants: &[Variant], rounds: &[Vec<Run>], seconds: fn(&Run) -> f64) {
    let bare_s = median(rounds.iter().map(|runs| seconds(&runs[0])));
    println!("{what}, {} rounds of {bare_s:.2} s", rounds.len());
    for (at, (name, _)) in variants.iter().enumerate().skip(1) {
        let [mean, low, high] =
            mean_ratio(rounds.iter().map(|runs| seconds(&runs[at]) / seconds(&runs[0])));
        println!("  {name:<20} {mean:.3} (95%: {low:.3} to {high:.3})");
    }
}

/// For rounds whose second variant is mpiscope's.
fn print_stated(rounds: &[Vec<Run>]) {
    let stated = |runs: &Vec<Run>| {
        let report = runs[1].0.report();
        let ns = number(report, "overhead_wall_ns") / RANKS + number(report, "start_and_end_ns");
        ns as f64 / 1e9 / runs[0].1
    };
    println!("  mpiscope states {:.3}", 1.0 + median(rounds.iter().map(stated)));
}

/// mpiscope's upkeep follows the wall clock, which runs on while a job is stopped. So it takes turns
/// with the bare job alone, and even that doubles its upkeep. The others then have half as many rounds.
fn compare_in_turns(variant: &dyn Fn(Tool) -> Variant<'static>, ours: Variant, rounds: usize) {
    let (variants, rounds) = ([variant(Tool::none()), ours], setting("ROUNDS", rounds));
    let runs = run_rounds(&variants, Order::InTurns, rounds);
    print_ratios("the whole run", &variants, &runs, |run| run.1);
    print_stated(&runs);
    let variants = Vec::from_iter([Tool::none()].into_iter().chain(other_tools()).map(variant));
    if variants.len() > 1 {
        let runs = run_rounds(&variants, Order::InTurns, rounds / 2);
        print_ratios("the whole run", &variants, &runs, |run| run.1);
    }
}

/// `PEERS=off` in the environment leaves them out.
fn other_tools() -> Vec<Tool> {
    let is_wanted = !env::var("PEERS").is_ok_and(|peers| peers == "off");
    if is_wanted {
        [Tool::lean_wrapper()].into_iter().chain(Tool::peers()).collect()
    } else {
        Vec::new()
    }
}

fn under(tool: Tool, input: Input) -> Variant<'static> {
    (tool.name, Box::new(move || input.job(&tool)))
}

fn compare_program(input: fn() -> Input) {
    compare_in_turns(&|tool| under(tool, input()), under(Tool::mpiscope(), input()), 8);
}

fn solver(name: &'static str, tool: Tool, setting: [&'static str; 2]) -> Variant<'static> {
    let job = move || {
        let program = env::current_exe().expect("the benchmark's own path");
        let job = tool.job(&program, RANKS).args(["child", "solver"]);
        job.env("SOLVES", solves().to_string()).env(setting[0], setting[1])
    };
    (name, Box::new(job))
}

pub fn report_solver() {
    let ours = solver("mpiscope", Tool::none(), ["MPISCOPE", "on"]);
    compare_in_turns(&|tool| solver(tool.name, tool, ["MPISCOPE", "off"]), ours, 16);
}

/// Against the same solver that is profiled without sampling.
pub fn report_sampling() {
    let variants =
        ["off", "auto"].map(|mode| solver("stacks", Tool::none(), ["MPISCOPE_SAMPLE", mode]));
    let runs = run_rounds(&variants, Order::InTurns, setting("ROUNDS", 20));
    print_ratios("the whole run", &variants, &runs, |run| run.1);
}

pub fn report_hpcc() {
    let tools = [Tool::none(), Tool::mpiscope()].into_iter();
    let variants =
        Vec::from_iter(tools.chain(other_tools()).map(|it| under(it, programs::hpcc(80))));
    let rounds = run_rounds(&variants, Order::OneAfterAnother, setting("ROUNDS", 12));
    print_ratios("the whole run", &variants, &rounds, |run| run.1);
    print_stated(&rounds);
    print_ratios("MPIRandomAccess", &variants, &rounds, |(outcome, _)| {
        let results = outcome.file("hpccoutf.txt");
        assert!(results.contains("Success=1"), "{results}");
        let seconds = results.lines().find_map(|line| line.strip_prefix("MPIRandomAccess_time="));
        seconds.and_then(|text| text.parse().ok()).expect("hpcc gives its time")
    });
}

pub fn report_lammps() {
    compare_program(|| programs::liquid(programs::LAMMPS, 24, 2200, ""));
}

pub fn report_espresso() {
    compare_program(|| programs::silicon("pw.x -nk 1 -in si.in", 17));
}
