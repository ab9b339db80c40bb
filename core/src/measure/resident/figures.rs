//! The figures of memory in a profile.

use crate::{
    measure::series::SlotWidth,
    profile::Part,
    section::{field_order, variant_codes},
};

/// The most that was seen within a slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemorySlot {
    pub resident_kib: u32,
    /// Without files, shared pages and the profiler's own.
    pub private_kib: u32,
}

impl MemorySlot {
    pub(super) fn raise_to(&mut self, other: Self) {
        self.resident_kib = self.resident_kib.max(other.resident_kib);
        self.private_kib = self.private_kib.max(other.private_kib);
    }
}

/// Whose limit comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MemoryLimit {
    Host,
    Container,
}

/// What all processes under a limit may still take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Room {
    pub bytes: u64,
    pub limit: MemoryLimit,
}

/// Of one rank, or the highest of a bin. All but the slots are of the moment when it was read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RankMemory {
    pub width: SlotWidth,
    pub slots: Vec<MemorySlot>,
    /// The recorder's counters and the trace's ring.
    pub profiler_bytes: u64,
    /// With its share of each shared page, so that those of a host add up. It is a bin's sum.
    pub proportional_bytes: Option<u64>,
    pub room: Option<Room>,
}

impl RankMemory {
    pub fn widen(&mut self, wider: SlotWidth) {
        self.width.widen(wider, &mut self.slots, MemorySlot::raise_to);
        self.width = self.width.max(wider);
    }
}

impl Part for Option<RankMemory> {
    fn merge(&mut self, other: Self) {
        let Some(mut theirs) = other else { return };
        let Some(ours) = self else { return *self = Some(theirs) };
        ours.widen(theirs.width);
        theirs.widen(ours.width);
        ours.slots.resize(ours.slots.len().max(theirs.slots.len()), MemorySlot::default());
        ours.slots.iter_mut().zip(theirs.slots).for_each(|(slot, other)| slot.raise_to(other));
        ours.profiler_bytes = ours.profiler_bytes.max(theirs.profiler_bytes);
        let both = ours.proportional_bytes.zip(theirs.proportional_bytes);
        ours.proportional_bytes = both.map(|(ours, theirs)| ours.saturating_add(theirs));
        ours.room = ours.room.into_iter().chain(theirs.room).min();
    }
}

variant_codes!(MemoryLimit { Host = 0, Container = 1 });

field_order! {
    MemorySlot { resident_kib private_kib },
    Room { bytes limit },
    RankMemory { width slots profiler_bytes proportional_bytes room },
}
