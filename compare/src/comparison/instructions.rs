//! Decides which counts of instructions have changed, and explains that by region and function.

use std::collections::BTreeSet;

use mpiscope_core::profile::Profile;

use super::{
    launch::NamedPath,
    result::{Change, Comparison, Outcome, Regression, Verdict},
    wording::{from_to, percentage},
};
use crate::{
    budgets::Thresholds,
    launches::{BenchmarkRecord, InstructionCounts, InstructionTally, Metric, PathInstructions},
};

/// Unless a region has a threshold of its own, its change must also be this share of the whole.
const LEAST_SHARE: f64 = 0.0002;

/// An [`InstructionTally`] for one iteration.
#[derive(Clone, Copy, Debug)]
struct Amount {
    all: f64,
    unsteady: f64,
    scatter: f64,
}

/// Whose instructions a figure holds.
#[derive(Clone, Copy, Debug)]
enum ComparedRanks {
    Busiest,
    One(usize),
    All,
}

/// Each rank's instructions and the number of iterations, on the base and on the new side.
struct CountsByRank([(Vec<InstructionTally>, f64); 2]);

impl CountsByRank {
    fn of(&self, ranks: ComparedRanks) -> [Amount; 2] {
        self.0.each_ref().map(|(side, iterations)| {
            let mut sum = InstructionTally::default();
            match ranks {
                ComparedRanks::Busiest => {
                    sum = side[greatest(side.len(), |rank| side[rank].all as f64)]
                }
                ComparedRanks::One(rank) => sum = side.get(rank).copied().unwrap_or_default(),
                ComparedRanks::All => side.iter().for_each(|tally| sum += *tally),
            }
            let [all, unsteady, scatter] =
                [sum.all, sum.unsteady, sum.scatter].map(|count| count as f64 / iterations);
            Amount { all, unsteady, scatter }
        })
    }

    fn growth(&self, ranks: ComparedRanks) -> f64 {
        let [base, new] = self.of(ranks);
        new.all - base.all
    }

    fn most_grown(&self) -> usize {
        greatest(self.0[1].0.len(), |rank| self.growth(ComparedRanks::One(rank)))
    }
}

/// The lowest rank with the greatest value.
fn greatest(ranks: usize, value: impl Fn(usize) -> f64) -> usize {
    (0..ranks).rev().max_by(|&a, &b| value(a).total_cmp(&value(b))).unwrap_or(0)
}

/// One counted launch a side.
pub struct CountedSides {
    /// With its number of iterations.
    launches: [(InstructionCounts, f64); 2],
    /// Whether a loop goes round twice is chance, so what polls on either side is left out of both.
    pub polling: BTreeSet<NamedPath>,
}

impl CountedSides {
    pub fn of(base: &Profile, new: &Profile) -> Option<Self> {
        let read =
            |run| Some((InstructionCounts::read(run)?, BenchmarkRecord::iterations_of(run) as f64));
        let launches = [read(base)?, read(new)?];
        let paths = launches.iter().flat_map(|(counts, _)| &counts.paths);
        let polling = paths.filter(|own| own.polls).map(|own| own.path.clone()).collect();
        Some(Self { polling, launches })
    }

    pub fn judge(&self, comparison: &mut Comparison, thresholds: Thresholds) {
        let whole = self.within(&[]);
        for PathInstructions { path, .. } in &self.launches[1].0.paths {
            let is_in_both = self.own(0, path).is_some();
            let is_counted = self.counted_below(path).next().is_some();
            if is_in_both && is_counted {
                comparison.changes.extend(self.changes(path, &whole, thresholds));
            }
        }
        for change in comparison.changes.iter().filter(|change| change.verdict == Verdict::Worse) {
            let regression = self.explain(&comparison.name, change);
            let is_told =
                |told: &Regression| told.path == regression.path || told.cause == regression.cause;
            if !comparison.regressions.iter().any(is_told) {
                comparison.regressions.push(regression);
            }
        }
        comparison.summary = summary(&comparison.name, &comparison.changes);
        if Outcome::of(&comparison.changes) == Outcome::Inconclusive {
            comparison.suspect =
                self.cause(&[], ComparedRanks::All).filter(|path| !path.is_empty()).cloned();
        }
        if self.counted_below(&[]).next().is_none() {
            comparison.outcome = Outcome::Inconclusive;
        }
        if !self.polling.is_empty() {
            let places: Vec<String> = self.polling.iter().map(|path| place(path)).collect();
            comparison
                .notes
                .push(format!("Not counted, as part of a loop that polls: {}.", places.join(", ")));
        }
    }

    /// The figure of the busiest rank, or of another that alone got worse, and that of all ranks.
    fn changes(
        &self,
        path: &[String],
        whole: &CountsByRank,
        thresholds: Thresholds,
    ) -> Vec<Change> {
        let Some(threshold) = thresholds.of(path, Metric::Instructions) else { return Vec::new() };
        let is_own_concern = path.is_empty() || thresholds.names_path(path, Metric::Instructions);
        let least = if is_own_concern {
            0.0
        } else {
            LEAST_SHARE * whole.of(ComparedRanks::Busiest)[0].all
        };
        let here = self.within(path);
        let change = |ranks: ComparedRanks| {
            let [base, new] = here.of(ranks);
            let verdict = match verdict(base, new, (threshold * base.all).max(least)) {
                Verdict::Worse
                    if !is_own_concern && whole.growth(ranks) < here.growth(ranks) / 2.0 =>
                {
                    Verdict::Moved
                }
                verdict => verdict,
            };
            let (metric, rank) = match ranks {
                ComparedRanks::Busiest => (Metric::Instructions, None),
                ComparedRanks::One(rank) => (Metric::Instructions, Some(rank as u32)),
                ComparedRanks::All => (Metric::AllInstructions, None),
            };
            Change { rank, ..Change::exact(path, metric, [base.all, new.all], verdict) }
        };
        let (busiest, grown) =
            (change(ComparedRanks::Busiest), ComparedRanks::One(here.most_grown()));
        // What a rank has only taken over from another is no more work.
        let is_added = here.growth(ComparedRanks::All) >= here.growth(grown) / 2.0;
        let alone = Some(change(grown)).filter(|one| {
            is_added && one.verdict == Verdict::Worse && busiest.verdict != Verdict::Worse
        });
        vec![alone.unwrap_or(busiest), change(ComparedRanks::All)]
    }

    fn explain(&self, name: &str, change: &Change) -> Regression {
        let ranks = match (change.metric, change.rank) {
            (Metric::AllInstructions, _) => ComparedRanks::All,
            (_, Some(rank)) => ComparedRanks::One(rank as usize),
            (_, None) => ComparedRanks::One(self.within(&change.path).most_grown()),
        };
        let cause = self.cause(&change.path, ranks).unwrap_or(&change.path);
        let own = self.by_rank(|own| own.path == *cause);
        let rank = own.most_grown();
        let counts =
            from_to(Metric::Instructions, own.of(ComparedRanks::One(rank)).map(|one| one.all));
        let subject = if change.path.is_empty() { name.into() } else { change.path.join("/") };
        let whose = match cause {
            cause if *cause == change.path && !cause.is_empty() => "its own".into(),
            cause => format!("those of {}", place(cause)),
        };
        let mut text = format!("{subject} {}: {whose} went {counts} on rank {rank}", runs(change));
        if let Some((function, growth)) = self.grown_function(cause) {
            text += &format!(", most of all in {function} ({growth:+.0} over all ranks)");
        }
        let cause = Some(cause.clone()).filter(|path| !path.is_empty());
        Regression { path: change.path.clone(), metric: change.metric, cause, text }
    }

    /// The path, at or below this one, whose own instructions grew most.
    fn cause<'a>(&'a self, path: &'a [String], ranks: ComparedRanks) -> Option<&'a NamedPath> {
        let growth = |path: &NamedPath| self.by_rank(|own| own.path == *path).growth(ranks);
        let grown = self.counted_below(path).map(|own| (growth(&own.path), &own.path));
        grown.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, path)| path)
    }

    fn grown_function(&self, path: &[String]) -> Option<(&str, f64)> {
        let count = |side: usize, function: &str| {
            let count = self.own(side, path).and_then(|own| own.functions.get(function));
            count.map_or(0.0, |&count| count as f64 / self.launches[side].1)
        };
        let functions = self.own(1, path)?.functions.keys();
        let grown = functions.map(|name| (name.as_str(), count(1, name) - count(0, name)));
        grown.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, growth)| *growth > 0.0)
    }

    fn own(&self, side: usize, path: &[String]) -> Option<&PathInstructions> {
        self.launches[side].0.paths.iter().find(|own| own.path == path)
    }

    /// The paths of the new side, from this one down, that don't poll.
    fn counted_below<'a>(
        &'a self,
        path: &'a [String],
    ) -> impl Iterator<Item = &'a PathInstructions> {
        let paths = self.launches[1].0.paths.iter();
        paths.filter(move |own| own.path.starts_with(path) && !self.polling.contains(&own.path))
    }

    fn within(&self, path: &[String]) -> CountsByRank {
        self.by_rank(|own| own.path.starts_with(path) && !self.polling.contains(&own.path))
    }

    fn by_rank(&self, is_wanted: impl Fn(&PathInstructions) -> bool) -> CountsByRank {
        let side = |(counts, iterations): &(InstructionCounts, f64)| {
            (counts.by_rank(&is_wanted), *iterations)
        };
        CountsByRank(self.launches.each_ref().map(side))
    }
}

/// The unsteady part may double or halve by chance, so that much of a change decides nothing.
fn verdict(base: Amount, new: Amount, allowed: f64) -> Verdict {
    let growth = new.all - base.all;
    let steady = growth - (new.unsteady - base.unsteady).clamp(-new.unsteady, base.unsteady);
    let beyond_chance = allowed + base.scatter.max(new.scatter);
    match growth {
        _ if growth > allowed && steady > beyond_chance => Verdict::Worse,
        _ if growth > allowed => Verdict::Inconclusive,
        _ if growth < -allowed && steady < -beyond_chance => Verdict::Better,
        _ => Verdict::Within,
    }
}

fn summary(name: &str, changes: &[Change]) -> String {
    let Some(whole) = Change::headline(changes) else {
        return format!("the instructions of {name} are not compared");
    };
    let change = percentage(whole.change.unwrap_or(0.0), true);
    let subject = format!("the instructions of {name} on its busiest rank");
    match whole.verdict {
        Verdict::Worse | Verdict::Better => format!("{name} {}", runs(whole)),
        Verdict::Inconclusive => format!(
            "{subject} are inconclusive: {change}%, but in the allocator or a pool of threads, \
             where chance has a say"
        ),
        _ => format!("{subject} are within their threshold: {change}%"),
    }
}

/// `runs 2.0% more instructions on its busiest rank`.
fn runs(change: &Change) -> String {
    let amount = match change.change {
        Some(change) if change < 0.0 => format!("{}% fewer", percentage(-change, false)),
        Some(change) => format!("{}% more", percentage(change, false)),
        None => "new".into(),
    };
    let ranks = match (change.metric, change.rank) {
        (Metric::AllInstructions, _) => "over all ranks".into(),
        (_, Some(rank)) => format!("on rank {rank}"),
        (_, None) => "on its busiest rank".into(),
    };
    format!("runs {amount} instructions {ranks}")
}

fn place(path: &[String]) -> String {
    if path.is_empty() { "the code outside all regions".into() } else { path.join("/") }
}
