//! Call sites and sampled places, as leaves that take over parts of their path's self time.

use mpiscope_analysis::code::{CodeKind, Place, grouped, with_callers};
use mpiscope_core::profile::{CodeSums, Parts};

pub struct Leaf {
    pub kind: CodeKind,
    /// Such as `relax (cg.rs:50)`; a site has its callers too.
    pub name: String,
    /// Of a sampled line.
    pub function: Option<String>,
    pub bins: Vec<(u16, CodeSums)>,
}

/// Time at an unknown place stays with the path, as do the samples inside an MPI call.
pub fn of(path: &Parts) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    for kind in CodeKind::ALL {
        for group in grouped(kind.rows(path)) {
            let Some(place) = group.stack().0.first().map(Place::of) else { continue };
            let function =
                place.function.filter(|_| kind == CodeKind::Sample && place.line.is_some());
            leaves.push(Leaf {
                kind,
                name: with_callers(group.stack()),
                function,
                bins: group.bins(),
            });
        }
    }
    leaves
}

/// Scales the parts down if they exceed the whole, as samples are an estimate. Gives what is left.
pub fn fit_into(whole_ns: u128, parts_ns: &mut [u128]) -> u128 {
    let all_ns: u128 = parts_ns.iter().sum();
    if all_ns > whole_ns {
        parts_ns
            .iter_mut()
            .for_each(|ns| *ns = (*ns as f64 / all_ns as f64 * whole_ns as f64) as u128);
    }
    whole_ns.saturating_sub(parts_ns.iter().sum())
}
