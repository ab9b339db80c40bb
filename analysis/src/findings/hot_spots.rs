//! The sampled function that holds a late rank's excess.

use mpiscope_core::profile::{CodeRow, Rank};

use super::job::{JobView, NodeOrOutside};
use crate::code::Place;

/// Its hottest line, if one function has a good part of `excess_ns`. Workers count, as the main
/// thread may be waiting for them.
pub fn holding(job: &JobView, (rank, at): (Rank, NodeOrOutside), excess_ns: f64) -> Option<Place> {
    let code = at.map_or(&job.profile.outside_code, |node| &job.node(node).code);
    let function = |row: &CodeRow| row.stack.0.first().and_then(|place| place.function.clone());
    let excess_in = |rows: &[CodeRow]| {
        let time = job.code_figure(rows, |sums| sums.ns);
        (job.value(&time, rank) - time.mean) as i64
    };
    // Named places are in the order of their functions.
    let functions = code
        .samples
        .chunk_by(|a, b| function(a) == function(b))
        .filter(|rows| function(&rows[0]).is_some());
    // A rank that shares its core gets less CPU time than passes.
    let least_ns = 0.25 * excess_ns * (1.0 - job.starved);
    let lines = functions
        .max_by_key(|rows| excess_in(rows))
        .filter(|rows| excess_in(rows) as f64 >= least_ns)?;
    Place::innermost(&lines.chunks(1).max_by_key(|line| excess_in(line))?[0].stack)
}
