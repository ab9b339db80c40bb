//! A profile's figures, ready to show. Serialised, this is the JSON summary.

mod breakdown_rows;
mod code_rows;
mod communicator_rows;
mod figures;
mod hints;
mod numbered;
mod rows;
mod sample_rows;
mod series_rows;
mod summarise;
mod trace_rows;
mod usage_rows;
mod whole;

pub use breakdown_rows::{Breakdown, BreakdownOverTime};
pub use code_rows::{Peak, SitePeaks, SiteRow};
pub use communicator_rows::{BlockRow, CommunicatorRow};
pub use figures::Figures;
pub use rows::{
    Direction, FunctionRow, IoRow, LastArrival, MainThreadTimes, MessageRow, PathKind, PathRow,
    RankRow, RegionRow, RunRow, SizeCount,
};
pub use sample_rows::{HotSpotRow, SampledFunctionRow, SamplingRow};
pub use series_rows::{PathOverTime, RankOverTime, Series};
pub use summarise::{summarise, summarise_for_text, summarise_with_trace};
pub use trace_rows::{
    CauseRow, CriticalPathRow, OffPathRow, PlaceInPath, TraceRow, WaitKind, WaitRow,
};
pub use usage_rows::{HostMemory, Memory, ThreadRow};
pub use whole::Summary;
