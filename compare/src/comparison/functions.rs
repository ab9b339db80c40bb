//! The sampled functions whose time differs between the sides. They explain, and never gate.

use std::collections::BTreeMap;

use mpiscope_analysis::{
    display::{functions::brief, units::duration},
    stacks::{all_functions, name_of},
};
use mpiscope_core::{measure::samples::FrameRole, profile::Profile};

use super::{
    result::{Comparison, FunctionChange},
    wording::from_to,
};
use crate::launches::{BenchmarkRecord, Metric, statistics::mean};

/// One function's CPU time in each launch of a side, and the variance that sampling alone gives their mean.
#[derive(Clone, Default)]
struct Times {
    ns: Vec<f64>,
    sampling_variance: f64,
}

impl Times {
    /// Of the mean.
    fn variance(&self) -> f64 {
        let (mean_ns, launches) = (mean(&self.ns), self.ns.len() as f64);
        let squares: f64 = self.ns.iter().map(|ns| (ns - mean_ns).powi(2)).sum();
        self.sampling_variance.max(squares / (launches * (launches - 1.0)).max(1.0))
    }
}

impl Comparison {
    /// Names the function behind a slowdown that no path accounts for, from further launches of both
    /// sides that took samples.
    pub fn explain_by_samples(&mut self, sampled: &[Vec<Profile>; 2]) {
        /// The slowdown is certain by now, so its place needs less evidence.
        const STANDARD_ERRORS: f64 = 2.0;
        let [base, new] = sampled.each_ref().map(Vec::from_iter);
        self.functions = changes_beyond([&base, &new], STANDARD_ERRORS, 0.0);
        let Some(grown) = self.functions.iter().find(|one| one.new_ns > one.base_ns) else {
            return;
        };
        let went = from_to(Metric::Time, [grown.base_ns, grown.new_ns]);
        for regression in self.regressions.iter_mut().filter(|one| one.is_unexplained_slowdown()) {
            regression.text += &format!(", most of all in {} ({went})", brief(&grown.function));
        }
    }
}

/// Those that stand clear of the noise, the largest first. Empty unless all launches have samples.
pub(super) fn changes(sides: [&[&Profile]; 2]) -> Vec<FunctionChange> {
    const STANDARD_ERRORS: f64 = 4.0;
    const LEAST_OWN_SHARE: f64 = 0.1;
    changes_beyond(sides, STANDARD_ERRORS, LEAST_OWN_SHARE)
}

fn changes_beyond(
    sides: [&[&Profile]; 2],
    standard_errors: f64,
    least_own_share: f64,
) -> Vec<FunctionChange> {
    const LEAST_SHARE_OF_ALL: f64 = 0.02;
    if sides.concat().iter().any(|profile| profile.sampling().method.is_none()) {
        return Vec::new();
    }
    let none = sides.map(|side| Times { ns: vec![0.0; side.len()], ..Times::default() });
    let mut functions = BTreeMap::<String, [Times; 2]>::new();
    for (side, launches) in sides.into_iter().enumerate() {
        for (launch, profile) in launches.iter().enumerate() {
            let divisor =
                BenchmarkRecord::iterations_of(profile) as f64 * f64::from(profile.ranks.count());
            for function in all_functions(profile) {
                let frame = function.hottest_frame();
                // An address means nothing in another build.
                if frame.role == FrameRole::Code && frame.place.function.is_some() {
                    let times = &mut functions.entry(name_of(frame)).or_insert(none.clone())[side];
                    let ns = function.own_and_libraries(|sums| sums.ns) as f64 / divisor;
                    let samples = function.own_and_libraries(|sums| sums.samples).max(1) as f64;
                    times.ns[launch] += ns;
                    times.sampling_variance += (ns / launches.len() as f64).powi(2) / samples;
                }
            }
        }
    }
    let all_ns: f64 = functions.values().map(|[base, _]| mean(&base.ns)).sum();
    let change = |(function, [base, new]): (String, [Times; 2])| {
        let (base_ns, new_ns) = (mean(&base.ns), mean(&new.ns));
        let noise_ns = standard_errors * (base.variance() + new.variance()).sqrt();
        let least_ns = noise_ns.max(least_own_share * base_ns).max(LEAST_SHARE_OF_ALL * all_ns);
        ((new_ns - base_ns).abs() > least_ns).then_some(FunctionChange {
            function,
            base_ns,
            new_ns,
        })
    };
    let mut changes: Vec<FunctionChange> = functions.into_iter().filter_map(change).collect();
    changes.sort_by(|a, b| (b.new_ns - b.base_ns).abs().total_cmp(&(a.new_ns - a.base_ns).abs()));
    changes
}

pub(super) fn in_words(changes: &[FunctionChange]) -> Option<String> {
    const MOST: usize = 5;
    let one = |it: &FunctionChange| {
        format!("{} from {} to {}", brief(&it.function), duration(it.base_ns), duration(it.new_ns))
    };
    let list = Vec::from_iter(changes.iter().take(MOST).map(one)).join("; ");
    (!changes.is_empty())
        .then(|| format!("Functions that changed, in sampled CPU time on a mean rank: {list}."))
}
