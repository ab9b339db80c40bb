//! The sampled function that holds a late rank's excess.

use mpiscope_core::profile::{CodeRow, Rank};

use super::job::{JobView, NodeOrOutside};
use crate::code::Place;

/// Its hottest line, if one function has a good part of `excess_ns`. Workers count, as the main
/// thread may be waiting for them.
pub fn holding(job: &JobView, (rank, at): (Rank, NodeOrOutside), excess_ns: f64) -> Option<Place> {
    let named = job.profile.parts_of(at).samples().iter().filter_map(|row| {
        Some((Place::innermost(&row.stack).filter(|place| place.function.is_some())?, row))
    });
    let lines: Vec<(Place, &CodeRow)> = named.collect();
    let excess_in = |lines: &[(Place, &CodeRow)]| {
        let time = job.code_figure(lines.iter().map(|&(_, row)| row), |sums| sums.ns);
        (job.value(&time, rank) - time.mean) as i64
    };
    // Named places are in the order of their functions, files and lines.
    let functions = lines.chunk_by(|a, b| a.0.function_key() == b.0.function_key());
    // A rank that shares its core gets less CPU time than passes.
    let least_ns = 0.25 * excess_ns * (1.0 - job.starved);
    let lines = functions
        .max_by_key(|rows| excess_in(rows))
        .filter(|rows| excess_in(rows) as f64 >= least_ns)?;
    Some(lines.chunks(1).max_by_key(|line| excess_in(line))?[0].0.clone())
}
