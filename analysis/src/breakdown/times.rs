//! What a main thread can be doing, and how long it does each.

use std::ops::{AddAssign, Index};

/// Finer than the report's breakdown, as each has a cure of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Working,
    /// The part of its work that it would save if its whole pool took part.
    IdlePool,
    FileIo,
    Blocked,
    NoCore,
    Profiler,
    /// For another rank.
    Waiting,
    /// Transfers of datatypes that have gaps.
    Packing,
    TinyMessages,
    /// Polls that wait for nobody.
    Polling,
    /// Nonblocking transfers that happen only in the wait for them.
    Unoverlapped,
    /// A collective's copies from a rank to itself.
    SelfCopy,
    /// Any other transfer, and MPI's own work.
    Moving,
}

impl Activity {
    pub const ALL: [Self; 13] = {
        use Activity::*;
        [
            Working,
            IdlePool,
            FileIo,
            Blocked,
            NoCore,
            Profiler,
            Waiting,
            Packing,
            TinyMessages,
            Polling,
            Unoverlapped,
            SelfCopy,
            Moving,
        ]
    };

    pub fn is_transfer(self) -> bool {
        self as usize >= Self::Packing as usize
    }
}

/// In nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times([f64; Activity::ALL.len()]);

impl Times {
    pub fn of(activity: Activity, ns: f64) -> Self {
        let mut times = Self::default();
        times.0[activity as usize] = ns;
        times
    }

    /// Moves as much of `ns` as there is, and gives the rest.
    pub fn shift(&mut self, from: Activity, to: Activity, ns: f64) -> f64 {
        let moved = ns.max(0.0).min(self[from].max(0.0));
        self.0[from as usize] -= moved;
        self.0[to as usize] += moved;
        ns - moved
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self(self.0.map(|ns| ns * factor))
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    /// All but waiting, so what another rank may be waiting for.
    pub fn busy(&self) -> f64 {
        self.total() - self[Activity::Waiting]
    }
}

impl Index<Activity> for Times {
    type Output = f64;

    fn index(&self, activity: Activity) -> &f64 {
        &self.0[activity as usize]
    }
}

impl AddAssign for Times {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours += theirs);
    }
}
