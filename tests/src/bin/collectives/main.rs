//! The ranks of `tests/collectives`. Most scenarios check their own results, on every rank.

mod census;
mod flushes;
mod phases;
mod reductions;
mod windows;

use std::{env, panic};

use mpi::{topology::SimpleCommunicator, traits::*};
use mpiscope::{mpi_assert, region, scope};
use tracing_subscriber::{filter::LevelFilter, prelude::*};

fn main() {
    let scenario = env::args().nth(1).expect("a scenario");
    let _profile = match env::var("SUBSCRIBER").as_deref() {
        Ok("none") => None,
        Ok("filtered") => {
            tracing_subscriber::registry().with(mpiscope::layer()).with(LevelFilter::OFF).init();
            None
        }
        _ => Some(mpiscope::init()),
    };
    if !scenario.contains("panic") {
        // A rank that unwound into `MPI_Finalize` would leave the others waiting.
        panic::set_hook(Box::new(|failure| mpi_assert!(false, "{failure}")));
    }

    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    match scenario.as_str() {
        "reductions" => reductions::all(&world),
        "reduction-panics" => reductions::panicking(&world),
        "assertion" => solve(&world),
        "aggregates" => flushes::aggregates(&world),
        "queries" => flushes::queries(&world),
        "faults" => flushes::faults(&world),
        "writer-panics" => flushes::panicking_writer(&world),
        "late-to-flush" => flushes::late(&world),
        "windows" => windows::run(&world),
        "steps" => flushes::steps(&world),
        "phases" => phases::run(&world),
        "mixed" => phases::beside_a_plain_program(&world),
        unknown => panic!("no scenario {unknown}"),
    }
    drop(universe);
    census::check();
}

#[region]
fn solve(world: &SimpleCommunicator) {
    let _step = scope!("step");
    let residual = if world.rank() == world.size() - 1 { f64::NAN } else { 0.5 };
    if residual.is_nan() {
        std::fs::write("place", format!("{}:{}", file!(), line!() + 2)).unwrap();
    }
    mpi_assert!(residual < 1.0, "it is {residual}");
    world.barrier();
}
