//! The invariants that the rest of the code relies on, checked for a profile from outside.

use super::{
    bin::RankBin,
    code::{CodeRow, PathCode},
    communicators::CommunicatorRow,
    measures::{SizeClass, SizeRow, Sums},
    model::Profile,
    node::Node,
    place::Place,
    ranks::{Rank, RankSet},
    series::{PathSeries, SlotWidth},
};
use crate::{label::Label, limits};

/// Far beyond the largest jobs so far, and it bounds what a list of missing ranks can cost.
const MAX_WORLD_SIZE: u32 = 1 << 26;

/// Keeps any sum over paths within 128 bits. It is 2^26 ranks for 30 years each.
const MAX_SUM: u128 = 1 << 90;

/// Reports spell out each path in full, so one long name can cost many times its size.
const MAX_SPELT_BYTES: usize = 512 << 20;

fn name_bytes(label: &Label) -> usize {
    match label {
        Label::Region { name, origin } => name.len() + origin.len(),
        other => other.name().len(),
    }
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(fault)
}

fn is_ascending<T, K: Ord>(entries: &[T], key: impl Fn(&T) -> K) -> bool {
    entries.is_sorted_by(|a, b| key(a) < key(b))
}

fn is_within(ranks: &RankSet, world_size: u32) -> bool {
    let ranges = ranks.ranges();
    ranges.iter().all(|range| !range.is_empty() && range.end <= world_size)
        && ranges.is_sorted_by(|a, b| a.end < b.start)
}

impl Profile {
    /// Names the first broken invariant.
    pub fn validate(&self) -> Result<(), &'static str> {
        let world = self.world_size;
        require((1..=MAX_WORLD_SIZE).contains(&world), "its rank count is not 1 to 67,108,864")?;
        require(
            (1..=world).contains(&self.expected_ranks),
            "it expects more ranks than the job has",
        )?;
        require(
            !self.ranks.is_empty() && is_within(&self.ranks, world),
            "its set of ranks is malformed",
        )?;
        let ranks = self.ranks.count();
        require(
            [self.wall, self.measured, self.compute]
                .iter()
                .all(|all| all.ranks == ranks && all.sum < MAX_SUM),
            "its times don't match its ranks",
        )?;

        let last_bin = self.bin_width().bin_of(Rank(world - 1));
        let bins_fit = self.bins.iter().all(|bin| {
            bin.index <= last_bin && (1..=self.bin_width().ranks()).contains(&bin.ranks)
        });
        require(
            bins_fit && !self.bins.is_empty() && is_ascending(&self.bins, |bin| bin.index),
            "its table of ranks is malformed",
        )?;
        let last_end = self.traffic_width().bin_of(Rank(world - 1));
        let links_fit = self.links.iter().all(|link| link.from.max(link.to) <= last_end);
        require(
            links_fit && is_ascending(&self.links, |link| (link.from, link.to)),
            "its traffic matrix is malformed",
        )?;
        require(
            self.flat.iter().map(|(label, _)| name_bytes(label)).sum::<usize>() <= MAX_SPELT_BYTES,
            "its names take over 512 MiB",
        )?;
        require(self.flat.is_sorted_by(|a, b| a.0 < b.0), "its flat totals are out of order")?;
        let states_fit = self.states.iter().all(|state| {
            self.ranks.contains(state.rank)
                && state.communicators.iter().all(|comm| is_within(&comm.members, world))
        });
        require(
            states_fit && is_ascending(&self.states, |state| state.rank),
            "its rank states are malformed",
        )?;

        let mut present = vec![false; usize::from(last_bin) + 1];
        self.bins.iter().for_each(|bin| present[usize::from(bin.index)] = true);
        self.validate_usage(&present)?;
        self.validate_communicators(last_end)?;
        self.validate_series()?;
        let mut open: Vec<&Label> = Vec::new();
        self.outside_code.validate(&present)?;
        require(self.outside_code.sites.is_empty(), "it has call sites outside all calls")?;
        let mut spelt_bytes = self.outside_code.spelt_bytes(0);
        require(spelt_bytes <= MAX_SPELT_BYTES, "its paths, spelt out, take over 512 MiB")?;
        for node in &self.nodes {
            let depth = usize::from(node.depth);
            require(depth <= open.len() && depth < limits::FRAMES, "its call tree is malformed")?;
            require(
                open.get(depth).is_none_or(|&last| *last < node.label),
                "its call tree is out of order",
            )?;
            open.truncate(depth);
            open.push(&node.label);
            let path_bytes: usize = open.iter().copied().map(name_bytes).sum();
            spelt_bytes += path_bytes + node.code.spelt_bytes(path_bytes);
            require(spelt_bytes <= MAX_SPELT_BYTES, "its paths, spelt out, take over 512 MiB")?;
            node.validate(&present)?;
        }
        Ok(())
    }

    fn validate_usage(&self, present_bins: &[bool]) -> Result<(), &'static str> {
        let fits = |bin: &RankBin| {
            bin.usage.as_ref().is_none_or(|usage| {
                let threads = &usage.layout.threads;
                (1..=bin.ranks).contains(&usage.ranks)
                    && threads.len() <= limits::THREAD_ROWS
                    && threads.iter().all(|thread| thread.name.len() <= limits::NAME_BYTES)
            })
        };
        let of_paths =
            self.nodes.iter().map(|node| &node.detail.usage).chain([&self.outside_usage]);
        require(
            self.bins.iter().all(fits)
                && self.peak_memory.ranks <= self.ranks.count()
                && self.peak_memory.sum < MAX_SUM
                && of_paths.into_iter().all(|bins| bins_fit(bins, present_bins)),
            "its use of CPU and memory is malformed",
        )
    }

    fn validate_series(&self) -> Result<(), &'static str> {
        let fits = |series: &PathSeries| {
            series.slots.len() <= if series.ranks == 0 { 0 } else { limits::SLOTS }
                && series.ranks <= self.ranks.count()
                && series
                    .slots
                    .iter()
                    .all(|slot| slot.min_ns <= slot.max_ns && slot.max_rank.0 < self.world_size)
        };
        require(
            (SlotWidth::NARROWEST..=SlotWidth::WIDEST).contains(&self.slot_width)
                && self.bins.iter().all(|bin| bin.series.len() <= limits::SLOTS)
                && self.path_series().all(fits),
            "its time series is malformed",
        )
    }

    fn validate_communicators(&self, last_end: u16) -> Result<(), &'static str> {
        require(
            self.blocks.iter().all(|blocks| blocks.from.max(blocks.to) <= last_end)
                && is_ascending(&self.blocks, |blocks| (blocks.from, blocks.to)),
            "its matrix of collectives is malformed",
        )?;
        let rows = &self.communicators;
        let fits = |CommunicatorRow { facts, sums, .. }: &CommunicatorRow| {
            sums_fit(sums) && facts.origin.len().max(facts.name().len()) <= limits::NAME_BYTES
        };
        let shares_fit = |node: &Node| {
            let shares = &node.detail.communicators;
            is_ascending(shares, |share| share.id)
                && shares.iter().all(|share| sizes_fit(&share.sizes))
        };
        require(
            rows.len() <= limits::MERGED_COMMUNICATORS + 1
                && rows.is_sorted_by(|a, b| a.order(b).is_lt())
                && rows.iter().all(fits)
                && self.nodes.iter().all(shares_fit),
            "its communicators are malformed",
        )
    }
}

impl Node {
    fn validate(&self, present_bins: &[bool]) -> Result<(), &'static str> {
        require(bins_fit(&self.bins, present_bins), "a path's table of ranks is malformed")?;
        require(sizes_fit(&self.sizes), "a path's message sizes are malformed")?;
        require(
            self.code.sites.is_empty() || self.label.any_function().is_some(),
            "it has call sites outside all calls",
        )?;
        self.code.validate(present_bins)?;

        let spreads = [self.total.sum, self.main.sum, self.compute.sum, self.own.sum];
        require(
            sums_fit(&self.sums) && spreads.iter().all(|&sum| sum < MAX_SUM),
            "a path's totals are impossibly large",
        )
    }
}

fn sums_fit(sums: &Sums<u128>) -> bool {
    let times = [sums.total_ns, sums.main_ns, sums.startup_ns, sums.idle_ns];
    let counts = [sums.calls, sums.bytes_in, sums.bytes_out, sums.came_last];
    times.iter().chain(&counts).all(|&sum| sum < MAX_SUM)
}

fn bins_fit<T>(bins: &[(u16, T)], present_bins: &[bool]) -> bool {
    bins.iter().all(|(bin, _)| present_bins.get(usize::from(*bin)) == Some(&true))
        && is_ascending(bins, |bin| bin.0)
}

fn sizes_fit(sizes: &[SizeRow]) -> bool {
    let fits = |row: &SizeRow| {
        usize::from(row.class.0) < SizeClass::COUNT && row.bytes.max(row.total_ns) < MAX_SUM
    };
    sizes.iter().all(fits) && is_ascending(sizes, |row| row.class)
}

impl PathCode {
    fn validate(&self, present_bins: &[bool]) -> Result<(), &'static str> {
        let fit = |rows: &[CodeRow]| {
            rows.is_sorted_by(|a, b| a.key() < b.key())
                && rows.iter().all(|row| bins_fit(&row.bins, present_bins) && sizes_fit(&row.sizes))
        };
        require(fit(&self.sites) && fit(&self.samples), "its call sites or samples are malformed")
    }

    /// Each row is shown with its path.
    fn spelt_bytes(&self, path_bytes: usize) -> usize {
        let of_place = |place: &Place| {
            let texts = [
                place.function.as_ref(),
                place.source.as_ref().map(|source| &source.file),
                place.address.as_ref().map(|address| &address.module.path),
            ];
            size_of::<Place>() + texts.into_iter().flatten().map(|text| text.len()).sum::<usize>()
        };
        let rows = self.sites.iter().chain(&self.samples);
        let of_rows =
            rows.map(|row| path_bytes + row.stack.shown().iter().map(of_place).sum::<usize>());
        of_rows.sum::<usize>() + self.source.as_ref().map_or(0, |source| source.file.len())
    }
}
