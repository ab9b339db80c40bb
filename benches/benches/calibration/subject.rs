//! The program that is compared with itself: a step of the conjugate-gradient example.

use std::{env, process::ExitCode, time::Instant};

use mpi::{collective::SystemOperation, traits::*};
use mpiscope::{
    bench::{Bencher, Benchmark},
    scope,
};
use mpiscope_examples::cg::{Grid, Partition};

/// Names the fault, and makes this program the subject.
pub const VARIABLE: &str = "CALIBRATION_FAULT";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    None,
    /// `update` makes each step 10% longer.
    SlowOnAllRanks,
    /// More work on one rank, for which the other then waits elsewhere.
    SlowOnOneRank,
    ExtraAllreduce,
    /// On one rank, `update` goes over 2% of the values a second time.
    MoreWorkOnOneRank,
    /// The everyday benchmarks do 2% more.
    MoreWork,
}

impl Fault {
    /// The path that a report must blame.
    pub fn cause(self) -> Option<&'static [&'static str]> {
        match self {
            Self::None | Self::MoreWork => None,
            Self::SlowOnAllRanks | Self::SlowOnOneRank | Self::MoreWorkOnOneRank => {
                Some(&["update"])
            }
            Self::ExtraAllreduce => Some(&["update", "MPI_Allreduce"]),
        }
    }

    /// The baseline's copy of this program, in the folder `programs`, never has one.
    fn of_this_process() -> Self {
        let is_kept =
            env::current_exe().is_ok_and(|path| path.with_file_name("").ends_with("programs"));
        let is_named =
            |fault: &Self| env::var(VARIABLE).is_ok_and(|name| name == format!("{fault:?}"));
        let faults = [
            Self::SlowOnAllRanks,
            Self::SlowOnOneRank,
            Self::ExtraAllreduce,
            Self::MoreWorkOnOneRank,
            Self::MoreWork,
        ];
        faults.into_iter().find(is_named).filter(|_| !is_kept).unwrap_or(Self::None)
    }
}

pub fn run() -> ExitCode {
    let everyday = crate::everyday::suite(Fault::of_this_process() == Fault::MoreWork);
    everyday.bench(Benchmark::new("step", step)).run()
}

fn step(bencher: &mut Bencher) {
    let (fault, world) = (Fault::of_this_process(), bencher.world());
    let is_slow =
        fault == Fault::SlowOnAllRanks || (fault == Fault::SlowOnOneRank && world.rank() == 1);
    let grid = Grid::new(&world, 256, Partition::Even).expect("a row for each rank");
    let (mut direction, mut image, mut solution) =
        (grid.known_solution(), grid.zeros(), grid.zeros());
    let has_more = fault == Fault::MoreWorkOnOneRank && world.rank() == 1;
    let repeated = if has_more { solution.len() / 50 } else { 0 };
    bencher.iter(|| {
        let start = Instant::now();
        grid.exchange_halo(&mut direction);
        grid.stencil(&direction, &mut image);
        let length = grid.dot(&direction, &direction) / grid.dot(&direction, &image);
        let _update = scope!("update");
        for values in [solution.len(), repeated] {
            let pairs = solution[..values].iter_mut().zip(&direction);
            pairs.for_each(|(value, towards)| *value += length * towards);
        }
        if fault == Fault::ExtraAllreduce {
            world.all_reduce_into(&length, &mut 0.0, SystemOperation::max());
        }
        let end = start.elapsed().mul_f64(1.1);
        while is_slow && start.elapsed() < end {}
    });
}
