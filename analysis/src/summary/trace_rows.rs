//! What the `mpiscope` command works out from a run's trace.

use serde::Serialize;

use crate::{code::Place, display::functions::brief};

/// What the figures of a trace stand on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct TraceRow {
    /// Those whose traces could be read.
    pub ranks: u32,
    /// How many they hold.
    pub events: u64,
    /// The start of the stretch that they all cover, from the end of `MPI_Init`.
    pub from_ns: u64,
    /// Its end.
    pub to_ns: u64,
    /// Whether that is the whole run, on all ranks.
    pub is_whole: bool,
    /// Whether that is what the profile covers, whose idle times are then the trace's.
    pub covers_profile: bool,
    /// The efficiency's factor for serialisation, within this stretch.
    pub serialisation: Option<f64>,
    /// The efficiency's factor for transfer, within this stretch.
    pub transfer: Option<f64>,
    /// The calls that, by the aligned clocks, ended before a partner began.
    pub corrected_calls: u64,
    /// The furthest that one of them was moved.
    pub clock_correction_ns: u64,
}

/// Where time outside all regions lies. Both are `None` in a region, and where nothing tells.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PlaceInPath {
    /// The user's function that samples show.
    pub function: Option<Place>,
    /// Without samples, the site of the call that ends the work.
    pub before: Option<Place>,
}

impl PlaceInPath {
    /// As a report names it, with the means to spell a path.
    pub fn spelt(&self, path: &[String], spell: &dyn Fn(&[String]) -> String) -> String {
        match (self.function.as_ref().and_then(|it| it.function.as_deref()), &self.before) {
            (Some(function), _) => brief(function),
            (None, Some(site)) => format!("before {}", site.briefly()),
            (None, None) => spell(path),
        }
    }
}

/// One rank's self time in one place, as far as it lies on the critical path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CriticalPathRow {
    /// Empty for the time outside all regions.
    pub path: Vec<String>,
    /// Where in that time.
    #[serde(flatten)]
    pub place: PlaceInPath,
    /// In `MPI_COMM_WORLD`.
    pub rank: u32,
    /// It holds no waiting.
    pub ns: u64,
}

/// Costly work that can't shorten the run, as most of it is off the critical path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct OffPathRow {
    /// Empty for the time outside all regions.
    pub path: Vec<String>,
    /// Where in that time.
    #[serde(flatten)]
    pub place: PlaceInPath,
    /// The rank that it takes longest.
    pub rank: u32,
    /// That rank's self time there.
    pub ns: u64,
    /// The part of it that is off the critical path.
    pub off_path_ns: u64,
    /// The waiting that it would use up if it grew, before it alone set the pace.
    pub slack_ns: u64,
}

/// What a call has waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    /// A receive or a probe, for the send.
    LateSender,
    /// A send, for the receive.
    LateReceiver,
    /// A collective, for a member.
    Collective,
    /// A call on a window, for the holder of a lock, or for its target to call MPI.
    Lock,
    /// The end of the run, for the last rank.
    Finalize,
}

/// One rank's waits of one kind in one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct WaitRow {
    /// It ends in the MPI function.
    pub path: Vec<String>,
    /// The rank that waited.
    pub rank: u32,
    /// What for.
    pub kind: WaitKind,
    /// The calls that waited.
    pub count: u64,
    /// On all threads.
    pub ns: u64,
    /// The partner that it waited for longest, which may itself have been held up.
    pub late_rank: u32,
    /// The largest four, costliest first.
    pub causes: Vec<CauseRow>,
}

/// The waiting that one rank's time in one place has caused, directly or through other ranks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CauseRow {
    /// In `MPI_COMM_WORLD`.
    pub rank: u32,
    /// Empty for the time outside all regions.
    pub path: Vec<String>,
    /// Where in that time.
    #[serde(flatten)]
    pub place: PlaceInPath,
    /// Summed over the ranks that waited.
    pub ns: u64,
}
