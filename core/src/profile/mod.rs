//! The profile: what one rank or many measured. It is merged and analysed in this form, and
//! [`format`](crate::format) turns it into bytes.
//!
//! It holds the call tree and the ranks' totals. All else is a [`Part`] of some measurement.

mod bin;
mod builder;
mod census;
mod code;
mod fold;
mod live;
mod measures;
mod merge;
mod model;
mod node;
mod parts;
mod place;
mod ranks;
mod run;
mod sorted;
mod tree;
mod validate;

pub use bin::RankBin;
pub use builder::{NodeRef, RankBuilder};
pub use census::{PathCensus, PathSelection};
pub(crate) use code::CodeRows;
pub use code::{CodeRow, CodeSums, PreviousCall};
pub use fold::Placement;
pub use live::{
    CommunicatorId, CommunicatorState, Ending, OpenCall, OpenRegion, RankState, ThreadState,
};
pub(crate) use measures::merge_sizes;
pub use measures::{Bytes, KnownFigures, Measures, SizeClass, SizeRow, Sums};
pub use merge::MergeError;
pub use model::{Profile, SectionTag};
pub use node::Node;
pub use parts::{Part, Parts};
pub use place::{Address, Module, ModuleIdentity, Place, SourceLine, Stack, is_mpi_library};
pub use ranks::{BinWidth, Blocks, Flow, Link, MAX_BINS, Rank, RankSet, Spread};
pub use run::{IdleMethod, Notes, RunInfo, Warning};
pub use sorted::{merge_sorted, sort_by_cost};
pub use tree::Tree;
pub use validate::{Checker, Verdict};
pub(crate) use validate::{MAX_SUM, is_ascending, require, sizes_fit, sums_fit};
