//! The changes that can be asked for, and what each does to the lengths of steps.

use std::{ops::Range, str::FromStr};

use anyhow::{bail, ensure};
use mpiscope_analysis::{
    display::units::{duration, plural},
    report::OUTSIDE_REGIONS,
};
use serde::Serialize;

use crate::trace::{PathId, PathTable, Replay, Trace, TracedThread};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scaling {
    pub name: String,
    pub factor: f64,
}

impl FromStr for Scaling {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const MOST: f64 = 1e6;
        let (name, factor) = text.rsplit_once('=').ok_or("write it as in assemble=0.5")?;
        let factor = factor.parse().ok().filter(|factor| (0.0..=MOST).contains(factor));
        let factor =
            factor.ok_or_else(|| format!("the factor must be a number from 0 to {MOST}"))?;
        Ok(Self { name: name.into(), factor })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, clap::Args)]
#[group(required = true, multiple = true)]
pub struct Changes {
    /// Multiply this region's time outside MPI, or this MPI function's time without its waiting
    #[arg(long, value_name = "NAME=FACTOR")]
    pub scale: Vec<Scaling>,
    /// Give each rank that runs this region the mean of their times
    #[arg(long, value_name = "NAME")]
    pub balance: Vec<String>,
    /// Let messages and collectives take no time once their partners are there
    #[arg(long)]
    pub ideal_network: bool,
}

impl Changes {
    /// Gives warnings about what the changes can't reach.
    pub fn apply(&self, trace: &Trace, replay: &mut Replay) -> anyhow::Result<Vec<String>> {
        let mut warnings = Vec::new();
        for name in &self.balance {
            let selection = Selection::named(&trace.paths, name)?;
            let is_region = |path| selection.has(path) && !trace.paths.label(path).is_mpi();
            ensure!(
                trace.paths.all().any(is_region),
                "{name} is no region, so it can't be balanced"
            );
            warnings.extend(out_of_reach(trace, replay, &selection, name));
            let ranks = balance(trace, &mut replay.busy_ns, &selection);
            if (1..trace.ranks.len()).contains(&ranks) {
                let ranks = plural(ranks as u64, "rank");
                warnings.push(format!("{name} is balanced only over the {ranks} that ran it"));
            }
        }
        for Scaling { name, factor } in &self.scale {
            let selection = Selection::named(&trace.paths, name)?;
            warnings.extend(out_of_reach(trace, replay, &selection, name));
            for (busy_ns, &path) in replay.busy_ns.iter_mut().zip(&trace.step_paths) {
                *busy_ns *= if selection.has(path) { *factor } else { 1.0 };
            }
        }
        if self.ideal_network {
            replay.use_ideal_network();
        }
        Ok(warnings)
    }
}

/// A trace doesn't tell when one thread waits for another of its rank.
fn out_of_reach(
    trace: &Trace,
    replay: &Replay,
    selection: &Selection,
    name: &str,
) -> Option<String> {
    let (mut main_ns, mut workers_ns) = (0.0, 0.0);
    for (index, thread) in trace.threads.iter().enumerate() {
        let steps = thread.timed_steps().filter(|&step| selection.has(trace.step_paths[step]));
        let ns: f64 = steps.map(|step| replay.busy_ns[step]).sum();
        *(if trace.is_main(index) { &mut main_ns } else { &mut workers_ns }) += ns;
    }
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
}

/// Gives the main threads that run the region the mean of their times, and says how many do. That
/// is done for each visit if all make as many, since a load may move between ranks, and else in total.
fn balance(trace: &Trace, busy_ns: &mut [f64], selection: &Selection) -> usize {
    let is_selected = |step: &usize| selection.has(trace.step_paths[*step]);
    let time = |busy_ns: &[f64], steps: &Range<usize>| -> f64 {
        steps.clone().filter(is_selected).map(|step| busy_ns[step]).sum()
    };
    let mut by_rank: Vec<Vec<Range<usize>>> =
        trace.ranks.iter().map(|rank| visits(trace, trace.main_thread(rank), selection)).collect();
    by_rank.iter_mut().for_each(|visits| visits.retain(|steps| time(busy_ns, steps) > 0.0));
    by_rank.retain(|visits| !visits.is_empty());
    if by_rank.iter().any(|visits| visits.len() != by_rank[0].len()) {
        for visits in &mut by_rank {
            let all = visits[0].start..visits[visits.len() - 1].end;
            *visits = vec![all];
        }
    }
    for visit in 0..by_rank.first().map_or(0, Vec::len) {
        let all_ns: f64 = by_rank.iter().map(|visits| time(busy_ns, &visits[visit])).sum();
        for steps in by_rank.iter().map(|visits| &visits[visit]) {
            let factor = all_ns / by_rank.len() as f64 / time(busy_ns, steps);
            steps.clone().filter(is_selected).for_each(|step| busy_ns[step] *= factor);
        }
    }
    by_rank.len()
}

/// The steps from each entry to the region until its end, with the MPI calls in it.
fn visits(trace: &Trace, thread: &TracedThread, selection: &Selection) -> Vec<Range<usize>> {
    let mut visits: Vec<Range<usize>> = Vec::new();
    for step in thread.timed_steps() {
        let path = trace.step_paths[step];
        let is_inside =
            selection.has(path) || trace.paths.outwards(path).any(|it| selection.has(it));
        match visits.last_mut() {
            Some(visit) if is_inside && visit.end == step => visit.end += 1,
            _ if is_inside => visits.push(step..step + 1),
            _ => {}
        }
    }
    visits
}

/// The paths in which a change takes effect.
struct Selection(Vec<bool>);

impl Selection {
    /// `name` is a region or an MPI function, or the end of a path, as in `solve/assemble`. A region
    /// stands for the regions within it too, but not for the MPI calls.
    fn named(paths: &PathTable, name: &str) -> anyhow::Result<Self> {
        let mut is_selected = vec![false; paths.all().len()];
        for path in paths.all().skip(1) {
            let parent = paths.parent(path);
            let is_alike = paths.label(path).is_mpi() == paths.label(parent).is_mpi();
            is_selected[path.index()] =
                is_selected[parent.index()] && is_alike || ends_with(paths, path, name);
        }
        is_selected[PathId::ROOT.index()] = name == OUTSIDE_REGIONS;
        if !is_selected.contains(&true) {
            bail!("the trace has no region or call named {name:?}; {}", choices(paths));
        }
        Ok(Self(is_selected))
    }

    fn has(&self, path: PathId) -> bool {
        self.0[path.index()]
    }
}

fn ends_with(paths: &PathTable, path: PathId, name: &str) -> bool {
    let mut rest = name;
    for step in paths.outwards(path) {
        let (shown, plain) = (paths.display_name(step), paths.label(step).name());
        let before = |spelling: &str| {
            rest.strip_suffix(spelling).filter(|it| it.is_empty() || it.ends_with('/'))
        };
        match [&shown, paths.name(step), &plain].into_iter().find_map(before) {
            None => return false,
            Some("") => return true,
            Some(outer) => rest = &outer[..outer.len() - 1],
        }
    }
    false
}

fn choices(paths: &PathTable) -> String {
    const MOST_NAMED: usize = 20;
    let regions = paths.all().filter(|&path| !paths.label(path).is_mpi());
    let mut names: Vec<String> = regions.map(|path| paths.display_name(path)).collect();
    names.sort();
    names.dedup();
    let more = if names.len() > MOST_NAMED { " and more" } else { "" };
    names.truncate(MOST_NAMED);
    format!("it has {}{more}", names.join(", "))
}
