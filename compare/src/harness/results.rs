//! Shows, saves and judges the launches of a suite.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    slice,
};

use mpiscope_analysis::display::{escape::printable, units};
use mpiscope_core::profile::Profile;

use super::{
    arguments::BenchArguments,
    baseline::{Baseline, Gate, is_of, program_id},
    failure::Fallible,
    job::Job,
    target::Target,
};
use crate::{
    budgets::BudgetRules,
    comparison::{
        self, CompareError, CompareOptions, Comparison, ComparisonReport, InstructionTable, output,
    },
    launches::{BenchmarkRecord, Design, IterationPlan, ProgramId, grouped, statistics::median},
};

pub struct Results<'a> {
    pub(super) root: PathBuf,
    pub(super) gate: Option<Gate<'a>>,
    /// By title, launches of both programs that took samples.
    pub(super) sampled: BTreeMap<String, [Vec<Profile>; 2]>,
    arguments: &'a BenchArguments,
    target: &'a Target,
    names: Vec<&'a str>,
    budgets: BudgetRules,
    /// The baseline to save, and the program that goes into it.
    destination: Option<(Baseline, ProgramId)>,
    /// What `--append` adds to.
    earlier: Vec<Profile>,
    new: Vec<Profile>,
}

impl<'a> Results<'a> {
    /// Reads every file first, so that a fault in one costs no measurement.
    pub(super) fn open(
        names: Vec<&'a str>,
        budgets: Option<&Path>,
        arguments: &'a BenchArguments,
        target: &'a Target,
    ) -> Fallible<Self> {
        let root = arguments.baseline_dir.clone().unwrap_or_else(|| target.baseline_root());
        let baseline = |name: Option<&str>| {
            let name = name.filter(|_| !arguments.is_quick_pass());
            name.map(|name| Baseline::new(&root, name, target)).transpose()
        };
        let selected: Vec<&str> =
            names.iter().copied().filter(|name| arguments.selects(name)).collect();
        let gate = baseline(arguments.baseline.as_deref())?;
        let gate = gate.map(|baseline| Gate::open(baseline, &selected, arguments)).transpose()?;
        let destination =
            baseline(arguments.save_baseline.as_deref().or(gate.is_none().then_some("base")))?;
        let earlier = destination.as_ref().filter(|_| arguments.append);
        let earlier = earlier.map(|baseline| baseline.load(&selected, arguments.measure()));
        let program = destination.as_ref().map(|_| program_id(&target.program)).transpose()?;
        let file = arguments.budgets.as_deref().or(budgets);
        Ok(Self {
            arguments,
            target,
            names,
            budgets: file.map(BudgetRules::read).transpose()?.unwrap_or_default(),
            earlier: earlier.transpose()?.unwrap_or_default(),
            new: Vec::new(),
            sampled: BTreeMap::new(),
            destination: destination.zip(program),
            root,
            gate,
        })
    }

    /// The plan of the saved launches that new ones will be compared with or added to.
    pub fn saved_plan(&self, benchmark: &str, ranks: u32) -> Option<IterationPlan> {
        let earlier = || self.earlier.iter().find(|run| is_of(run, benchmark, ranks));
        let saved = self.gate.as_ref().and_then(|gate| gate.saved(benchmark, ranks));
        Some(BenchmarkRecord::read(saved.or_else(earlier)?)?.plan)
    }

    /// Refuses an unlike baseline after one launch, not after all.
    pub fn ensure_alike(&self, job: &Job, first: &[Profile]) -> Fallible {
        let saved = self.gate.as_ref().and_then(|gate| gate.saved(&job.benchmark, job.ranks));
        let compared =
            saved.map(|saved| self.compare(slice::from_ref(saved), first, &BudgetRules::default()));
        Ok(compared.transpose().map(drop)?)
    }

    /// The verdict on the launches so far. `None` if there is nothing to compare them with.
    pub(super) fn preview(
        &self,
        job: &Job,
        [alternated, new]: &[Vec<Profile>; 2],
    ) -> Option<Comparison> {
        let saved = if alternated.is_empty() { &self.gate.as_ref()?.launches } else { alternated };
        let base = Vec::from_iter(saved.iter().filter(|run| is_of(run, &job.benchmark, job.ranks)));
        base.first()?;
        comparison::compare_launches(&base, &Vec::from_iter(new), self.options(&self.budgets)).ok()
    }

    /// Takes the launches of the baseline's program, if any, and those of this one.
    pub fn add(&mut self, job: &Job, [alternated, mut launches]: [Vec<Profile>; 2]) -> Fallible {
        if self.arguments.is_quick_pass() {
            self.say(&format!("test {} ... ok", job.title()));
            return Ok(());
        }
        if let Some(gate) = self.gate.as_mut().filter(|_| !alternated.is_empty()) {
            gate.replace(job, alternated);
        }
        if let Some((_, program)) = self.destination {
            launches.iter_mut().for_each(|launch| program.write(launch));
        }
        let earlier = self.earlier.extract_if(.., |run| is_of(run, &job.benchmark, job.ranks));
        let launches: Vec<_> = earlier.chain(launches).collect();
        let counted = launches.first().and_then(InstructionTable::of);
        let cost = counted.as_ref().and_then(instructions).unwrap_or_else(|| timing(&launches));
        self.say(&format!("{}: {cost}", job.title()));
        if let Some((destination, _)) = &self.destination {
            if self.gate.is_none() && !self.arguments.append {
                self.tell_change(destination, job, &launches);
            }
            destination.save(&launches)?;
        }
        self.new.extend(launches);
        Ok(())
    }

    /// Takes the one launch of a target that runs under the user's launcher.
    pub fn add_in_place(&mut self, job: &Job, launch: Profile) -> Fallible {
        if let Some(gate) = &mut self.gate {
            gate.not_alternated.insert(job.title(), "the target runs under a launcher".into());
        }
        self.add(job, [Vec::new(), vec![launch]])
    }

    /// Only `--baseline` gates. What is about to be replaced is compared for information alone.
    fn tell_change(&self, replaced: &Baseline, job: &Job, launches: &[Profile]) {
        let mut saved =
            replaced.load(&[&job.benchmark], self.arguments.measure()).unwrap_or_default();
        saved.retain(|run| is_of(run, &job.benchmark, job.ranks));
        let report = self.compare(&saved, launches, &BudgetRules::default());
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
        if let Some((destination, _)) = &self.destination {
            destination.keep_program(self.target)?;
        }
        let report = self.report()?;
        let is_news = self.gate.is_some()
            || report != ComparisonReport::of_one_side(&[], &BudgetRules::default())?;
        let written = if self.arguments.feeds_tracker() {
            if is_news {
                let _ = output::write(&report, self.arguments.format(), io::stderr());
            }
            comparison::write_github_action_benchmark(&self.new, io::stdout())
        } else if is_news || self.arguments.writes_document() {
            self.say("");
            output::write(&report, self.arguments.format(), io::stdout())
        } else {
            Ok(())
        };
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(report.outcome.exit_code()),
        }
    }

    fn report(&self) -> Fallible<ComparisonReport> {
        let budgets = self.budgets.clone().for_part(&self.names, &self.new);
        let mut report = match &self.gate {
            Some(gate) if !gate.launches.is_empty() => {
                self.compare(&gate.launches, &self.new, &budgets)?
            }
            _ => {
                budgets.ensure_thresholds_match(self.new.iter())?;
                let subjects = grouped(&self.new).into_keys().filter(|_| self.gate.is_some());
                let only_in_new = subjects.map(|subject| subject.title()).collect();
                ComparisonReport {
                    only_in_new,
                    ..ComparisonReport::of_one_side(&self.new, &budgets)?
                }
            }
        };
        if let Some(gate) = &self.gate {
            report.base = Some(format!("the baseline {:?}", gate.baseline.name));
            report.new = Some("this build".into());
        }
        for comparison in &mut report.comparisons {
            let title = comparison.measure.title(&comparison.name, comparison.ranks);
            self.sampled
                .get(&title)
                .into_iter()
                .for_each(|sides| comparison.explain_by_samples(sides));
        }
        Ok(if self.gate.is_some() { self.arguments.acceptance.apply_to(report) } else { report })
    }

    fn compare(
        &self,
        base: &[Profile],
        new: &[Profile],
        budgets: &BudgetRules,
    ) -> Result<ComparisonReport, CompareError> {
        comparison::compare(base, new, self.options(budgets))
    }

    fn options<'b>(&'b self, budgets: &'b BudgetRules) -> CompareOptions<'b> {
        let options = CompareOptions {
            force: self.arguments.force,
            ..CompareOptions::new(Design::Separate, budgets)
        };
        let against_gate = self.gate.as_ref().map(|gate| CompareOptions {
            design: Design::Alternated,
            not_alternated: &gate.not_alternated,
            ..options
        });
        against_gate.unwrap_or(options)
    }

    /// Goes to stderr if stdout is kept for a document.
    fn say(&self, line: &str) {
        let _ = match self.arguments.writes_document() {
            false => writeln!(io::stdout(), "{}", printable(line)),
            true if self.arguments.quiet => Ok(()),
            true => writeln!(io::stderr(), "{}", printable(line)),
        };
    }
}

/// `4202400 an iteration on the busiest rank, and 8404800 on all`.
fn instructions(counted: &InstructionTable) -> Option<String> {
    if let Some(child) = &counted.child_process {
        return Some(comparison::uncounted_work(child));
    }
    let whole = counted.rows.first()?;
    Some(format!(
        "{:.0} an iteration on the busiest rank, and {:.0} on all",
        whole.busiest, whole.all_ranks
    ))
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
