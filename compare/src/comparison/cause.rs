//! Finds the path that accounts for a slowdown.

use super::{
    launch::{NamedPath, PathFigures, Sides},
    result::Change,
};
use crate::launches::{
    Metric,
    statistics::{Shift, typical},
};

/// The chance that noise alone makes one path a suspect.
const RISK: f64 = 0.05;

/// The shares of the slowdown that a region, or failing that any path, must account for.
const SHARE_OF_REGION: f64 = 0.3;
const SHARE_OF_ANY: f64 = 0.2;

struct Suspect<'a> {
    path: &'a NamedPath,
    is_mpi: bool,
    growth_ns: f64,
    /// The least growth that the launches support.
    certain_ns: f64,
}

/// The path, at or below the slower one, whose own time grew most.
///
/// A rank that computes longer makes the others wait as much longer in MPI, so a region that
/// accounts for the slowdown is preferred to any MPI call.
pub fn find<'a>(sides: &'a Sides, slower: &Change) -> Option<&'a NamedPath> {
    let slowdown_ns = cost_ns(sides, slower);
    let measures: [fn(&PathFigures) -> f64; 3] =
        [|path| path.own_time, |path| path.undisturbed_own_time, |path| path.least_own_time];
    let mut suspects = Vec::new();
    for (path, figures) in
        sides.paths().into_iter().filter(|(path, _)| path.starts_with(&slower.path))
    {
        for measure in measures {
            let [base, new] = sides.figures(path, measure);
            let shift = Shift::difference(&base, &new, sides.design)?;
            let (is_mpi, [certain_ns, _]) = (figures.function.is_some(), shift.interval(RISK));
            suspects.push(Suspect { path, is_mpi, growth_ns: shift.estimate, certain_ns });
        }
    }
    suspects.retain(|suspect| suspect.certain_ns > 0.0);
    suspects.sort_by(|a, b| b.certain_ns.total_cmp(&a.certain_ns));
    let accounts = |suspect: &Suspect, share: f64| suspect.growth_ns >= share * slowdown_ns;
    let region = suspects.iter().find(|one| !one.is_mpi && accounts(one, SHARE_OF_REGION));
    region.or_else(|| suspects.iter().find(|one| accounts(one, SHARE_OF_ANY))).map(|one| one.path)
}

/// Where a slowdown that is not certain most likely lies: the path whose own time grew most, and as
/// in [`find`] a region before an MPI call.
pub fn likeliest(sides: &Sides) -> Option<&NamedPath> {
    let growth_ns = |path: &NamedPath| {
        let own_time = |path: &PathFigures| path.undisturbed_own_time;
        let [base, new] = sides.figures(path, own_time).map(|side| typical(&side));
        new - base
    };
    let mut grown: Vec<_> =
        sides.paths().into_iter().map(|(path, figures)| (growth_ns(path), path, figures)).collect();
    grown.sort_by(|a, b| b.0.total_cmp(&a.0));
    let most @ &(most_ns, ..) = grown.first().filter(|(growth_ns, ..)| *growth_ns > 0.0)?;
    let mut notable = grown.iter().take_while(|one| one.0 >= SHARE_OF_REGION * most_ns);
    Some(notable.find(|(.., figures)| figures.function.is_none()).unwrap_or(most).1)
}

/// The figure that shows best how the path got slower: all its calls, its worst ones, or its total.
/// `None` for a path that is new.
pub fn telling_figure(
    sides: &Sides,
    path: &[String],
    slower: &Change,
) -> Option<(Metric, [f64; 2])> {
    let figure = |metric| Some((metric, sides.typical(path, metric)?));
    let total @ (_, [base_ns, new_ns]) = figure(Metric::Time)?;
    let growth_ns = cost_ns(sides, slower).min(new_ns - base_ns);
    let explains = |(_, [base, new]): &(Metric, [f64; 2])| {
        new > base && (new - base) * calls(sides, path) >= growth_ns / 3.0
    };
    let quantiles = [Metric::Median, Metric::Tail].into_iter().filter_map(figure);
    Some(quantiles.into_iter().find(explains).unwrap_or(total))
}

/// What a change adds to the run, or to an iteration.
fn cost_ns(sides: &Sides, slower: &Change) -> f64 {
    let calls = match slower.metric {
        Metric::Median if !slower.path.is_empty() => calls(sides, &slower.path),
        Metric::Tail => calls(sides, &slower.path) / 100.0,
        _ => 1.0,
    };
    slower.base * slower.change.unwrap_or(0.0) * calls
}

fn calls(sides: &Sides, path: &[String]) -> f64 {
    typical(&sides.figures(path, |path| path.calls)[0])
}
