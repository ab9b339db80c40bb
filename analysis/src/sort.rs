//! The sort of the findings, whose keys are reversed costs.

use std::cmp::Reverse;

use mpiscope_core::profile::sort_by_cost;

pub(crate) trait SharedSort<T> {
    /// It is stable, and takes each key once.
    fn sort_shared(&mut self, key: impl Fn(&T) -> Reverse<u128>);
}

impl<T> SharedSort<T> for [T] {
    fn sort_shared(&mut self, key: impl Fn(&T) -> Reverse<u128>) {
        sort_by_cost(self, |item| key(item).0);
    }
}
