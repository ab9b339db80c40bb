//! Tells where a change can't do what its name promises.

use mpiscope_analysis::display::units::duration;

use super::{
    factors::{Factors, Rule},
    selection::Selection,
};
use crate::trace::{
    model::Trace,
    sweep::{Follower, MatchedStep},
};

struct NamedTime<'a> {
    name: &'a str,
    factors: Factors<'a>,
    main_ns: f64,
    workers_ns: f64,
}

/// The time that each of a plan's names stands for.
pub struct Reach<'a> {
    trace: &'a Trace,
    names: Vec<NamedTime<'a>>,
}

impl<'a> Reach<'a> {
    pub(super) fn new(trace: &'a Trace, names: &'a [(String, Selection)]) -> Self {
        let names = names.iter().map(|(name, selection)| {
            let factors = Factors::new(trace, vec![Rule::keeping(selection.clone())]);
            NamedTime { name, factors, main_ns: 0.0, workers_ns: 0.0 }
        });
        Self { trace, names: names.collect() }
    }

    /// A trace doesn't tell when one thread waits for another of its rank.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.names.iter().filter_map(|&NamedTime { name, main_ns, workers_ns, .. }| {
            if main_ns + workers_ns == 0.0 {
                return Some(format!("{name} takes no time in the stretch that the trace covers"));
            }
            (workers_ns > 0.01 * main_ns).then(|| {
                format!(
                    "{name} takes {} on worker threads, and a main thread's wait for those changes only \
                     with the region in which it waits",
                    duration(workers_ns)
                )
            })
        })
    }
}

impl Follower for Reach<'_> {
    type Mark = ();

    fn mark(&mut self, _: usize) {}

    fn join((): &mut (), (): &()) {}

    fn step(
        &mut self,
        thread: usize,
        MatchedStep { step, ready_ns, .. }: &MatchedStep,
        _: Option<&()>,
    ) {
        let (ns, is_main) = (
            self.trace.window.overlap(*ready_ns, step.to) as f64,
            self.trace.threads[thread].is_main(),
        );
        for NamedTime { factors, main_ns, workers_ns, .. } in &mut self.names {
            *(if is_main { main_ns } else { workers_ns }) += ns * factors.factor(thread, step);
        }
    }
}
