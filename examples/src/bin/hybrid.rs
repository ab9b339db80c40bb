//! Threads inside ranks: draws the Mandelbrot set and measures its area, with rayon sharing out each
//! rank's rows. It has a flaw for the profiler to find; `hybrid mended` runs without it.

use mpi::{Threading, collective::SystemOperation, traits::*};
use mpiscope::region;
use rayon::prelude::*;

const CELLS: usize = 700;
const MOST_STEPS: u32 = 2000;
/// The picture is the square of this side whose corner is at -2 + 0i: the upper half of the set.
const SIDE: f64 = 2.5;

/// How many steps it takes each point of one row to escape.
#[region]
fn draw_row(row: usize, steps: &mut [u32]) {
    for (column, steps) in steps.iter_mut().enumerate() {
        let [real, imaginary] = [column, row].map(|cell| (cell as f64 + 0.5) * SIDE / CELLS as f64);
        let (mut x, mut y) = (0.0, 0.0);
        while *steps < MOST_STEPS && x * x + y * y <= 4.0 {
            (x, y, *steps) = (x * x - y * y + real - 2.0, 2.0 * x * y + imaginary, *steps + 1);
        }
    }
}

#[region]
fn draw(rows: &mut [(usize, Vec<u32>)], rows_per_job: usize) {
    // Entering the caller's span on the workers puts their regions under it, as `draw/draw_row`.
    let caller = tracing::Span::current();
    rows.par_chunks_mut(rows_per_job).for_each(|job| {
        let _in_caller = caller.enter();
        job.iter_mut().for_each(|(row, steps)| draw_row(*row, steps));
    });
}

#[region]
fn area(world: &impl Communicator, rows: &[(usize, Vec<u32>)]) -> f64 {
    let inside =
        rows.par_iter().flat_map_iter(|(_, steps)| steps).filter(|&&steps| steps == MOST_STEPS);
    let mut cells = 0;
    world.all_reduce_into(&inside.count(), &mut cells, SystemOperation::sum());
    2.0 * cells as f64 * (SIDE / CELLS as f64).powi(2)
}

fn main() {
    let _profile = mpiscope::init();
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts once");
    let world = universe.world();
    let own = (world.rank() as usize..CELLS).step_by(world.size() as usize);
    let mut rows: Vec<_> = own.map(|row| (row, vec![0; CELLS])).collect();

    // The flaw: one job for each thread looks fair, but nearly all the work is in the first rows.
    let is_mended = std::env::args().nth(1).is_some_and(|word| word == "mended");
    let rows_per_job =
        if is_mended { 4 } else { rows.len().div_ceil(rayon::current_num_threads()) };
    draw(&mut rows, rows_per_job);

    let area = area(&world, &rows);
    assert!((area - 1.507).abs() < 0.02, "the area came out as {area}");
    if world.rank() == 0 {
        println!("area of the Mandelbrot set: {area:.3}");
    }
}
