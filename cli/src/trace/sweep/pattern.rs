//! Which way the data of each kind of collective goes.

use std::sync::LazyLock;

use mpiscope_core::function::{FunctionClass, MpiFunction};

use crate::trace::activity::stem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataFlow {
    AllToAll,
    FromRoot,
    ToRoot,
    Prefix,
    Neighbours,
    /// A library may or may not make the members wait for each other: in MPI-IO, in a fence, and
    /// where a communicator, a window or a persistent request is made.
    Loose,
}

#[derive(Clone, Copy, Debug)]
pub struct CollectivePattern {
    pub flow: DataFlow,
    /// False where a member may have nothing to get from another, as in the `v` and `w` calls.
    pub is_certain: bool,
    pub has_data: bool,
}

impl CollectivePattern {
    /// Only a phase's barrier has no function. A persistent collective goes by the call that has made it.
    pub fn of(function: Option<MpiFunction>) -> Self {
        static ALL: LazyLock<Vec<CollectivePattern>> = LazyLock::new(|| {
            MpiFunction::ALL.iter().map(|&it| CollectivePattern::by_name(it)).collect()
        });
        ALL[usize::from(function.unwrap_or(MpiFunction::Barrier).id())]
    }

    pub const LOOSE: Self = Self { flow: DataFlow::Loose, is_certain: false, has_data: false };

    fn by_name(function: MpiFunction) -> Self {
        if function.class() != FunctionClass::Collective {
            return Self::LOOSE;
        }
        let operation = operation(function);
        let (flow, is_certain) = match &*operation {
            "barrier" | "allreduce" | "allgather" | "alltoall" => (DataFlow::AllToAll, true),
            "bcast" | "scatter" | "scatterv" => (DataFlow::FromRoot, operation != "scatterv"),
            "reduce" | "gather" | "gatherv" => (DataFlow::ToRoot, operation != "gatherv"),
            "scan" | "exscan" => (DataFlow::Prefix, true),
            _ if operation.starts_with("neighbor") => (DataFlow::Neighbours, false),
            _ => (DataFlow::AllToAll, false),
        };
        Self { flow, is_certain, has_data: operation != "barrier" }
    }
}

/// Such as `allreduce`, for all forms of that collective.
pub fn operation(function: MpiFunction) -> String {
    let stem = stem(function).trim_end_matches("_init");
    stem.strip_prefix('I').unwrap_or(stem).to_ascii_lowercase()
}
