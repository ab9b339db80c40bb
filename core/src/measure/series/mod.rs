//! The run over time: each rank's compute and MPI time, and the costliest paths' self time, by slot.

mod follower;
mod profile;
mod slots;

pub use follower::SERIES_PATHS;
pub use profile::Series;
pub use slots::{PathSeries, PathSlot, RankSlot, SLOTS, SlotWidth};
