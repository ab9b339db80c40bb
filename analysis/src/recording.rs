//! What the profiler itself has cost a run.
//!
//! Upkeep and our threads are measured. Recording a call is priced by a calibration, which has warm
//! caches where a real program leaves them cold. So the samples in our own frames count if they show more.
//! Calls cost all ranks at the same time, but readings and samples interrupt each at times of its own.

use mpiscope_core::{
    function::FunctionClass,
    profile::{Node, Profile, RankBin},
};

use crate::{
    job::share,
    stacks::{SampledStack, total},
};

/// Of a rank that does nothing but compute.
const READINGS_APART_NS: f64 = 7e6;

pub(crate) struct RecordingCosts<'a> {
    profile: &'a Profile,
    /// How many of a rank's workers record at the same time.
    side_by_side: f64,
}

/// Summed over the ranks.
pub(crate) struct TotalCost {
    /// On all threads.
    pub all_ns: u128,
    /// How much longer the ranks take.
    pub delay_ns: u128,
}

impl<'a> RecordingCosts<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let workers = |bin: &RankBin| {
            let recorded = f64::from(bin.threads) / f64::from(bin.ranks) - 1.0;
            let cores = bin.usage().map(|usage| usage.layout.cores).filter(|&cores| cores > 0);
            recorded.min(cores.map_or(f64::MAX, f64::from)).max(1.0)
        };
        Self {
            profile,
            side_by_side: profile.bins.iter().map(workers).sum::<f64>() / profile.bins.len() as f64,
        }
    }

    /// In units of a region's cost. An untimed poll takes a fifth of that. It delays the program's own
    /// work between two polls as well, which no longer overlaps with the next. So it gets half of the
    /// time between them, up to half a region's cost, and that much where the time was not measured.
    fn recorded_calls(&self, node: &Node) -> u128 {
        let untimed = node.parts.untimed_polls() as f64;
        let chores_ns: f64 = node.parts.poll_loops().iter().map(|it| it.1.chores_ns as f64).sum();
        let price = share(chores_ns / 2.0, untimed * f64::from(self.profile.run.event_cost_ns));
        let price = if node.parts.poll_loops().is_empty() { 0.5 } else { price.clamp(0.2, 0.5) };
        node.sums.calls.saturating_sub((untimed * (1.0 - price)) as u128)
    }

    /// On all threads.
    pub fn of_path_ns(&self, node: &Node) -> u128 {
        let extra = node.parts.recording();
        (self.recorded_calls(node) + u128::from(extra.on_main) + u128::from(extra.on_workers))
            * u128::from(self.profile.run.event_cost_ns)
    }

    /// How much longer the ranks take for it, summed over them.
    pub fn delay_of_path_ns(&self, node: &Node) -> f64 {
        let (sums, extra, calls) =
            (&node.sums, node.parts.recording(), self.recorded_calls(node) as f64);
        // A region that workers only enter as their caller's has all its calls on the main thread.
        let on_workers = match extra.entries > 0 && sums.main_ns > 0 {
            true => 0.0,
            false => calls * sums.worker_ns() as f64 / sums.total_ns.max(1) as f64,
        };
        let on_main = calls - on_workers + extra.on_main as f64;
        (on_main + (on_workers + extra.on_workers as f64) / self.side_by_side)
            * f64::from(self.profile.run.event_cost_ns)
    }

    /// `in_waits_ns` is the cost of the polls that wait for another rank, which delays nobody.
    pub fn total(&self, in_waits_ns: f64) -> TotalCost {
        let Profile { bins, nodes, .. } = self.profile;
        let usages = bins.iter().flat_map(|bin| bin.usage());
        let measuring_ns: u128 = usages.map(|usage| u128::from(usage.profiler_ns)).sum();
        let (mut samples, mut sampled_ns, mut on_main_ns) = (0, 0, 0);
        for path in self.profile.path_parts() {
            path.stacks().each_stack(&mut |frames, bins| {
                samples += total(bins, |sums| sums.samples);
                if SampledStack::of(frames).is_none() {
                    sampled_ns += total(bins, |sums| sums.ns);
                    on_main_ns += total(bins, |sums| sums.main_ns);
                }
            });
        }
        let priced_ns =
            nodes.iter().map(|node| self.of_path_ns(node)).fold(0, u128::saturating_add);
        let priced_delay_ns: f64 = nodes.iter().map(|node| self.delay_of_path_ns(node)).sum();
        TotalCost {
            all_ns: measuring_ns.saturating_add(priced_ns.max(sampled_ns)),
            delay_ns: (measuring_ns + self.passed_on_ns(measuring_ns as f64, samples) as u128)
                .saturating_add(
                    (priced_delay_ns as u128).max(on_main_ns).saturating_sub(in_waits_ns as u128),
                ),
        }
    }

    /// What ranks wait for each other's interruptions: a step is held up if any of its ranks has one.
    fn passed_on_ns(&self, measuring_ns: f64, samples: u128) -> f64 {
        let Profile { bins, nodes, ranks, .. } = self.profile;
        // Without the kernel's counts, the pace of the readings is not known.
        if bins.iter().all(|bin| bin.activity().is_none()) {
            return 0.0;
        }
        let can_idle = |node: &&Node| node.label.function().is_some_and(|it| it.role().can_idle());
        let meetings = || nodes.iter().filter(can_idle);
        let steps: f64 = meetings().map(|it| it.sums.calls as f64).sum();
        let busiest = self.profile.communicators().iter().max_by_key(|row| row.sums.calls);
        let members =
            busiest.map(|it| it.facts.size).filter(|&size| size > 0).unwrap_or(ranks.count());
        let ranks_in = |node: &Node| match node.label.function().map(|it| it.class()) {
            Some(FunctionClass::Collective) => f64::from(members),
            _ => f64::from(ranks.count().min(2)),
        };
        let ranks_in_steps: f64 = meetings().map(|it| it.sums.calls as f64 * ranks_in(it)).sum();
        let readings =
            bins.iter().map(|bin| bin.measured_ns as f64).sum::<f64>() / READINGS_APART_NS;
        let interruptions = (samples as f64 + readings).max(1.0);
        let (of_one, idle_ns) =
            (share(interruptions, steps), meetings().map(|it| it.sums.idle_ns as f64).sum());
        let of_any = 1.0 - (1.0 - of_one).powf(ranks_in_steps / steps.max(1.0));
        // A rank that would have waited anyway makes up for some of it.
        let each_ns = measuring_ns / interruptions;
        let felt_ns = each_ns * share(each_ns, each_ns + idle_ns / steps.max(1.0));
        (steps * (of_any - of_one) * felt_ns).min(idle_ns)
    }
}
