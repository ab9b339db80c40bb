//! The invariants that the rest of the code relies on, checked for a profile from outside.

use super::{
    code::CodeRow,
    measures::{SizeClass, SizeRow, Sums},
    model::Profile,
    node::Node,
    parts::Parts,
    place::Place,
    ranks::{Rank, RankSet},
};
use crate::{label::Label, limits};

/// The error names the first broken invariant.
pub type Verdict = Result<(), &'static str>;

/// Far beyond the largest jobs so far, and it bounds what a list of missing ranks can cost.
const MAX_WORLD_SIZE: u32 = 1 << 26;

/// Keeps any sum over paths within 128 bits. It is 2^26 ranks for 30 years each.
pub(crate) const MAX_SUM: u128 = 1 << 90;

/// Reports spell out each path in full, so one long name can cost many times its size.
const MAX_SPELT_BYTES: usize = 512 << 20;

fn name_bytes(label: &Label) -> usize {
    match label {
        Label::Region { name, origin } => name.len() + origin.len(),
        other => other.name().len(),
    }
}

pub(crate) fn require(holds: bool, fault: &'static str) -> Verdict {
    holds.then_some(()).ok_or(fault)
}

pub(crate) fn is_ascending<T, K: Ord>(entries: &[T], key: impl Fn(&T) -> K) -> bool {
    entries.is_sorted_by(|a, b| key(a) < key(b))
}

fn is_within(ranks: &RankSet, world_size: u32) -> bool {
    let ranges = ranks.ranges();
    ranges.iter().all(|range| !range.is_empty() && range.end <= world_size)
        && ranges.is_sorted_by(|a, b| a.end < b.start)
}

impl Profile {
    /// The first step of [`Self::validate`].
    pub(crate) fn check_core(&self) -> Result<Checker<'_>, &'static str> {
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

        require(
            self.blocks.iter().all(|blocks| blocks.from.max(blocks.to) <= last_end)
                && is_ascending(&self.blocks, |blocks| (blocks.from, blocks.to)),
            "its matrix of collectives is malformed",
        )?;

        let mut present_bins = vec![false; usize::from(last_bin) + 1];
        self.bins.iter().for_each(|bin| present_bins[usize::from(bin.index)] = true);
        let mut checker =
            Checker { profile: self, present_bins, path_bytes: vec![0], spelt_bytes: 0 };
        checker.check_tree()?;
        Ok(checker)
    }
}

/// A profile whose core is sound, for the measurements to check their parts against.
#[derive(Debug)]
pub struct Checker<'a> {
    pub(crate) profile: &'a Profile,
    present_bins: Vec<bool>,
    /// The length of each path's name, in the order of [`Profile::path_parts`].
    path_bytes: Vec<usize>,
    spelt_bytes: usize,
}

impl Checker<'_> {
    fn check_tree(&mut self) -> Verdict {
        let mut open: Vec<&Label> = Vec::new();
        for node in &self.profile.nodes {
            let depth = usize::from(node.depth);
            require(depth <= open.len() && depth < limits::FRAMES, "its call tree is malformed")?;
            require(
                open.get(depth).is_none_or(|&last| *last < node.label),
                "its call tree is out of order",
            )?;
            open.truncate(depth);
            open.push(&node.label);
            let path_bytes = open.iter().copied().map(name_bytes).sum();
            self.path_bytes.push(path_bytes);
            self.spell(path_bytes + node.source.as_ref().map_or(0, |source| source.file.len()))?;
            self.check_node(node)?;
        }
        Ok(())
    }

    fn check_node(&self, node: &Node) -> Verdict {
        require(self.bins_fit(&node.bins), "a path's table of ranks is malformed")?;
        require(sizes_fit(&node.sizes), "a path's message sizes are malformed")?;
        let spreads = [node.total.sum, node.main.sum, node.compute.sum, node.own.sum];
        require(
            sums_fit(&node.sums) && spreads.iter().all(|&sum| sum < MAX_SUM),
            "a path's totals are impossibly large",
        )
    }

    /// The length of a path's name, by its place in [`Profile::path_parts`].
    pub(crate) fn path_bytes(&self, at: usize) -> usize {
        self.path_bytes[at]
    }

    pub(crate) fn spell_place(&mut self, place: &Place) -> Verdict {
        self.spell(place_bytes(place))
    }

    /// Counts what a report would take to write something out.
    pub(crate) fn spell(&mut self, bytes: usize) -> Verdict {
        self.spelt_bytes += bytes;
        require(self.spelt_bytes <= MAX_SPELT_BYTES, "its paths, spelt out, take over 512 MiB")
    }

    /// Whether these ascend by bins that the profile has.
    pub(crate) fn bins_fit<T>(&self, bins: &[(u16, T)]) -> bool {
        bins.iter().all(|(bin, _)| self.present_bins.get(usize::from(*bin)) == Some(&true))
            && is_ascending(bins, |bin| bin.0)
    }

    /// Checks one kind of rows in all paths. A report shows each row with its path.
    pub(crate) fn check_rows(
        &mut self,
        rows_of: fn(&Parts) -> &[CodeRow],
        fault: &'static str,
    ) -> Verdict {
        for (at, rows) in self.profile.path_parts().map(rows_of).enumerate() {
            require(rows.is_sorted_by(|a, b| a.key() < b.key()), fault)?;
            for row in rows {
                require(self.bins_fit(&row.bins) && sizes_fit(&row.sizes), fault)?;
                self.spell(
                    self.path_bytes[at] + row.stack.shown().iter().map(place_bytes).sum::<usize>(),
                )?;
            }
        }
        Ok(())
    }
}

fn place_bytes(place: &Place) -> usize {
    let texts = [
        place.function.as_ref(),
        place.source.as_ref().map(|source| &source.file),
        place.address.as_ref().map(|address| &address.module.path),
    ];
    size_of::<Place>() + texts.into_iter().flatten().map(|text| text.len()).sum::<usize>()
}

pub(crate) fn sums_fit(sums: &Sums<u128>) -> bool {
    let times = [sums.total_ns, sums.main_ns, sums.startup_ns, sums.idle_ns];
    let counts = [sums.calls, sums.bytes_in, sums.bytes_out, sums.came_last];
    times.iter().chain(&counts).all(|&sum| sum < MAX_SUM)
}

pub(crate) fn sizes_fit(sizes: &[SizeRow]) -> bool {
    let fits = |row: &SizeRow| {
        usize::from(row.class.0) < SizeClass::COUNT && row.bytes.max(row.total_ns) < MAX_SUM
    };
    sizes.iter().all(fits) && is_ascending(sizes, |row| row.class)
}
