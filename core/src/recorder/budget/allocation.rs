//! The recorder's own allocations, which an annotated allocator must not turn into recordings.

use std::cell::Cell;

use super::purpose::Purpose;
use crate::recorder::shared::Slot;

thread_local! {
    static ALLOCATING: Cell<bool> = const { Cell::new(false) };
}

/// Runs code that allocates or locks, unless such code called us: an allocator may emit spans.
pub fn allocating<R>(allocate: impl FnOnce() -> R) -> Option<R> {
    if ALLOCATING.replace(true) {
        return None;
    }
    let result = allocate();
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
