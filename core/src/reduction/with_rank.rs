//! Extremes that know their rank.

use std::{cmp::Ordering, marker::PhantomData};

use serde::{Deserialize, Serialize};

use super::{combine::Reduction, wire::Wire};

/// A value, and the rank that had it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WithRank<T> {
    /// The value.
    pub value: T,
    /// The rank that had it.
    pub rank: u32,
}

/// The least value, with the lowest rank that has it. A NaN wins over every number.
#[derive(Debug)]
pub struct MinWithRank<T>(PhantomData<T>);

/// The greatest value, with the lowest rank that has it. A NaN wins over every number.
#[derive(Debug)]
pub struct MaxWithRank<T>(PhantomData<T>);

impl<T: PartialOrd> WithRank<T> {
    fn winner(self, other: Self, winning: Ordering) -> Self {
        let is_nan = |value: &T| value.partial_cmp(value).is_none();
        let wins = match self.value.partial_cmp(&other.value) {
            None if is_nan(&self.value) != is_nan(&other.value) => is_nan(&self.value),
            None | Some(Ordering::Equal) => self.rank <= other.rank,
            Some(order) => order == winning,
        };
        if wins { self } else { other }
    }
}

impl<T: PartialOrd + Wire> Reduction for MinWithRank<T> {
    type Value = WithRank<T>;
    const COMMUTES: bool = true;

    fn combine(left: WithRank<T>, right: WithRank<T>) -> WithRank<T> {
        left.winner(right, Ordering::Less)
    }
}

impl<T: PartialOrd + Wire> Reduction for MaxWithRank<T> {
    type Value = WithRank<T>;
    const COMMUTES: bool = true;

    fn combine(left: WithRank<T>, right: WithRank<T>) -> WithRank<T> {
        left.winner(right, Ordering::Greater)
    }
}

impl<T: Wire> Wire for WithRank<T> {
    const BYTES: usize = <(T, u32)>::BYTES;

    fn write(&self, out: &mut &mut [u8]) {
        (self.value, self.rank).write(out);
    }

    fn read(bytes: &mut &[u8]) -> Self {
        Self { value: T::read(bytes), rank: u32::read(bytes) }
    }
}
