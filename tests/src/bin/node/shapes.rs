//! Programs whose trouble shows only over time. The accuracy benchmark runs them too.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use mpi::traits::*;
use mpiscope::scope;

const STEPS: u64 = 120;

/// One rank. The odd one saves when its longest `assemble` began and ended, in ns since `MPI_Init`.
pub fn run(shape: &str, odd_rank: i32) {
    let _profile = mpiscope::init();
    let universe = mpi::initialize().unwrap();
    let (world, start) = (universe.world(), Instant::now());
    let position = (world.rank() - odd_rank).rem_euclid(world.size()) as u64;
    let mut longest = [Duration::ZERO; 2];
    for step in 0..STEPS {
        let random = (step + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15 + 2 * odd_rank as u64);
        let random = (random ^ random >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40;
        let microseconds = match shape {
            "moving-load" if position == u64::from(step >= STEPS * 6 / 10) => 6000,
            "random-delays" if position == random % world.size() as u64 => 6000,
            "growing-region" => 2000 + 8000 * step / STEPS,
            "one-stall" if (step, position) == (STEPS / 3, 0) => 500_000,
            _ => 2000,
        };
        let _solve = scope!("solve");
        for (region, microseconds) in [("smooth", 1000), ("assemble", microseconds)] {
            let (from, _region) = (start.elapsed(), scope!(region));
            sleep(Duration::from_micros(microseconds));
            if start.elapsed() - from > longest[1] - longest[0] {
                longest = [from, start.elapsed()];
            }
        }
        world.barrier();
    }
    if position == 0 {
        fs::write("longest", format!("{:?}", longest.map(|time| time.as_nanos()))).unwrap();
    }
}
