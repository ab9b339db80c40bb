//! What one step of a call path is called.

use std::{borrow::Cow, sync::Arc};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::function::{AnyFunction, MpiFunction, NewerFunction};

/// One step of a call path. Ranks merge by label, so it holds nothing local to a process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Label {
    Region {
        name: String,
        /// The module or type that holds the fn, which keeps two fns of one name apart.
        /// Empty where the user chose the name.
        origin: String,
    },
    Function(MpiFunction),
    /// IDs are only ever appended, so these sort where their writer put them.
    NewerFunction(Arc<NewerFunction>),
    /// The barrier that the phase of this name asked for.
    PhaseBarrier(String),
    /// Whatever lay beyond the recorder's limits.
    Overflow,
}

impl Label {
    /// A region that the user named.
    pub fn region(name: impl Into<String>) -> Self {
        Self::Region { name: name.into(), origin: String::new() }
    }

    pub fn function(&self) -> Option<MpiFunction> {
        match self {
            Self::Function(function) => Some(*function),
            _ => None,
        }
    }

    pub fn any_function(&self) -> Option<AnyFunction> {
        match self {
            Self::NewerFunction(function) => Some(AnyFunction::Newer(function.clone())),
            other => other.function().map(AnyFunction::Known),
        }
    }

    /// Whether time under this label is MPI time.
    pub fn is_mpi(&self) -> bool {
        matches!(self, Self::Function(_) | Self::NewerFunction(_) | Self::PhaseBarrier(_))
    }

    /// The plain name, which another label may share: see [`distinct_names`].
    pub fn name(&self) -> Cow<'_, str> {
        match self {
            Self::Region { name, .. } => name.into(),
            Self::Function(function) => function.name().into(),
            Self::NewerFunction(function) => function.name.as_str().into(),
            Self::PhaseBarrier(phase) => format!("{phase} (barrier)").into(),
            Self::Overflow => "[overflow]".into(),
        }
    }

    /// What people see for the name that [`distinct_names`] gave: `Grid::new`, and not `new`.
    pub fn display_name(&self, distinct: &str) -> String {
        let Self::Region { name, .. } = self else { return distinct.into() };
        let qualified = self.qualified(1);
        let holder = qualified
            .strip_suffix(name.as_str())
            .and_then(|holder| holder.strip_suffix("::"))
            .filter(|_| distinct == name);
        // The holder is `Grid<T>`, `<app::Grid<T> as app::Solver>`, or a module.
        let of_type = holder.and_then(|holder| {
            holder.trim_start_matches('<').split([' ', '<', '>']).next()?.rsplit("::").next()
        });
        match of_type.filter(|of_type| of_type.starts_with(char::is_uppercase)) {
            Some(of_type) => format!("{of_type}::{name}"),
            None => distinct.into(),
        }
    }

    /// The name with the last `segments` parts of its origin before it.
    fn qualified(&self, segments: usize) -> String {
        let Self::Region { name, origin } = self else { return self.name().into() };
        if origin.is_empty() {
            return name.clone();
        }
        // Never within brackets, as in `<app::Grid as app::Solver>`.
        let is_outside = |&(at, _): &(usize, &str)| {
            origin[at..].matches('<').count() == origin[at..].matches('>').count()
        };
        let cut = origin.rmatch_indices("::").filter(is_outside).nth(segments - 1);
        format!("{}::{name}", &origin[cut.map_or(0, |(at, _)| at + 2)..])
    }
}

impl From<AnyFunction> for Label {
    fn from(function: AnyFunction) -> Self {
        match function {
            AnyFunction::Known(function) => Self::Function(function),
            AnyFunction::Newer(function) => Self::NewerFunction(function),
        }
    }
}

/// A name for each of these different labels, qualified only as far as it takes to tell them apart.
pub fn distinct_names(labels: &[&Label]) -> Vec<String> {
    const MOST_SEGMENTS: usize = 8;
    let mut names: Vec<String> = labels.iter().map(|label| label.name().into()).collect();
    for segments in (1..=MOST_SEGMENTS).chain([usize::MAX]) {
        let clashes = clashing(&names);
        if clashes.is_empty() {
            return names;
        }
        for index in clashes {
            names[index] = labels[index].qualified(segments);
        }
    }
    // What is left is a region named like an MPI function or one of our own rows.
    for index in clashing(&names) {
        if matches!(labels[index], Label::Region { .. }) {
            names[index].push_str(" (region)");
        }
    }
    names
}

fn clashing(names: &[String]) -> Vec<usize> {
    if names.len() < 2 {
        return Vec::new();
    }
    let mut uses: FxHashMap<&str, usize> = FxHashMap::default();
    for name in names {
        *uses.entry(name).or_default() += 1;
    }
    (0..names.len()).filter(|&index| uses[names[index].as_str()] > 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_is_shown_with_its_type() {
        for (origin, distinct, shown) in [
            ("app::Grid", "new", "Grid::new"),
            ("app::Grid<app::Cell>", "new", "Grid::new"),
            ("<app::Grid<T> as app::Solver>", "new", "Grid::new"),
            ("app::a::Grid", "a::Grid::new", "a::Grid::new"),
            ("app::grid", "new", "new"),
            ("", "new", "new"),
        ] {
            let label = Label::Region { name: "new".into(), origin: origin.into() };
            assert_eq!(label.display_name(distinct), shown);
        }
    }

    #[test]
    fn names_are_qualified_only_as_far_as_needed() {
        let of =
            |origin: &str, name: &str| Label::Region { name: name.into(), origin: origin.into() };
        let labels = [
            of("app::Grid", "new"),
            of("app::Mesh<app::Cell>", "new"),
            of("app::a::io", "run"),
            of("app::b::io", "run"),
            of("app", "solve"),
            Label::region("MPI_Send"),
            Label::Function(MpiFunction::Send),
        ];
        assert_eq!(
            distinct_names(&labels.iter().collect::<Vec<_>>()),
            [
                "Grid::new",
                "Mesh<app::Cell>::new",
                "a::io::run",
                "b::io::run",
                "solve",
                "MPI_Send (region)",
                "MPI_Send"
            ]
        );
    }
}
