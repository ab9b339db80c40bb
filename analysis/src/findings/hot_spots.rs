//! The sampled function that holds a late rank's excess.

use mpiscope_core::profile::{CodeRow, CodeSums, Rank, Stack};

use super::job::{JobView, NodeOrOutside};
use crate::{code::Place, stacks::SampledStack};

/// Its hottest line, if one function has a good part of `excess_ns`. Workers count, as the main
/// thread may be waiting for them.
pub fn holding(job: &JobView, (rank, at): (Rank, NodeOrOutside), excess_ns: f64) -> Option<Place> {
    let mut lines = Vec::new();
    job.profile.parts_of(at).stacks().each_stack(&mut |frames, bins| {
        let spot = SampledStack::of(frames).and_then(SampledStack::spot);
        let bins =
            bins.iter().map(|&(bin, sums)| (bin, CodeSums { ns: sums.ns, ..CodeSums::default() }));
        let named = spot.filter(|frame| frame.place.function.is_some());
        lines.extend(named.map(|it| CodeRow {
            stack: Stack([it.place.clone()].into()),
            bins: bins.collect(),
            ..CodeRow::default()
        }));
    });
    CodeRow::tidy(&mut lines);
    let lines: Vec<(Place, &CodeRow)> =
        lines.iter().map(|row| (Place::of(&row.stack.0[0]), row)).collect();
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
