//! What the benchmark harness notes in the profile of a launch.
//!
//! It lives in the profile's keys, so a baseline is an ordinary saved profile. The keys are stored
//! data: none may change its name or meaning, and JSON in them may only gain fields.

use std::{collections::BTreeMap, str::FromStr};

use mpiscope_core::profile::{Profile, Rank};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "mpiscope.bench.";

/// How often a launch runs its benchmark. All launches of a comparison follow one plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IterationPlan {
    /// Iterations before the first sample, which are neither timed nor profiled.
    pub warm_up: u64,
    pub samples: u64,
    /// Iterations in each sample.
    pub batch: u64,
}

impl IterationPlan {
    /// Many short samples: most then fit between two interruptions, and their median ignores the rest.
    pub const MOST_SAMPLES: u64 = 500;

    /// The plan that times exactly this many iterations.
    pub fn exactly(iterations: u64) -> Self {
        let samples = (1..=Self::MOST_SAMPLES)
            .rfind(|&samples| iterations.is_multiple_of(samples))
            .unwrap_or(1);
        Self { warm_up: iterations / 10, samples, batch: iterations / samples }
    }

    pub fn iterations(self) -> u64 {
        self.samples.saturating_mul(self.batch)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct BenchmarkRecord {
    /// The cargo target that holds the benchmark.
    pub target: String,
    pub name: String,
    pub plan: IterationPlan,
    /// Of one iteration, over the samples, each of which is the slowest rank's time.
    pub median_ns: f64,
    pub mean_ns: f64,
    pub min_ns: f64,
}

impl BenchmarkRecord {
    /// `None` for a run that is no benchmark.
    pub fn read(profile: &Profile) -> Option<Self> {
        let count = |name| key(profile, name).filter(|&count: &u64| count > 0);
        let time = |name| time(profile, name);
        Some(Self {
            target: key(profile, "target")?,
            name: key(profile, "name")?,
            plan: IterationPlan {
                warm_up: key(profile, "warm_up")?,
                samples: count("samples")?,
                batch: count("batch")?,
            },
            median_ns: time("median_ns")?,
            mean_ns: time("mean_ns")?,
            min_ns: time("min_ns")?,
        })
    }

    pub fn write(&self, profile: &mut Profile) {
        let keys = [
            ("target", self.target.clone()),
            ("name", self.name.clone()),
            ("warm_up", self.plan.warm_up.to_string()),
            ("samples", self.plan.samples.to_string()),
            ("batch", self.plan.batch.to_string()),
            ("median_ns", self.median_ns.to_string()),
            ("mean_ns", self.mean_ns.to_string()),
            ("min_ns", self.min_ns.to_string()),
        ];
        for (name, value) in keys {
            set_key(profile, name, value);
        }
    }

    /// What a profile's sums are divided by: 1 for a run that is no benchmark.
    pub fn iterations_of(profile: &Profile) -> u64 {
        Self::read(profile).map_or(1, |record| record.plan.iterations())
    }
}

/// How quick the machine was during a launch, by work that is the same in every version of a program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MachineSpeed {
    /// One round of the reference kernel on the slowest rank.
    pub kernel_ns: f64,
    pub barrier_ns: f64,
}

impl MachineSpeed {
    /// `None` for a run that is no benchmark, and for one from before this was measured.
    pub fn read(profile: &Profile) -> Option<Self> {
        Some(Self {
            kernel_ns: time(profile, "reference_kernel_ns")?,
            barrier_ns: time(profile, "reference_barrier_ns")?,
        })
    }

    pub fn write(self, profile: &mut Profile) {
        set_key(profile, "reference_kernel_ns", self.kernel_ns);
        set_key(profile, "reference_barrier_ns", self.barrier_ns);
    }
}

/// A checksum of the program that made a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProgramId(pub u32);

impl ProgramId {
    pub fn read(profile: &Profile) -> Option<Self> {
        key(profile, "program_crc32").map(Self)
    }

    pub fn write(self, profile: &mut Profile) {
        set_key(profile, "program_crc32", self.0);
    }
}

fn key<T: FromStr>(profile: &Profile, name: &str) -> Option<T> {
    profile.notes.keys.get(&format!("{PREFIX}{name}"))?.1.parse().ok()
}

fn time(profile: &Profile, name: &str) -> Option<f64> {
    key(profile, name).filter(|ns: &f64| ns.is_finite())
}

fn set_key(profile: &mut Profile, name: &str, value: impl ToString) {
    profile.notes.set_key(Rank(0), &format!("{PREFIX}{name}"), &value.to_string());
}

/// It holds [`InstructionCounts`] as JSON.
const INSTRUCTIONS_KEY: &str = "mpiscope.bench.instructions";

/// Of all counted iterations, outside MPI and the profiler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstructionCounts {
    /// The most threads that worked on one rank.
    pub threads: u32,
    pub paths: Vec<PathInstructions>,
    /// What decided the order of its hash maps. `None` for a count whose order was left to chance.
    #[serde(default)]
    pub seed: Option<u64>,
    /// In words, a process that did work of the benchmark's. The counts then say nothing.
    #[serde(default)]
    pub child_process: Option<String>,
}

/// What ran in a region and in none of its children.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathInstructions {
    /// Empty for what ran outside all regions.
    pub path: Vec<String>,
    /// Whether it is part of a loop that polls, so that timing decides its count.
    pub polls: bool,
    /// One for each rank.
    pub ranks: Vec<InstructionTally>,
    /// The costliest functions, summed over ranks.
    pub functions: BTreeMap<String, u64>,
    /// The costliest of the user's functions, each with the libraries that it calls.
    #[serde(default)]
    pub user_functions: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstructionTally {
    pub all: u64,
    /// The part of them that depends on chance, such as on the state in which MPI left the heap.
    pub unsteady: u64,
    /// How far `all` may be off because threads shared the work, by how much the iterations differed.
    pub scatter: u64,
}

impl std::ops::AddAssign for InstructionTally {
    fn add_assign(&mut self, other: Self) {
        self.all = self.all.saturating_add(other.all);
        self.unsteady = self.unsteady.saturating_add(other.unsteady);
        self.scatter = self.scatter.saturating_add(other.scatter);
    }
}

impl InstructionCounts {
    pub fn are_in(profile: &Profile) -> bool {
        profile.notes.keys.contains_key(INSTRUCTIONS_KEY)
    }

    /// `None` for a launch that was timed, and for counts that are damaged.
    pub fn read(profile: &Profile) -> Option<Self> {
        let counts: Self =
            serde_json::from_str(&profile.notes.keys.get(INSTRUCTIONS_KEY)?.1).ok()?;
        let has_all_ranks =
            |own: &PathInstructions| own.ranks.len() == profile.expected_ranks as usize;
        let is_whole = !counts.paths.is_empty() && profile.expected_ranks > 0;
        (is_whole && counts.paths.iter().all(has_all_ranks)).then_some(counts)
    }

    pub fn write(&self, profile: &mut Profile) {
        profile.notes.set_key(Rank(0), INSTRUCTIONS_KEY, &serde_json::json!(self).to_string());
        profile.warn("this run counted instructions under valgrind: its times mean nothing".into());
    }

    /// Each rank's sum over the paths that are wanted.
    pub fn by_rank(&self, is_wanted: impl Fn(&PathInstructions) -> bool) -> Vec<InstructionTally> {
        let mut sums =
            vec![InstructionTally::default(); self.paths.first().map_or(0, |own| own.ranks.len())];
        for own in self.paths.iter().filter(|own| is_wanted(own)) {
            sums.iter_mut().zip(&own.ranks).for_each(|(sum, tally)| *sum += *tally);
        }
        sums
    }
}
