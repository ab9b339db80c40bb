//! What rows are grouped by.

use std::str::FromStr;

use mpiscope_core::{
    function::{FunctionClass, MpiFunction},
    label::Label,
    profile::Rank,
};
use serde::{Deserialize, Serialize};

use super::error::{QueryError, by_name};

/// Something to group by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Key {
    /// The whole call path.
    Path,
    /// The path's last step: a region or an MPI function, wherever it was called.
    Name,
    /// The MPI function. This leaves out regions.
    Function,
    /// The MPI function's class. This leaves out regions.
    Class,
    /// The thread's number. A saved profile knows only 0 and `workers`.
    Thread,
    /// The rank in `MPI_COMM_WORLD`.
    Rank,
    /// The host's name.
    Host,
    /// The place that made an MPI call, with its callers. This leaves out regions, and only a
    /// merged profile has it: a flush doesn't.
    Site,
    /// A function in the sampled stacks. Its time is CPU time, and its calls are its own samples. Only a
    /// merged profile has it.
    SampledFunction,
}

impl Key {
    /// Whether it splits a path by places in the code.
    #[inline]
    pub(super) fn is_place(&self) -> bool {
        matches!(self, Self::Site | Self::SampledFunction)
    }

    #[inline]
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Name => "name",
            Self::Function => "function",
            Self::Class => "class",
            Self::Thread => "thread",
            Self::Rank => "rank",
            Self::Host => "host",
            Self::Site => "site",
            Self::SampledFunction => "sampled_function",
        }
    }
}

impl FromStr for Key {
    type Err = QueryError;

    #[inline]
    fn from_str(name: &str) -> Result<Self, QueryError> {
        use Key::*;
        by_name(
            name,
            "key",
            &[Path, Name, Function, Class, Thread, Rank, Host, Site, SampledFunction],
            Self::name,
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Thread {
    Number(u32),
    Workers,
}

impl Thread {
    pub const MAIN: Self = Self::Number(0);
}

/// A row's value for one key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum KeyValue {
    Path(Vec<Label>),
    Name(Label),
    Function(MpiFunction),
    Class(FunctionClass),
    Thread(Thread),
    Rank(Rank),
    Host(String),
    /// A call site, or a sampled function.
    Place(String),
}

/// In the order of the query's keys.
pub(super) type RowKey = Vec<KeyValue>;
