//! What a path has beside its own figures: the machine's usage, its communicators, and its series.

use super::{
    communicators::CommunicatorShare,
    series::PathSeries,
    usage::{ExtraRecording, PathUsage},
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PathDetail {
    /// Of each bin in which it was long enough to measure, ascending by bin index.
    pub usage: Vec<(u16, PathUsage)>,
    pub recording: ExtraRecording,
    /// Ascending by ID.
    pub communicators: Vec<CommunicatorShare>,
    /// Whether some rank spends most of this call's time on other communicators than its group's.
    pub leaves_group: bool,
    pub series: PathSeries,
    /// Calls that were counted and not timed. If there are any, the path's times are estimates.
    pub untimed_polls: u64,
}

impl PathDetail {
    pub fn merge(&mut self, other: Self) {
        PathUsage::merge_bins(&mut self.usage, other.usage);
        self.recording.add(&other.recording);
        CommunicatorShare::merge_all(&mut self.communicators, other.communicators);
        self.leaves_group |= other.leaves_group;
        self.series.merge(other.series);
        self.untimed_polls = self.untimed_polls.saturating_add(other.untimed_polls);
    }
}
