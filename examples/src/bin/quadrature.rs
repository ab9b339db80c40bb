//! Integrates 4 / (1 + x²) from 0 to 1, which is π. The same source builds with MPI and without.
//!
//! Each refinement reports its own time, so that the growth shows.

use std::{error::Error, f64::consts::PI, io};

use mpiscope::{Universe, prelude::*};

/// A sum that carries its rounding error along, so that it hardly depends on the number of ranks.
#[derive(Clone, Copy, Default, Wire)]
struct Compensated {
    sum: f64,
    lost: f64,
}

impl Reduction for Compensated {
    type Value = Self;
    const COMMUTES: bool = true;

    fn combine(left: Self, right: Self) -> Self {
        let sum = left.sum + right.sum;
        let from_right = sum - left.sum;
        let lost = (left.sum - (sum - from_right)) + (right.sum - from_right);
        Self { sum, lost: lost + (left.lost + right.lost) }
    }
}

/// The midpoint rule, with the intervals dealt out in turn.
#[region]
fn integrate(world: Comm, intervals: u32) -> f64 {
    let width = 1.0 / f64::from(intervals);
    let own = (world.rank()..intervals).step_by(world.size() as usize);
    let areas = own.map(|at| 4.0 * width / (1.0 + ((f64::from(at) + 0.5) * width).powi(2)));
    let terms = areas.map(|sum| Compensated { sum, lost: 0.0 });
    let all = world.all_reduce::<Compensated>(terms.fold(Default::default(), Compensated::combine));
    all.sum + all.lost
}

fn main() -> Result<(), Box<dyn Error>> {
    let _profile = mpiscope::init();
    let universe = Universe::start();
    let world = universe.world();
    mpiscope::set_key("rule", "midpoint");

    let local = Query::new().filter(Filter::within(["integrate"]));
    let times = [Statistic::Mean, Statistic::Max, Statistic::RankOfMax];
    let cross = Query::new().select(times.map(|statistic| statistic.of(Measure::Time)));

    let each_refinement = FlushWindow::new();
    for intervals in [100, 10_000, 1_000_000] {
        let pi = integrate(world, intervals);
        mpi_assert!((pi - PI).abs() < f64::from(intervals).powi(-2), "{pi} is too far from π");
        if world.rank() == 0 {
            println!("{intervals} intervals: {pi:.12}");
        }
        let flush = Flush::new().window(&each_refinement).key("intervals", intervals);
        flush.write(io::stdout(), &local, &cross, &world)?;
    }
    Ok(())
}
