//! What the machine is doing during a calibration, and which faults are planted.

use std::thread::available_parallelism;

use crate::subject::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Idle,
    /// A process spins throughout.
    Busy,
    /// A process starts to spin once the baseline is saved.
    Late,
    /// Then one spins for each core, and instructions are counted.
    Instructions,
    /// The instructions of the everyday benchmarks are counted.
    Everyday,
    /// An idle machine, and no fault.
    Unchanged,
}

impl Condition {
    /// How many start before the baseline is saved, and how many after.
    pub fn spinners(self) -> [usize; 2] {
        match self {
            Self::Idle | Self::Everyday | Self::Unchanged => [0, 0],
            Self::Busy => [1, 0],
            Self::Late => [0, 1],
            Self::Instructions => [0, available_parallelism().map_or(1, usize::from)],
        }
    }

    /// The kinds of trial are mixed, so that each meets the machine in all its moods.
    pub fn round(self) -> &'static [Fault] {
        use Fault::*;
        match self {
            Self::Instructions => &[None, None, MoreWorkOnOneRank, None, None, MoreWorkOnOneRank],
            Self::Everyday => &[None, None, MoreWork, None, None, MoreWork],
            Self::Unchanged => &[None; 4],
            _ => &[None, None, SlowOnAllRanks, None, None, SlowOnOneRank, ExtraAllreduce],
        }
    }

    pub fn counts_instructions(self) -> bool {
        matches!(self, Self::Instructions | Self::Everyday)
    }

    pub fn trials(self) -> usize {
        10 * self.round().len()
    }

    pub fn fault_of(self, trial: usize) -> Fault {
        self.round()[trial % self.round().len()]
    }
}
