//! Sorted vectors as maps: compact, and merged in one pass.

use std::cmp::{Ordering, Reverse};

/// A stable sort, the costliest first. With one type of key, all who use it share its machine code.
pub fn sort_by_cost<T>(entries: &mut [T], cost: impl Fn(&T) -> u128) {
    entries.sort_by_cached_key(|entry| Reverse(cost(entry)));
}

/// Merges `other` into `into`, both ascending by `order`, combining entries that are equal by it.
pub fn merge_sorted<T>(
    into: &mut Vec<T>,
    other: Vec<T>,
    order: fn(&T, &T) -> Ordering,
    combine: fn(&mut T, T),
) {
    let Some(first) = other.first() else { return };
    if into.is_empty() {
        return *into = other;
    }
    // In a reduce, the later ranks' rows all follow ours, so often nothing has to move.
    let untouched = into.partition_point(|entry| order(entry, first).is_lt());
    merge_from(into, untouched, other, order, combine);
}

/// Merges from `into[start]` on. `order` need only tell which of two heads goes first.
pub fn merge_from<T>(
    into: &mut Vec<T>,
    mut start: usize,
    other: Vec<T>,
    order: fn(&T, &T) -> Ordering,
    combine: fn(&mut T, T),
) {
    let mut theirs = other.into_iter();
    // Ranks mostly have the same entries, and those can stay where they are.
    while let (Some(entry), [their_next, ..]) = (into.get_mut(start), theirs.as_slice())
        && order(entry, their_next).is_eq()
        && let Some(twin) = theirs.next()
    {
        combine(entry, twin);
        start += 1;
    }
    if theirs.len() == 0 {
        return;
    }
    let mut ours = into.split_off(start).into_iter();
    loop {
        let place = match (ours.as_slice(), theirs.as_slice()) {
            ([our_next, ..], [their_next, ..]) => order(our_next, their_next),
            ([], _) => Ordering::Greater,
            (_, []) => Ordering::Less,
        };
        let source = if place.is_gt() { &mut theirs } else { &mut ours };
        let Some(mut entry) = source.next() else { return };
        if let Some(twin) = place.is_eq().then(|| theirs.next()).flatten() {
            combine(&mut entry, twin);
        }
        // Doubling would waste much of what the root of a large reduce holds.
        if into.len() == into.capacity() {
            into.reserve_exact(1 + ours.len().max(theirs.len()));
        }
        into.push(entry);
    }
}
