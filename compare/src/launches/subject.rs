//! What was launched repeatedly.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use mpiscope_analysis::display::units;
use mpiscope_core::profile::Profile;
use serde::Serialize;

use super::record::{BenchmarkRecord, InstructionCounts};

/// What a launch measures, besides counts and bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CostKind {
    #[default]
    Time,
    Instructions,
}

impl CostKind {
    pub fn of(profile: &Profile) -> Self {
        if InstructionCounts::are_in(profile) { Self::Instructions } else { Self::Time }
    }

    /// Where a baseline keeps such launches. Those that counted are set apart, as their times would
    /// mislead whatever reads a folder for its runs.
    pub fn folder_in(self, baseline: &Path) -> PathBuf {
        match self {
            Self::Time => baseline.into(),
            Self::Instructions => baseline.join("instructions"),
        }
    }

    /// `halo (2 ranks)`, or `halo (2 ranks, instructions)`.
    pub fn title(self, name: &str, ranks: u32) -> String {
        let counted = if self == Self::Instructions { ", instructions" } else { "" };
        format!("{name} ({}{counted})", units::plural(ranks, "rank"))
    }
}

/// What was launched repeatedly: a benchmark at one rank count, or a whole program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    /// Its target and its name.
    pub benchmark: Option<(String, String)>,
    pub ranks: Option<u32>,
    pub measure: CostKind,
}

impl Subject {
    pub fn of(profile: &Profile) -> Self {
        let benchmark = BenchmarkRecord::read(profile).map(|record| (record.target, record.name));
        let ranks = benchmark.is_some().then_some(profile.expected_ranks);
        Self { benchmark, ranks, measure: CostKind::of(profile) }
    }

    pub fn benchmark(&self) -> Option<&str> {
        self.benchmark.as_ref().map(|(_, name)| name.as_str())
    }

    pub fn title(&self) -> String {
        match self.benchmark().zip(self.ranks) {
            Some((name, ranks)) => self.measure.title(name, ranks),
            None => "runs that are no benchmarks".into(),
        }
    }
}

/// A run that is named twice counts once, or it would pass for a perfect repeat.
pub fn grouped(profiles: &[Profile]) -> BTreeMap<Subject, Vec<&Profile>> {
    let mut groups: BTreeMap<Subject, Vec<&Profile>> = BTreeMap::new();
    let mut seen = BTreeSet::new();
    for profile in profiles {
        let subject = Subject::of(profile);
        let identity = (subject.clone(), &profile.run.id, profile.wall.sum, profile.measured.sum);
        if profile.run.id.is_empty() || seen.insert(identity) {
            groups.entry(subject).or_default().push(profile);
        }
    }
    groups
}
