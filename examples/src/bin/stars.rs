//! Stars that attract each other, with no annotation: `mpirun -n 2 stars [--deal]`.

use std::process::ExitCode;

use mpi::{collective::SystemOperation, traits::*};

const STARS: usize = 1500;
const STEPS: usize = 1000;
const STEP: f64 = 1e-4;

/// Each pair once, so a later star has more partners than an earlier one.
fn attract(own: &[usize], places: &[f64], forces: &mut [f64]) {
    forces.fill(0.0);
    for &star in own {
        for other in 0..star {
            let distance = places[other] - places[star];
            let square = distance * distance + 1.0;
            let force = distance / (square * square.sqrt());
            forces[star] += force;
            forces[other] -= force;
        }
    }
}

fn advance(forces: &[f64], speeds: &mut [f64], places: &mut [f64]) {
    for ((force, speed), place) in forces.iter().zip(speeds).zip(places) {
        *speed += force * STEP;
        *place += *speed * STEP;
    }
}

fn main() -> ExitCode {
    let _profile = mpiscope::init();
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    let own: Vec<usize> = match std::env::args().any(|argument| argument == "--deal") {
        true => (rank..STARS).step_by(ranks).collect(),
        false => (rank * STARS / ranks..(rank + 1) * STARS / ranks).collect(),
    };

    let mut places: Vec<f64> = (0..STARS).map(|star| (star as f64).sqrt()).collect();
    let [mut speeds, mut own_forces, mut forces] = [(); 3].map(|()| vec![0.0; STARS]);
    for _ in 0..if cfg!(debug_assertions) { STEPS / 100 } else { STEPS } {
        world.process_at_rank(0).broadcast_into(&mut places[..]);
        attract(&own, &places, &mut own_forces);
        world.all_reduce_into(&own_forces[..], &mut forces[..], SystemOperation::sum());
        if rank == 0 {
            advance(&forces, &mut speeds, &mut places);
        }
    }
    let momentum: f64 = speeds.iter().sum();
    if momentum.abs() < 1e-6 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
