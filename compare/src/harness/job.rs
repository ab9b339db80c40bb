//! What a launched program is asked to do.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{arguments::BenchArguments, failure::Fallible, target::Target};
use crate::launches::{CostKind, IterationPlan};

/// A benchmark without its body.
#[derive(Debug)]
pub struct BenchmarkSpec {
    pub name: String,
    pub ranks: Vec<u32>,
    pub iterations: Option<u64>,
}

impl BenchmarkSpec {
    pub fn validate(&self) -> Fallible {
        if self.ranks.is_empty() || self.ranks.contains(&0) || self.iterations == Some(0) {
            let name = &self.name;
            return Err(
                format!("{name}: a benchmark needs at least one rank and one iteration").into()
            );
        }
        Ok(())
    }

    /// The rank counts to launch it at.
    pub(super) fn rank_counts(&self, arguments: &BenchArguments, target: &Target) -> BTreeSet<u32> {
        match &arguments.ranks[..] {
            _ if target.mpi_library.is_none() => [1].into(),
            [] => self.ranks.iter().copied().collect(),
            asked => asked.iter().copied().collect(),
        }
    }
}

/// A job travels as an argument, since launchers don't all forward the environment. To libtest it
/// is a filter that matches no test.
const PREFIX: &str = "mpiscope-job=";

/// A baseline's program gets its jobs from later releases, so fields may only be added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub target: String,
    pub benchmark: String,
    pub ranks: u32,
    /// `None` leaves it to the ranks, who then fill `measurement`.
    pub plan: Option<IterationPlan>,
    pub measurement: Duration,
    pub timeout: Duration,
    /// Where rank 0 saves the profile.
    pub result: PathBuf,
    pub counts_instructions: bool,
    /// How many launches of this side came before. A count takes it as the seed of its hash maps, so
    /// each count meets another order, and the same as its partner in the baseline.
    #[serde(default)]
    pub round: u64,
    /// For a launch that only explains a slowdown, as samples disturb the times.
    #[serde(default)]
    pub samples_stacks: bool,
}

impl Job {
    pub fn new(
        target: &str,
        benchmark: &BenchmarkSpec,
        ranks: u32,
        arguments: &BenchArguments,
    ) -> Self {
        Self {
            target: target.into(),
            benchmark: benchmark.name.clone(),
            ranks,
            plan: benchmark.iterations.map(IterationPlan::exactly),
            measurement: arguments.measurement_time,
            timeout: arguments.timeout,
            result: PathBuf::new(),
            counts_instructions: arguments.measure() == CostKind::Instructions,
            round: 0,
            samples_stacks: false,
        }
    }

    /// The job that this process was launched for, if any.
    pub fn given() -> Fallible<Option<Self>> {
        from_arguments(PREFIX)
    }

    pub fn to_argument(&self) -> Fallible<String> {
        to_argument(PREFIX, self)
    }

    pub fn title(&self) -> String {
        let measure =
            if self.counts_instructions { CostKind::Instructions } else { CostKind::Time };
        measure.title(&self.benchmark, self.ranks)
    }
}

pub(super) fn to_argument(prefix: &str, job: &impl Serialize) -> Fallible<String> {
    Ok(format!("{prefix}{}", serde_json::to_string(job)?))
}

pub(super) fn from_arguments<T: DeserializeOwned>(prefix: &str) -> Fallible<Option<T>> {
    let mut arguments = std::env::args_os();
    let job =
        arguments.find_map(|argument| Some(argument.to_str()?.strip_prefix(prefix)?.to_owned()));
    let job = job.map(|json| serde_json::from_str(&json)).transpose();
    Ok(job.map_err(|error| format!("the launcher changed its program's arguments: {error}"))?)
}
