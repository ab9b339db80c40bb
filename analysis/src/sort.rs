//! One sort for all that a report ranks.
//!
//! The standard sorts are compiled anew for each type of item and each closure, at several KB of
//! code apiece, and every profiled program pays for that in build time. This one sorts only the
//! keys, in a function that is not generic, and then moves the items.

use std::cmp::Reverse;

pub(crate) trait SharedSort<T> {
    /// It is stable, and takes each key once.
    fn sort_shared(&mut self, key: impl Fn(&T) -> Reverse<u128>);
}

impl<T> SharedSort<T> for [T] {
    fn sort_shared(&mut self, key: impl Fn(&T) -> Reverse<u128>) {
        let swaps = swaps_that_sort(self.len(), &|index| key(&self[index]));
        for (index, &other) in swaps.iter().enumerate() {
            self.swap(index, other);
        }
    }
}

/// For each position in turn, the one to swap it with.
#[inline(never)]
fn swaps_that_sort(length: usize, key: &dyn Fn(usize) -> Reverse<u128>) -> Vec<usize> {
    let mut order: Vec<_> = (0..length).map(|index| (key(index), index)).collect();
    order.sort_unstable();
    let mut swaps: Vec<usize> = Vec::with_capacity(length);
    for (_, mut position) in order {
        // An earlier swap may have moved the item on.
        while let Some(&moved_to) = swaps.get(position) {
            position = moved_to;
        }
        swaps.push(position);
    }
    swaps
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn it_agrees_with_the_standard_sort(mut ours: Vec<(u8, u32)>) {
            let mut standard = ours.clone();
            standard.sort_by_key(|item| Reverse(item.0 % 8));
            ours.sort_shared(|item| Reverse((item.0 % 8).into()));
            assert_eq!(ours, standard);
        }
    }
}
