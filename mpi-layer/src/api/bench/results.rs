//! Shows, saves and judges the launches of a suite.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use mpiscope_analysis::{
    budgets::Budgets,
    compare::{
        self, CompareError, Options, Outcome, Report,
        output::{self, Format},
    },
    display::{escape::printable, units},
    launches::{BenchmarkRecord, Design, IterationPlan, statistics::median, titles},
};
use mpiscope_core::profile::Profile;

use super::{
    arguments::Arguments,
    baseline::{Baseline, Target},
    benchmark::Benchmark,
    failure::{Fallible, REGRESSION},
    job::Job,
    suite::Suite,
};

pub struct Results<'a> {
    pub root: PathBuf,
    arguments: &'a Arguments,
    target: &'a Target,
    names: Vec<&'a str>,
    budgets: Budgets,
    /// The baseline to gate on, and the one to save.
    gate: Option<Baseline>,
    destination: Option<Baseline>,
    base: Vec<Profile>,
    /// What `--append` adds to.
    earlier: Vec<Profile>,
    new: Vec<Profile>,
}

impl<'a> Results<'a> {
    /// Reads every file first, so that a fault in one costs no measurement.
    pub fn open(
        suite: &'a Suite,
        selected: &[&Benchmark],
        arguments: &'a Arguments,
        target: &'a Target,
    ) -> Fallible<Self> {
        let root = arguments.baseline_dir.clone().unwrap_or_else(|| target.baseline_root());
        let baseline = |name: Option<&str>| {
            let name = name.filter(|_| !arguments.is_quick_pass());
            name.map(|name| Baseline::new(&root, name, target)).transpose()
        };
        let load = |baseline: Option<&Baseline>| -> Fallible<Vec<Profile>> {
            let each =
                baseline.iter().flat_map(|from| selected.iter().map(|one| from.load(&one.name)));
            Ok(each.collect::<Fallible<Vec<_>>>()?.into_iter().flatten().collect())
        };
        let gate = baseline(arguments.baseline.as_deref())?;
        gate.iter().try_for_each(Baseline::ensure_exists)?;
        let destination =
            baseline(arguments.save_baseline.as_deref().or(gate.is_none().then_some("base")))?;
        let base = load(gate.as_ref())?;
        if let Some(gate) = gate.as_ref().filter(|_| arguments.alternate && !base.is_empty())
            && !gate.program().is_file()
        {
            let missing = gate.program();
            return Err(format!(
                "--alternate needs {}, which --save-baseline keeps",
                missing.display()
            )
            .into());
        }
        let file = arguments.budgets.as_deref().or(suite.budgets.as_deref());
        Ok(Self {
            arguments,
            target,
            names: suite.benchmarks.iter().map(|benchmark| benchmark.name.as_str()).collect(),
            budgets: file.map(Budgets::read).transpose()?.unwrap_or_default(),
            earlier: load(destination.as_ref().filter(|_| arguments.append))?,
            new: Vec::new(),
            root,
            gate,
            destination,
            base,
        })
    }

    /// The plan of the saved launches that new ones will be compared with or added to.
    pub fn saved_plan(&self, benchmark: &str, ranks: u32) -> Option<IterationPlan> {
        let mut saved = self.base.iter().chain(&self.earlier);
        BenchmarkRecord::read(saved.find(|run| is_of(run, benchmark, ranks))?)
            .map(|record| record.plan)
    }

    /// `None` also for a benchmark that the baseline lacks.
    pub fn program_to_alternate(&self, job: &Job) -> Option<PathBuf> {
        let is_saved = self.base.iter().any(|run| is_of(run, &job.benchmark, job.ranks));
        self.gate.as_ref().filter(|_| self.arguments.alternate && is_saved).map(Baseline::program)
    }

    /// Refuses an unlike baseline after one launch, not after all.
    pub fn ensure_alike(&self, job: &Job, first: &[Profile]) -> Fallible {
        let saved = self.base.iter().find(|run| is_of(run, &job.benchmark, job.ranks));
        let compared = saved
            .map(|saved| self.compare(std::slice::from_ref(saved), first, &Budgets::default()));
        Ok(compared.transpose().map(drop)?)
    }

    /// Takes the launches of the baseline's program, if any, and those of this one.
    pub fn add(&mut self, job: &Job, [alternated, launches]: [Vec<Profile>; 2]) -> Fallible {
        let is_this = |run: &Profile| is_of(run, &job.benchmark, job.ranks);
        if self.arguments.is_quick_pass() {
            self.say(&format!("test {} ... ok", job.title()));
            return Ok(());
        }
        if !alternated.is_empty() {
            self.base.retain(|run| !is_this(run));
            self.base.extend(alternated);
        }
        let launches: Vec<_> =
            self.earlier.extract_if(.., |run| is_this(run)).chain(launches).collect();
        self.say(&format!("{}: {}", job.title(), timing(&launches)));
        if let Some(destination) = &self.destination {
            if self.gate.is_none() && !self.arguments.append {
                self.tell_change(destination, job, &launches);
            }
            destination.save(&launches)?;
        }
        self.new.extend(launches);
        Ok(())
    }

    /// Only `--baseline` gates. What is about to be replaced is compared for information alone.
    fn tell_change(&self, replaced: &Baseline, job: &Job, launches: &[Profile]) {
        let mut saved = replaced.load(&job.benchmark).unwrap_or_default();
        saved.retain(|run| is_of(run, &job.benchmark, job.ranks));
        let report = self.compare(&saved, launches, &Budgets::default());
        for comparison in report.iter().flat_map(|report| &report.comparisons) {
            let regressions = comparison.regressions.iter().map(|found| &found.text);
            let summary = comparison.regressions.is_empty().then_some(&comparison.summary);
            for text in regressions.chain(summary) {
                self.say(&format!("  since the last {:?}: {text}", replaced.name));
            }
        }
    }

    pub fn conclude(self) -> Fallible<ExitCode> {
        if self.arguments.is_quick_pass() {
            return Ok(ExitCode::SUCCESS);
        }
        if let Some(named) =
            self.destination.as_ref().filter(|_| self.arguments.save_baseline.is_some())
        {
            named.keep_program(self.target)?;
        }
        let budgets = self.budgets.clone().for_part(&self.names, &self.new);
        let report = if self.base.is_empty() {
            budgets.ensure_thresholds_match(self.new.iter())?;
            let mut report = Report::new(budgets.check(&self.new)?);
            if self.gate.is_some() {
                report.only_in_new = titles(&self.new);
            }
            report
        } else {
            self.compare(&self.base, &self.new, &budgets)?
        };
        if self.gate.is_some()
            || !report.budgets.is_empty()
            || self.arguments.format() != Format::Text
        {
            self.say("");
            match output::write(&report, self.arguments.format(), io::stdout()) {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
                _ => {}
            }
        }
        Ok(if report.outcome == Outcome::Regression {
            REGRESSION.into()
        } else {
            ExitCode::SUCCESS
        })
    }

    fn compare(
        &self,
        base: &[Profile],
        new: &[Profile],
        budgets: &Budgets,
    ) -> Result<Report, CompareError> {
        let design = if self.arguments.alternate { Design::Alternated } else { Design::Separate };
        compare::compare(base, new, Options { design, force: self.arguments.force, budgets })
    }

    /// Goes to stderr if stdout is kept for a document.
    fn say(&self, line: &str) {
        let _ = match self.arguments.format() {
            Format::Text => writeln!(io::stdout(), "{}", printable(line)),
            _ if self.arguments.quiet => Ok(()),
            _ => writeln!(io::stderr(), "{}", printable(line)),
        };
    }
}

fn is_of(run: &Profile, benchmark: &str, ranks: u32) -> bool {
    run.expected_ranks == ranks
        && BenchmarkRecord::read(run).is_some_and(|record| record.name == benchmark)
}

/// `412 µs an iteration (398 µs to 455 µs in 15 launches of 480 iterations)`.
fn timing(launches: &[Profile]) -> String {
    let records: Vec<_> = launches.iter().filter_map(BenchmarkRecord::read).collect();
    let medians: Vec<f64> = records.iter().map(|record| record.median_ns).collect();
    let [middle, least, most] = [
        median(&medians),
        medians.iter().copied().reduce(f64::min),
        medians.iter().copied().reduce(f64::max),
    ]
    .map(|ns| units::duration(ns.unwrap_or(0.0)));
    let iterations =
        units::plural(records.first().map_or(0, |record| record.plan.iterations()), "iteration");
    match records.len() {
        1 => format!("{middle} an iteration (1 launch of {iterations})"),
        count => {
            format!("{middle} an iteration ({least} to {most} in {count} launches of {iterations})")
        }
    }
}
