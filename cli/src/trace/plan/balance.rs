//! Shares some work evenly among the main threads that run it.
//!
//! A load may move between ranks, so equal totals would not do. If all ranks visit a region equally
//! often, each visit gets the mean of its kind. Any other work is shared at the moment at which it was
//! done: where 3 of 4 ranks were at it, all 4 now are, for three quarters of that time. That needs
//! nothing of the ranks' calls.

use rustc_hash::FxHashMap;

use super::factors::Factors;
use crate::{
    progress::Progress,
    trace::{
        code::{PartOfPath, Place},
        model::{Ns, TimeRange, Trace},
        paths::PathId,
        steps::{Step, Steps},
    },
};

/// From the entry to a region until its end.
#[derive(Clone, Copy, Default)]
struct Visit {
    last_step: u64,
    /// In the selected regions, and so without the MPI calls.
    ns: u64,
}

/// Those of a thread that take any time.
struct Visits<'a> {
    trace: &'a Trace,
    regions: &'a [bool],
    steps: Steps<'a>,
}

impl Iterator for Visits<'_> {
    type Item = Visit;

    fn next(&mut self) -> Option<Visit> {
        let mut visit = Visit::default();
        for step in &mut self.steps {
            if self.trace.paths.outwards(step.path).any(|path| self.regions[path.index()]) {
                let is_selected = self.regions[step.path.index()];
                visit.ns +=
                    if is_selected { self.trace.window.overlap(step.from, step.to) } else { 0 };
                visit.last_step = step.index;
            } else if visit.ns > 0 {
                break;
            }
        }
        (visit.ns > 0).then_some(visit)
    }
}

pub struct VisitMeans {
    regions: Vec<bool>,
    means_ns: Vec<f64>,
    pub ranks: usize,
}

impl VisitMeans {
    /// `None` unless all ranks that visit these regions do so equally often.
    pub fn find(trace: &Trace, regions: &[bool]) -> Option<Self> {
        let (mut sums_ns, mut ranks) = (Vec::<f64>::new(), 0);
        for thread in with_progress(trace) {
            let own =
                Visits { trace, regions, steps: Steps::of(trace, thread) }.map(|it| it.ns as f64);
            let own_ns = Vec::from_iter(own);
            match ranks {
                _ if own_ns.is_empty() => continue,
                0 => sums_ns = own_ns,
                _ if own_ns.len() != sums_ns.len() => return None,
                _ => sums_ns.iter_mut().zip(own_ns).for_each(|(sum, ns)| *sum += ns),
            }
            ranks += 1;
        }
        sums_ns.iter_mut().for_each(|ns| *ns /= ranks as f64);
        Some(Self { regions: regions.into(), means_ns: sums_ns, ranks })
    }

    pub fn follow<'a>(&'a self, trace: &'a Trace, thread: usize) -> VisitFactors<'a> {
        let visits = Visits { trace, regions: &self.regions, steps: Steps::of(trace, thread) };
        VisitFactors { visits, means_ns: &self.means_ns, last_step: 0, factor: 1.0 }
    }
}

/// Reads a visit ahead of a replay.
pub struct VisitFactors<'a> {
    visits: Visits<'a>,
    /// Of the visits to come.
    means_ns: &'a [f64],
    last_step: u64,
    factor: f64,
}

impl VisitFactors<'_> {
    pub fn of(&mut self, step: &Step) -> f64 {
        if !self.visits.regions[step.path.index()] {
            return 1.0;
        }
        while step.index > self.last_step {
            (self.last_step, self.factor) =
                match self.visits.next().zip(self.means_ns.split_off_first()) {
                    Some((visit, mean_ns)) => (visit.last_step, mean_ns / visit.ns as f64),
                    None => (u64::MAX, 1.0),
                };
        }
        self.factor
    }
}

/// How much of the work the mean rank has done by each moment.
pub struct SharedWork {
    stretch: TimeRange,
    /// At the ends of equal slots, from the start of the first.
    done_ns: Vec<f64>,
    /// By thread.
    pub own_ns: Vec<f64>,
    pub ranks: usize,
    /// That which has most of it.
    pub place: Place,
}

impl SharedWork {
    /// `factors` leave only the work that is to be shared.
    pub fn find(trace: &Trace, mut factors: Factors) -> Self {
        const SLOTS: std::ops::RangeInclusive<u64> = 1 << 12..=1 << 20;
        let stretch = trace.covered(&trace.recorded_ends());
        let slots = trace.events.saturating_mul(16).clamp(*SLOTS.start(), *SLOTS.end()) as usize;
        let slot_ns = stretch.ns().max(1) as f64 / slots as f64;
        // For the end of each slot: how the pace of work has changed in it, and what that has added by then.
        let (mut changes, mut own_ns) = (vec![[0.0; 2]; slots + 1], vec![0.0; trace.threads.len()]);
        let mut by_place: FxHashMap<Place, f64> = FxHashMap::default();
        for thread in with_progress(trace) {
            for step in Steps::of(trace, thread) {
                let effect = factors.effect(thread, &step);
                let ns = effect.factor * stretch.overlap(step.from, step.to) as f64;
                if ns == 0.0 {
                    continue;
                }
                own_ns[thread] += ns;
                *by_place.entry(effect.places[0].0).or_default() += ns;
                for (at_ns, pace) in [(step.from, effect.factor), (step.to, -effect.factor)] {
                    let since_ns = stretch.overlap(Ns::MIN, at_ns) as f64;
                    let end = ((since_ns / slot_ns) as usize + 1).min(slots);
                    changes[end][0] += pace;
                    changes[end][1] += pace * (end as f64 * slot_ns - since_ns);
                }
            }
        }
        let ranks = own_ns.iter().filter(|&&ns| ns > 0.0).count();
        let (mut pace, mut all_ns) = (0.0, 0.0);
        let done_ns = changes.into_iter().map(|[change, added_ns]| {
            all_ns += (pace * slot_ns + added_ns).max(0.0);
            pace += change;
            all_ns / ranks.max(1) as f64
        });
        let costliest = by_place.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0);
        let place = costliest.unwrap_or(Place { path: PathId::ROOT, part: PartOfPath::Whole });
        Self { stretch, done_ns: done_ns.collect(), own_ns, ranks, place }
    }

    /// What each of the ranks does of it between these two moments of the recorded run.
    pub fn between(&self, from_ns: Ns, to_ns: Ns) -> Ns {
        let slots = self.done_ns.len() - 1;
        let done_ns = |ns: Ns| {
            let at = self.stretch.overlap(Ns::MIN, ns) as f64 / self.stretch.ns().max(1) as f64
                * slots as f64;
            let slot = (at as usize).min(slots - 1);
            let [before_ns, after_ns] = [slot, slot + 1].map(|end| self.done_ns[end]);
            (before_ns + (after_ns - before_ns) * (at - slot as f64)) as Ns
        };
        done_ns(to_ns) - done_ns(from_ns)
    }

    /// Whether no rank has notably more of it than the mean.
    pub fn is_even(&self) -> bool {
        let mean_ns = self.done_ns[self.done_ns.len() - 1];
        self.own_ns.iter().all(|&ns| ns < 1.05 * mean_ns)
    }
}

fn with_progress(trace: &Trace) -> impl Iterator<Item = usize> {
    let mut progress = Progress::new("sharing the work out");
    trace.main_threads().zip(0..).map(move |(thread, done)| {
        progress.show(done, trace.ranks.len() as u64);
        thread
    })
}
