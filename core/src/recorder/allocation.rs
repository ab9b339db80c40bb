//! The recorder's own allocations, which an annotated allocator must not turn into recordings.

use std::cell::Cell;

use super::publish::Slot;

thread_local! {
    static ALLOCATING: Cell<bool> = const { Cell::new(false) };
}

/// Runs code that allocates or locks, unless such code called us: an allocator may emit spans.
pub(super) fn allocating<R>(allocate: impl FnOnce() -> R) -> Option<R> {
    if ALLOCATING.replace(true) {
        return None;
    }
    let result = allocate();
    ALLOCATING.set(false);
    Some(result)
}

#[inline(always)]
pub(super) fn allocate_into<T: Sync>(
    slot: &Slot<T>,
    value: impl FnOnce() -> T,
) -> Option<&'static T> {
    #[cold]
    fn fill<T: Sync>(slot: &Slot<T>, value: impl FnOnce() -> T) -> Option<&'static T> {
        allocating(|| slot.set(Box::leak(Box::new(value()))));
        slot.get()
    }
    slot.get().or_else(|| fill(slot, value))
}
