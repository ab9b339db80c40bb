//! Sorted vectors as maps: compact, and merged in one pass.

use std::cmp::Ordering;

/// Merges `other` into `into`, both ascending by `order`, combining entries that are equal by it.
pub fn merge_sorted<T>(
    into: &mut Vec<T>,
    other: Vec<T>,
    order: fn(&T, &T) -> Ordering,
    combine: fn(&mut T, T),
) {
    let Some(first) = other.first() else { return };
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
    // Ranks mostly have the same keys, so ours stay in place until one of theirs goes between.
    let mut displaced = Vec::new().into_iter();
    let mut other = other.into_iter();
    while let Some(theirs) = other.next() {
        let place = loop {
            if start == into.len() {
                into.extend(displaced.next());
            }
            match into.get(start).map_or(Ordering::Greater, |ours| order(ours, &theirs)) {
                Ordering::Less => start += 1,
                place => break place,
            }
        };
        if place.is_eq() {
            combine(&mut into[start], theirs);
        } else {
            if into.len() - start > 1 {
                displaced = into.split_off(start + 1).into_iter();
            }
            // Doubling would waste much of what the root of a large reduce holds.
            if into.len() == into.capacity() {
                into.reserve_exact(other.len() + 1);
            }
            into.insert(start, theirs);
        }
        start += 1;
    }
    into.extend(displaced);
}
