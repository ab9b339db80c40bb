//! The profiler's share as the report states it, against the time that it really adds.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use mpi::{ffi, traits::*};
use mpiscope::{region, scope};
use mpiscope_tests::number;
use rayon::prelude::*;
use tracing_subscriber::prelude::*;

use crate::{child, figure, launches, spread};

const ROUNDS: u32 = 20;
const ITEMS: u32 = 200_000;

/// Each with the threads of its pool.
const CASES: [(&str, usize); 9] = [
    ("tight regions", 1),
    ("tight regions, layer", 1),
    ("regions named at run time", 1),
    ("a polling loop", 1),
    ("a polling loop that yields the core", 1),
    ("the caller's span for each item", 1),
    ("the caller's span for each item", 2),
    ("the caller's span for each item, layer", 2),
    ("the caller's span for each chunk, and a region for each item", 2),
];

#[inline(never)]
fn work(item: u32) {
    black_box(item);
}

#[region]
fn in_region(item: u32) {
    work(item);
}

fn poll(
    probe: unsafe extern "C" fn(i32, i32, ffi::MPI_Comm, *mut i32, *mut ffi::MPI_Status) -> i32,
    world: ffi::MPI_Comm,
) {
    for _ in 0..ITEMS {
        // SAFETY: MPI is running, and the flag is a live local.
        unsafe { probe(0, 0, world, &mut 0, ffi::RSMPI_STATUS_IGNORE) };
    }
}

fn round(case: &str, is_profiled: bool, world: ffi::MPI_Comm) {
    let (caller, items) = (tracing::Span::current(), 0..ITEMS);
    match (case.trim_end_matches(", layer"), is_profiled) {
        ("a polling loop" | "a polling loop that yields the core", _) => {
            poll(if is_profiled { ffi::MPI_Iprobe } else { ffi::PMPI_Iprobe }, world)
        }
        ("tight regions" | "regions named at run time", false) => items.for_each(work),
        ("tight regions", true) => items.for_each(in_region),
        ("regions named at run time", true) => items.for_each(|item| {
            let _region = scope!(black_box("item"));
            work(item)
        }),
        (_, false) => items.into_par_iter().for_each(work),
        ("the caller's span for each item", true) => {
            items.into_par_iter().for_each(|item| caller.in_scope(|| work(item)))
        }
        (_, true) => {
            items.into_par_iter().for_each_init(|| caller.enter(), |_, item| in_region(item))
        }
    }
}

/// Prints what the profiled rounds took beyond the bare ones, between which they take turns.
pub fn measure(case: &str) {
    let _profile = (!case.ends_with("layer")).then(mpiscope::init);
    if case.ends_with("layer") {
        tracing_subscriber::registry().with(mpiscope::layer()).init();
    }
    let universe = mpi::initialize().expect("MPI starts once");
    let (_solve, mut times) = (scope!("solve"), [Duration::ZERO; 2]);
    for is_profiled in (0..2 * ROUNDS).map(|round| round % 2 == 1) {
        // It ends a loop of polls, as the message would in a real program.
        let (_round, start) = (scope!("round"), Instant::now());
        round(case, is_profiled, universe.world().as_raw());
        times[usize::from(is_profiled)] += start.elapsed();
    }
    println!("added {}", times[1].saturating_sub(times[0]).as_nanos());
}

pub fn report() {
    println!(
        "{:<62} {:>7}  {:<26} stated over measured",
        "", "threads", "ns of a thread, each item"
    );
    for (case, threads) in CASES {
        let launch = |_| {
            let outcome = child(Some(1), &["stated", case])
                // Samples slow both kinds of round, so only the whole programs can measure their cost.
                .env("MPISCOPE_SAMPLE", "off")
                .env("RAYON_NUM_THREADS", threads.to_string())
                .env(
                    "OMPI_MCA_mpi_yield_when_idle",
                    if case.contains("yields") { "1" } else { "0" },
                )
                .run();
            let added_ns = figure(&outcome.stdout, "added");
            (
                added_ns * threads as f64 / f64::from(ROUNDS * ITEMS),
                number(outcome.report(), "overhead_wall_ns") as f64 / added_ns,
            )
        };
        let (costs, ratios): (Vec<f64>, Vec<f64>) = (0..launches()).map(launch).unzip();
        println!("{case:<62} {threads:>7}  {:<26} {}", spread(&costs), spread(&ratios));
    }
}
