//! The recorder's memory and its limits. As its budget runs short, the least needed kind of detail
//! goes first, and the report says which limits a run has reached.

use std::{
    cell::Cell,
    hash::Hash,
    sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed},
};

use rustc_hash::FxHashMap;

use super::shared::Slot;
use crate::{
    limits::{DEPTH, NAME_BYTES, PATHS, RECORDER_BYTES},
    memory,
    process::keeping_errno,
};

/// What an allocation is for, in the order in which they are refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A region's own row. Without it, the region is timed as `[overflow]`.
    Region,
    /// Without it, a call is counted and timed, but missing from the quantiles.
    Histogram,
    /// MPI calls, overflow entries, message sizes, peers and the stack.
    Totals,
}

/// What an entry of a hash table takes, with its share of the empty ones.
pub(crate) const TABLE_ENTRY_BYTES: usize = 48;

static USED: AtomicUsize = AtomicUsize::new(0);
static CEILING: AtomicUsize = AtomicUsize::new(RECORDER_BYTES);
/// How many purposes are refused by now.
static REFUSED: AtomicU8 = AtomicU8::new(0);

pub(crate) fn used_bytes() -> u64 {
    USED.load(Relaxed) as u64
}

impl Purpose {
    /// Takes `bytes` from the budget, if this purpose may still have them.
    pub fn grant(self, bytes: usize) -> bool {
        const ALLOCATOR_BYTES: usize = 16;
        const CHECK_EVERY: usize = 256 << 10;
        const LEFT_TO_THE_PROGRAM: usize = 8 << 20;

        if (self as u8) < REFUSED.load(Relaxed) {
            return false;
        }
        let before = USED.fetch_add(bytes + ALLOCATOR_BYTES, Relaxed);
        let used = before + bytes + ALLOCATOR_BYTES;
        // The program must not find its last memory gone, and our own report needs some.
        if used / CHECK_EVERY > before / CHECK_EVERY
            && !memory::has_room(LEFT_TO_THE_PROGRAM + used)
        {
            note_failure();
        }
        let eighths = 6 + self as usize;
        if used > CEILING.load(Relaxed) / 8 * eighths {
            REFUSED.fetch_max(self as u8 + 1, Relaxed);
            if !Limit::Allocation.is_reached() {
                Limit::Budget.note_reached();
            }
        }
        (self as u8) >= REFUSED.load(Relaxed)
    }

    /// Moves a value to the heap for good, within the budget.
    pub fn leak<T>(self, value: T) -> Option<&'static T> {
        self.grant(size_of::<T>()).then(|| noted(memory::try_leak(value)))?
    }
}

/// Makes room for an entry that can be done without, and that takes `more_bytes` beside the table's.
pub(crate) fn make_room<K: Hash + Eq, V>(table: &mut FxHashMap<K, V>, more_bytes: usize) -> bool {
    Purpose::Region.grant(TABLE_ENTRY_BYTES + more_bytes)
        && noted(table.try_reserve(1).ok()).is_some()
}

/// Passes on the result of an allocation, and takes a failure as the end of the process's memory.
pub(crate) fn noted<T>(allocated: Option<T>) -> Option<T> {
    allocated.or_else(|| {
        note_failure();
        None
    })
}

#[cold]
fn note_failure() {
    const FOR_TOTALS: usize = 1 << 20;
    Limit::Allocation.note_reached();
    REFUSED.fetch_max(Purpose::Region as u8 + 1, Relaxed);
    CEILING.fetch_min(USED.load(Relaxed) / 7 * 8 + FOR_TOTALS, Relaxed);
}

thread_local! {
    static ALLOCATING: Cell<bool> = const { Cell::new(false) };
}

/// Runs code that allocates or locks, unless such code called us: an allocator may emit spans.
pub fn allocating<R>(allocate: impl FnOnce() -> R) -> Option<R> {
    if ALLOCATING.replace(true) {
        return None;
    }
    let result = keeping_errno(allocate);
    ALLOCATING.set(false);
    Some(result)
}

/// What the slot holds, once it has been filled if need be.
pub(crate) fn allocate_into<T: Sync>(
    slot: &Slot<T>,
    purpose: Purpose,
    value: impl FnOnce() -> T,
) -> Option<&'static T> {
    if slot.get().is_none() {
        allocating(|| purpose.leak(value()).map(|value| slot.set(value)));
    }
    slot.get()
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Limit {
    Paths,
    Depth,
    Name,
    Budget,
    Allocation,
}

static REACHED: [AtomicBool; Limit::ALL.len()] =
    [const { AtomicBool::new(false) }; Limit::ALL.len()];

impl Limit {
    const ALL: [Self; 5] = [Self::Paths, Self::Depth, Self::Name, Self::Budget, Self::Allocation];

    pub fn note_reached(self) {
        REACHED[self as usize].store(true, Relaxed);
    }

    pub fn is_reached(self) -> bool {
        REACHED[self as usize].load(Relaxed)
    }
}

/// One warning for each limit that was reached.
pub fn limit_warnings() -> impl Iterator<Item = String> {
    const LOST: &str = "further regions are timed as [overflow], and later calls may be missing \
                        from quantiles, sites or rows; use fewer region names, or a lower MPISCOPE_LEVEL";
    Limit::ALL.into_iter().filter(|limit| limit.is_reached()).map(|limit| match limit {
        Limit::Budget => format!(
            "the recorder has reached its memory budget of {} MiB: {LOST}",
            RECORDER_BYTES >> 20
        ),
        Limit::Allocation => format!("the process ran short of memory: {LOST}"),
        Limit::Paths => format!(
            "more than {PATHS} call paths: the rest are timed as [overflow]; \
             keep counters and IDs out of region names"
        ),
        Limit::Depth => {
            format!("regions nest more than {DEPTH} deep: the deeper ones are timed as [overflow]")
        }
        Limit::Name => {
            format!("a region's name is longer than {NAME_BYTES} bytes: it is timed as [overflow]")
        }
    })
}
