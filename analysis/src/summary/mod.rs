//! A profile's figures, ready to show. Serialised, this is the JSON summary.

mod code_rows;
mod figures;
mod hints;
mod numbered;
mod rows;
mod summarise;
mod whole;

pub use code_rows::{HotSpotRow, Peak, SitePeaks, SiteRow};
pub use figures::Figures;
pub use rows::{
    Direction, FunctionRow, IoRow, LastArrival, MessageRow, PathKind, PathRow, RankRow, RegionRow,
    RunRow, SizeCount,
};
pub use summarise::{summarise, summarise_for_text};
pub use whole::Summary;
