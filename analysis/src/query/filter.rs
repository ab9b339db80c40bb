//! Which calls a query looks at.

use std::ops::Range;

use mpiscope_core::{
    function::{FunctionClass, MpiFunction},
    label::Label,
    profile::Rank,
};
use serde::{Deserialize, Serialize};

use super::key::Thread;

/// A condition on calls.
///
/// A step of a path is given as reports show it: `solve`, `MPI_Send`, or `Grid::new` to tell apart
/// two fns of one name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Filter {
    /// See [`Filter::path`].
    Path(Vec<String>),
    /// See [`Filter::within`].
    Within(Vec<String>),
    /// See [`Filter::names`].
    Names(Vec<String>),
    /// See [`Filter::functions`].
    Functions(Vec<MpiFunction>),
    /// See [`Filter::classes`].
    Classes(Vec<FunctionClass>),
    /// Calls on these threads.
    Threads(Threads),
    /// See [`Filter::ranks`].
    Ranks(Vec<Range<u32>>),
    /// See [`Filter::except`].
    Except(Box<Filter>),
}

/// Some of a rank's threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Threads {
    /// The one that started MPI.
    Main,
    /// All others.
    Workers,
    /// The main thread is 0, and the others follow in the order in which they first recorded.
    Number(u32),
}

#[inline]
fn strings(steps: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    steps.into_iter().map(Into::into).collect()
}

impl Filter {
    /// Exactly this path, outermost step first.
    #[inline]
    pub fn path(steps: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Path(strings(steps))
    }

    /// Paths that hold these steps in a row, at any depth: a region and everything inside it.
    #[inline]
    pub fn within(steps: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Within(strings(steps))
    }

    /// Regions and calls with one of these names, wherever they are.
    #[inline]
    pub fn names(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Names(strings(names))
    }

    /// Calls of one of these MPI functions.
    #[inline]
    pub fn functions(functions: impl IntoIterator<Item = MpiFunction>) -> Self {
        Self::Functions(functions.into_iter().collect())
    }

    /// MPI calls of one of these classes.
    #[inline]
    pub fn classes(classes: impl IntoIterator<Item = FunctionClass>) -> Self {
        Self::Classes(classes.into_iter().collect())
    }

    /// Calls on these ranks of `MPI_COMM_WORLD`.
    #[inline]
    pub fn ranks(ranks: impl IntoIterator<Item = u32>) -> Self {
        let mut ranges: Vec<Range<u32>> = Vec::new();
        for rank in ranks {
            match ranges.last_mut() {
                Some(last) if last.end == rank => last.end = rank.saturating_add(1),
                _ => ranges.push(rank..rank.saturating_add(1)),
            }
        }
        Self::Ranks(ranges)
    }

    /// The calls that `filter` leaves out.
    #[inline]
    pub fn except(filter: Self) -> Self {
        Self::Except(Box::new(filter))
    }

    /// The filter inside any number of `Except`, and whether those invert it.
    #[inline]
    pub(super) fn innermost(&self) -> (&Self, bool) {
        let (mut filter, mut inverted) = (self, false);
        while let Self::Except(inner) = filter {
            (filter, inverted) = (inner, !inverted);
        }
        (filter, inverted)
    }
}

/// Whether all filters pass. `verdict` is `None` for those that are about something else.
#[inline]
fn all_pass(filters: &[Filter], verdict: impl Fn(&Filter) -> Option<bool>) -> bool {
    filters
        .iter()
        .map(Filter::innermost)
        .all(|(filter, inverted)| verdict(filter) != Some(inverted))
}

#[inline]
pub(super) fn path_passes(filters: &[Filter], path: &[&Label]) -> bool {
    let last = path.last();
    let function = last.and_then(|label| label.function());
    let spells = |steps: &[String], labels: &[&Label]| {
        steps.len() == labels.len() && steps.iter().zip(labels).all(|(s, l)| is_named(l, s))
    };
    all_pass(filters, |filter| {
        Some(match filter {
            Filter::Path(steps) => spells(steps, path),
            Filter::Within(steps) => {
                steps.is_empty() || path.windows(steps.len()).any(|part| spells(steps, part))
            }
            Filter::Names(names) => last.is_some_and(|l| names.iter().any(|n| is_named(l, n))),
            Filter::Functions(wanted) => function.is_some_and(|f| wanted.contains(&f)),
            Filter::Classes(wanted) => function.is_some_and(|f| wanted.contains(&f.class())),
            _ => return None,
        })
    })
}

#[inline]
pub(super) fn rank_passes(filters: &[Filter], Rank(rank): Rank) -> bool {
    all_pass(filters, |filter| match filter {
        Filter::Ranks(ranges) => Some(ranges.iter().any(|range| range.contains(&rank))),
        _ => None,
    })
}

#[inline]
pub(super) fn thread_passes(filters: &[Filter], thread: Thread) -> bool {
    all_pass(filters, |filter| match filter {
        Filter::Threads(Threads::Main) => Some(thread == Thread::MAIN),
        Filter::Threads(Threads::Workers) => Some(thread != Thread::MAIN),
        Filter::Threads(Threads::Number(number)) => Some(thread == Thread::Number(*number)),
        _ => None,
    })
}

/// Accepts every name that `label::distinct_names` could give.
#[inline]
fn is_named(label: &Label, step: &str) -> bool {
    let Label::Region { name, origin } = label else { return label.name() == step };
    let is_qualified = |step: &str| {
        let qualifier = step.strip_suffix(name.as_str()).and_then(|rest| rest.strip_suffix("::"));
        let outer = qualifier.and_then(|qualifier| origin.strip_suffix(qualifier));
        outer.is_some_and(|outer| outer.is_empty() || outer.ends_with("::"))
    };
    step == name || step.strip_suffix(" (region)") == Some(name) || is_qualified(step)
}
