//! Which MPI functions are timed.

use mpiscope_core::function::{FunctionClass, MpiFunction, Role};
use serde::{Deserialize, Serialize};

/// A choice of MPI functions to time: `MPISCOPE_FUNCTIONS`.
///
/// The default is all but trivial queries such as `MPI_Comm_rank`. Later choices win.
///
/// ```
/// use mpiscope::{FunctionClass, Functions, MpiFunction};
///
/// let functions = Functions::none().with_class(FunctionClass::Collective).without(MpiFunction::Barrier);
/// assert!(functions.contains(MpiFunction::Bcast));
/// assert!(!functions.contains(MpiFunction::Barrier));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Functions(Vec<bool>);

fn is_worth_timing(function: MpiFunction) -> bool {
    function.role() != Role::Trivial
}

impl Default for Functions {
    fn default() -> Self {
        Self::none().set(true, is_worth_timing)
    }
}

impl Functions {
    /// No function.
    pub fn none() -> Self {
        Self(vec![false; MpiFunction::ALL.len()])
    }

    /// Every function, trivial queries too.
    pub fn all() -> Self {
        Self::none().set(true, |_| true)
    }

    /// Adds a function.
    #[must_use]
    pub fn with(self, function: MpiFunction) -> Self {
        self.set(true, |other| other == function)
    }

    /// Leaves a function out.
    #[must_use]
    pub fn without(self, function: MpiFunction) -> Self {
        self.set(false, |other| other == function)
    }

    /// Adds a class, apart from its trivial queries.
    #[must_use]
    pub fn with_class(self, class: FunctionClass) -> Self {
        self.set(true, |function| function.class() == class && is_worth_timing(function))
    }

    /// Leaves a class out.
    #[must_use]
    pub fn without_class(self, class: FunctionClass) -> Self {
        self.set(false, |function| function.class() == class)
    }

    /// Whether this function is timed.
    pub fn contains(&self, function: MpiFunction) -> bool {
        self.0.get(usize::from(function.id())) == Some(&true)
    }

    fn set(mut self, timed: bool, chosen: impl Fn(MpiFunction) -> bool) -> Self {
        for (entry, _) in
            self.0.iter_mut().zip(MpiFunction::ALL).filter(|(_, function)| chosen(**function))
        {
            *entry = timed;
        }
        self
    }

    /// A list that starts with `+` or `-` changes the default; any other starts from nothing.
    pub(super) fn parse(list: &str) -> Result<Self, String> {
        let start =
            if list.trim_start().starts_with(['+', '-']) { Self::default() } else { Self::none() };
        list.split([',', ' ']).filter(|item| !item.is_empty()).try_fold(start, |functions, item| {
            let (timed, name) = item
                .strip_prefix('-')
                .map_or((true, item.trim_start_matches('+')), |name| (false, name));
            Ok(match (name.parse(), name.parse()) {
                (Ok(function), _) if timed => functions.with(function),
                (Ok(function), _) => functions.without(function),
                (_, Ok(class)) if timed => functions.with_class(class),
                (_, Ok(class)) => functions.without_class(class),
                _ if name.eq_ignore_ascii_case("all") => functions.set(timed, |_| true),
                _ => {
                    let classes: Vec<_> =
                        FunctionClass::ALL.iter().map(|class| class.name()).collect();
                    return Err(format!(
                        "{name:?} is not an MPI function, `all` or a class ({})",
                        classes.join(", ")
                    ));
                }
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use MpiFunction::{Barrier, Bcast, Comm_rank, Send};

    use super::*;

    #[test]
    fn a_list_starts_from_nothing_or_from_the_default() {
        let timed = |list| {
            [Send, Bcast, Barrier, Comm_rank]
                .map(|function| Functions::parse(list).unwrap().contains(function))
        };
        assert_eq!(timed("collective, -MPI_Barrier"), [false, true, false, false]);
        assert_eq!(timed("-collective,+comm_rank"), [true, false, false, true]);
        assert_eq!(timed("all,-Send"), [false, true, true, true]);
    }
}
