use std::collections::BTreeMap;

use mpiscope_core::profile::{BinWidth, MergeError, Profile, Rank, RankBuilder};
use proptest::prelude::*;

use crate::jobs::*;

/// On both sides of the limit for per-rank detail, and with a last bin that isn't full.
const WORLDS: &[u32] = &[1, 3, 8, 1024, 1025, 5000, 1 << 20];

fn total_ns(events: &[Event], path: &str) -> Option<u64> {
    let on_or_below = |event: &&Event| format!("{}/", event.path).starts_with(&format!("{path}/"));
    let own = events.iter().filter(|event| event.path == path).map(|event| event.calls * event.ns);
    events.iter().find(on_or_below).map(|_| own.sum())
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn merging_commutes(job in jobs(WORLDS), cut in 1..8usize) {
        let mut left = job.profiles();
        prop_assume!(left.len() > 1);
        let right = left.split_off(1 + cut % (left.len() - 1));
        let (left, right) = (merged(left), merged(right));
        prop_assert_eq!(merged([left.clone(), right.clone()]), merged([right, left]));
    }

    #[test]
    fn merging_associates(job in jobs(WORLDS)) {
        let from_the_right = job.profiles().into_iter().rev().reduce(|r, l| send_and_merge(l, r));
        prop_assert_eq!(Some(merged(job.profiles())), from_the_right);
    }

    #[test]
    fn any_tree_gives_the_same_profile(job in jobs(WORLDS), picks in picks()) {
        let at_random = combined_at_random(job.profiles(), &picks, send_and_merge);
        prop_assert_eq!(merged(job.profiles()), at_random);
    }

    #[test]
    fn merging_equals_recording_in_one_place(job in jobs(WORLDS), picks in picks()) {
        let mut one_place = RankBuilder::new(Rank(0), job.world_size, 1 << 57);
        job.ranks.iter().for_each(|(_, events)| record(&mut one_place, events));
        let figures = |profile: Profile| -> Vec<_> {
            let nodes = profile.nodes.into_iter();
            nodes.map(|n| (n.depth, n.label, n.known, n.sums, n.durations, n.sizes)).collect()
        };
        let all = combined_at_random(job.profiles(), &picks, send_and_merge);
        prop_assert_eq!(figures(all), figures(one_place.finish()));
    }

    #[test]
    fn extremes_are_exact_and_bins_add_up_at_any_scale(job in jobs(WORLDS), picks in picks()) {
        let all = combined_at_random(job.profiles(), &picks, send_and_merge);
        let (tree, width) = (all.tree(), BinWidth::for_world(job.world_size).ranks());
        prop_assert!(job.world_size.div_ceil(width) <= 1024 && (width == 1) == (job.world_size <= 1024));

        for (index, node) in all.nodes.iter().enumerate() {
            let path = tree.path(index).join("/");
            let totals = job.ranks.iter().filter_map(|(rank, events)| Some((total_ns(events, &path)?, rank.0)));
            let totals: Vec<(u64, u32)> = totals.collect();
            let slowest = totals.iter().min_by_key(|&&(ns, rank)| (u64::MAX - ns, rank));
            prop_assert_eq!(Some(&(node.total.min.value, node.total.min.rank)), totals.iter().min());
            prop_assert_eq!(Some(&(node.total.max.value, node.total.max.rank)), slowest);
            prop_assert_eq!(node.total.ranks as usize, totals.len());

            let mut bins = BTreeMap::new();
            totals.iter().for_each(|&(ns, rank)| *bins.entry(rank / width).or_default() += ns);
            let found = node.bins.iter().map(|(bin, sums)| (u32::from(*bin), sums.total_ns));
            prop_assert_eq!(found.collect::<BTreeMap<_, _>>(), bins);
        }

        let width = all.traffic_width().ranks();
        prop_assert_eq!(width == 1, job.world_size <= 1024);
        prop_assert!(width == 1 || job.world_size.div_ceil(width) <= 256);
        let mut traffic: BTreeMap<_, u64> = BTreeMap::new();
        for (Rank(rank), events) in &job.ranks {
            for event in events.iter().filter(|event| event.path.contains("MPI_")) {
                *traffic.entry((rank / width, event.peer / width)).or_default() += event.calls * event.bytes;
            }
        }
        let found = all.links.iter().map(|link| ((link.from.into(), link.to.into()), link.sent.bytes));
        prop_assert_eq!(found.collect::<BTreeMap<_, _>>(), traffic);
    }
}

#[test]
fn a_rank_is_never_merged_twice_nor_into_another_job() {
    let of = |rank, world_size| RankBuilder::new(Rank(rank), world_size, 1).finish();
    let mut both = merged([of(0, 4), of(2, 4)]);
    let before = both.clone();
    assert_eq!(both.merge(of(2, 4)), Err(MergeError::SameRank(Rank(2))));
    assert_eq!(both.merge(of(1, 5)), Err(MergeError::DifferentWorlds(4, 5)));
    assert_eq!(both, before);
}
