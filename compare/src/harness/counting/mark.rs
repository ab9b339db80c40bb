//! The labels of callgrind's dumps: a rank writes them as it runs, and reads them back afterwards.

use std::{fmt, str::FromStr};

/// Regions are numbered in the order in which a rank first enters them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegionNumber(pub usize);

impl RegionNumber {
    pub const OUTSIDE: Self = Self(0);
}

/// What holds after a dump. The thread that runs the routine dumps the counts of all threads, so
/// that the work of a pool goes to the region that it was done for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// Dumped for the routine's thread alone, which shows callgrind's number for that.
    RoutineStarts,
    IterationStarts,
    IterationEnds,
    RoutineEnters(RegionNumber),
    WorkerEnters(RegionNumber),
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RoutineStarts => write!(f, "mpiscope thread"),
            Self::IterationStarts => write!(f, "mpiscope start"),
            Self::IterationEnds => write!(f, "mpiscope end"),
            Self::RoutineEnters(region) => write!(f, "mpiscope routine {}", region.0),
            Self::WorkerEnters(region) => write!(f, "mpiscope worker {}", region.0),
        }
    }
}

impl FromStr for Mark {
    type Err = ();

    /// From the trigger of a dump, which has words of callgrind's before ours.
    fn from_str(trigger: &str) -> Result<Self, ()> {
        let (_, mark) = trigger.split_once("mpiscope ").ok_or(())?;
        let region = |number: &str| number.parse().map(RegionNumber).map_err(drop);
        match mark.split_once(' ').unwrap_or((mark, "")) {
            ("thread", _) => Ok(Self::RoutineStarts),
            ("start", _) => Ok(Self::IterationStarts),
            ("end", _) => Ok(Self::IterationEnds),
            ("routine", number) => region(number).map(Self::RoutineEnters),
            ("worker", number) => region(number).map(Self::WorkerEnters),
            _ => Err(()),
        }
    }
}
