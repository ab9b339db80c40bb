//! The data of the report page: the summary, and the per-rank detail that the summary leaves out.

use std::cmp::Reverse;

use mpiscope_analysis::summary::Summary;
use mpiscope_core::{
    histogram::Histogram,
    measure::series::RankSlot,
    profile::{Node, Profile, Rank, Sums},
};
use serde::Serialize;

use super::{
    packed::pack,
    traffic::{MessageSizes, Traffic},
};
use crate::self_time;

const HEAT_MAP_ROWS: usize = 16;
/// The costliest of a trace's waits, of which each rank has its own.
const MOST_TRACED_ROWS: usize = 5000;
const CURVE_POINTS_PER_DECADE: u32 = 16;

#[derive(Serialize)]
pub struct ReportData {
    summary: Summary,
    /// How many bins of ranks the job has, present or not.
    bins: usize,
    missing_ranks: String,
    curve_points_per_decade: u32,
    /// One for each of the summary's paths.
    details: Vec<PathCurves>,
    heat_map: Vec<HeatRow>,
    /// Those of the series. The next two have the mean of each bin for each slot.
    slots: usize,
    compute_over_time: String,
    mpi_over_time: String,
    traffic: Traffic,
    blocks: Traffic,
    sizes: MessageSizes,
}

#[derive(Serialize)]
struct PathCurves {
    /// The mean time of each bin's main threads, or else of its workers.
    by_rank: String,
    curve: String,
}

#[derive(Serialize)]
struct HeatRow {
    /// Among the summary's paths; `None` for the time outside all regions.
    row: Option<usize>,
    self_by_rank: String,
}

impl ReportData {
    pub fn of(profile: &Profile, mut summary: Summary) -> Self {
        // Each can have a million entries, so the page gets them in a shorter form.
        summary.messages = Vec::new();
        summary.collective_messages = Vec::new();
        summary.missing_ranks = Vec::new();
        summary.series.iter_mut().for_each(|series| series.ranks = Vec::new());
        summary.waits.truncate(MOST_TRACED_ROWS);

        let tree = profile.tree();
        let order = tree.by_time();
        let bins = usize::from(profile.bin_width().bin_of(Rank(profile.world_size - 1))) + 1;
        let mut ranks_in = vec![1; bins];
        profile.bins.iter().for_each(|bin| ranks_in[usize::from(bin.index)] = u64::from(bin.ranks));
        let mean = |(bin, ns): (u16, u64)| (usize::from(bin), ns / ranks_in[usize::from(bin)]);

        let time = |node: &Node, sums: &Sums<u64>| {
            if node.sums.main_ns > 0 { sums.main_ns } else { sums.total_ns }
        };
        let detail = |&node: &usize| PathCurves {
            by_rank: pack(
                tree.nodes[node]
                    .bins
                    .iter()
                    .map(|(bin, sums)| mean((*bin, time(&tree.nodes[node], sums)))),
            ),
            curve: pack(percentile_curve(&tree.nodes[node].durations).into_iter().enumerate()),
        };
        let heat_row = |row: Option<usize>| {
            let times = match row {
                Some(row) => self_time::in_path(&tree, order[row], |sums| sums.main_ns),
                None => self_time::outside_regions(profile, &tree),
            };
            HeatRow { row, self_by_rank: pack(times.into_iter().map(mean)) }
        };
        let slots = profile.bins.iter().map(|bin| bin.series().len()).max().unwrap_or(0);
        let over_time = |value: fn(&RankSlot) -> u64| {
            pack(profile.bins.iter().flat_map(|bin| {
                let cells = usize::from(bin.index) * slots..;
                cells.zip(bin.series().iter().map(move |slot| value(slot) / u64::from(bin.ranks)))
            }))
        };
        Self {
            slots,
            compute_over_time: over_time(|slot| slot.compute_ns),
            mpi_over_time: over_time(|slot| slot.mpi_ns),
            bins,
            missing_ranks: profile.missing_ranks().to_string(),
            curve_points_per_decade: CURVE_POINTS_PER_DECADE,
            details: order.iter().map(detail).collect(),
            heat_map: heat_map_rows(profile, &order)
                .into_iter()
                .chain([None])
                .map(heat_row)
                .collect(),
            traffic: Traffic::of_messages(profile),
            blocks: Traffic::of_blocks(profile),
            sizes: MessageSizes::of(profile),
            summary,
        }
    }
}

/// The rows in which some rank spends the most time, in the tree's order.
fn heat_map_rows(profile: &Profile, order: &[usize]) -> Vec<Option<usize>> {
    let weight = |row: usize| profile.nodes[order[row]].own.max.value;
    let negligible = profile.measured.max.value / 2000;
    let mut rows: Vec<usize> = (0..order.len()).filter(|&row| weight(row) > negligible).collect();
    rows.sort_by_key(|&row| Reverse(weight(row)));
    rows.truncate(HEAT_MAP_ROWS);
    rows.sort_unstable();
    rows.into_iter().map(Some).collect()
}

/// Point k is the duration that all but 10^(-k / points per decade) of the calls keep to.
fn percentile_curve(durations: &Histogram) -> Vec<u64> {
    let calls = durations.count() as f64;
    let longer_at = |point: usize| {
        (calls * 10_f64.powf(-(point as f64) / f64::from(CURVE_POINTS_PER_DECADE))).floor()
    };
    let mut curve: Vec<u64> = durations.min().into_iter().collect();
    let mut longer = durations.count();
    for (value, count) in durations.samples() {
        longer = longer.saturating_sub(count);
        while longer_at(curve.len()) >= (longer as f64).max(1.0) {
            curve.push(value);
        }
    }
    curve.extend(durations.max());
    curve
}
