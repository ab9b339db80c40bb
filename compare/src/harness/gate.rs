//! The baseline that a run is held against, and whether its program is launched again.

use std::{collections::BTreeMap, path::PathBuf};

use mpiscope_core::profile::Profile;

use super::{
    arguments::BenchArguments,
    baseline::{Baseline, program_id},
    failure::Fallible,
    job::Job,
};
use crate::launches::{BenchmarkRecord, CostKind, ProgramId};

pub struct Gate<'a> {
    arguments: &'a BenchArguments,
    pub baseline: Baseline,
    /// What is compared: saved launches, or those of the kept program in their place.
    pub launches: Vec<Profile>,
    /// Saved launches of the other measure, which show that the kept program has a benchmark.
    others: Vec<Profile>,
    /// `None` if no program is kept.
    kept_program: Option<ProgramId>,
    /// For each title, why its saved times were compared in place of fresh ones.
    pub not_alternated: BTreeMap<String, String>,
}

impl<'a> Gate<'a> {
    pub fn open(
        baseline: Baseline,
        benchmarks: &[&str],
        arguments: &'a BenchArguments,
    ) -> Fallible<Self> {
        baseline.ensure_exists()?;
        let [launches, others] = match arguments.measure() {
            CostKind::Time => [CostKind::Time, CostKind::Instructions],
            CostKind::Instructions => [CostKind::Instructions, CostKind::Time],
        }
        .map(|measure| baseline.load(benchmarks, measure));
        let (launches, kept_program) = (launches?, program_id(&baseline.program()).ok());
        if arguments.alternate && !launches.is_empty() && kept_program.is_none() {
            let missing = baseline.program();
            return Err(format!(
                "--alternate needs {}, which --save-baseline keeps",
                missing.display()
            )
            .into());
        }
        let (others, not_alternated) = (others.unwrap_or_default(), BTreeMap::new());
        Ok(Self { arguments, baseline, launches, others, kept_program, not_alternated })
    }

    pub fn saved(&self, benchmark: &str, ranks: u32) -> Option<&Profile> {
        self.launches.iter().find(|run| is_of(run, benchmark, ranks))
    }

    /// `None` if the saved launches will do or must do, and for a benchmark that the baseline lacks.
    pub fn program_to_launch(&mut self, job: &Job) -> Fallible<Option<PathBuf>> {
        let BenchArguments { alternate, no_alternate, append, .. } = *self.arguments;
        let saved = self.saved(&job.benchmark, job.ranks);
        let other = self.others.iter().find(|run| is_of(run, &job.benchmark, job.ranks));
        let Some(known) = saved.or(other) else { return Ok(None) };
        let is_replaced = ProgramId::read(known).is_some_and(|id| Some(id) != self.kept_program);
        let obstacle = match self.kept_program {
            _ if alternate => return Ok(Some(self.baseline.program())),
            _ if job.counts_instructions && saved.is_some() => return Ok(None),
            _ if no_alternate => "--no-alternate was given",
            _ if append => "--append adds to launches from other times",
            None => "the baseline keeps no program",
            Some(_) if is_replaced => "a later run has replaced the baseline's program",
            Some(_) => return Ok(Some(self.baseline.program())),
        };
        self.do_without_program(job, obstacle).map(|()| None)
    }

    /// Falls back on the saved launches, unless there are none or the user has insisted.
    pub fn do_without_program(&mut self, job: &Job, obstacle: &str) -> Fallible {
        if self.arguments.alternate {
            return Err(obstacle.into());
        }
        if self.saved(&job.benchmark, job.ranks).is_none() {
            let (name, title) = (&self.baseline.name, job.title());
            return Err(format!(
                "the baseline {name:?} has no results of {title}, and {obstacle}. Save them with \
                 --save-baseline, {} --instructions",
                if job.counts_instructions { "with" } else { "without" }
            )
            .into());
        }
        self.not_alternated.insert(job.title(), obstacle.into());
        Ok(())
    }

    /// Takes fresh launches of the kept program in place of the saved ones.
    pub fn replace(&mut self, job: &Job, launches: Vec<Profile>) {
        self.launches.retain(|run| !is_of(run, &job.benchmark, job.ranks));
        self.launches.extend(launches);
    }
}

pub fn is_of(run: &Profile, benchmark: &str, ranks: u32) -> bool {
    run.expected_ranks == ranks
        && BenchmarkRecord::read(run).is_some_and(|record| record.name == benchmark)
}
