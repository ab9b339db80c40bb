//! The profile: what one rank or many measured. It is merged and analysed in this form, and
//! [`format`](crate::format) turns it into bytes.

mod all_series;
mod bin;
mod builder;
mod census;
mod cheap_code;
mod code;
mod communicators;
mod detail;
mod fold;
mod live;
mod measures;
mod merge;
mod model;
mod node;
mod place;
mod ranks;
mod run;
mod series;
mod sorted;
mod trace_cover;
mod tree;
mod usage;
mod validate;

pub use bin::RankBin;
pub use builder::{NodeRef, RankBuilder};
pub use census::{PathCensus, PathSelection};
pub use code::{CodeKind, CodeRow, CodeSums, PathCode, PreviousCall};
pub use communicators::{CommunicatorFacts, CommunicatorRow, CommunicatorShare, HomeGroup};
pub use detail::PathDetail;
pub use fold::Placement;
pub use live::{
    CommunicatorId, CommunicatorState, Ending, OpenCall, OpenRegion, RankState, ThreadState,
};
pub use measures::{Bytes, KnownFigures, Measures, SizeClass, SizeRow, Sums};
pub use merge::MergeError;
pub use model::{Profile, SectionTag};
pub use node::Node;
pub use place::{Address, Module, ModuleIdentity, Place, SourceLine, Stack};
pub use ranks::{BinWidth, Blocks, Flow, Link, MAX_BINS, Rank, RankSet, Spread};
pub use run::{IdleMethod, Notes, RunInfo, Warning};
pub use series::{PathSeries, PathSlot, RankSlot, SlotWidth};
pub use trace_cover::TraceCover;
pub use tree::Tree;
pub use usage::{
    Descheduled, ExtraRecording, PathUsage, ThreadLayout, ThreadRole, ThreadUsage, Usage,
};
