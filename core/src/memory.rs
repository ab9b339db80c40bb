//! Allocations that may fail. Rust aborts the process when an ordinary one does.

use std::hint::black_box;

/// Moves a value to the heap for good.
pub fn try_leak<T>(value: T) -> Option<&'static T> {
    let mut place = Vec::new();
    place.try_reserve_exact(1).ok()?;
    place.push(value);
    place.leak().first()
}

/// Whether this much could be allocated just now. Work that allocates in many places asks first.
pub fn is_available(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_available = probe.try_reserve_exact(bytes).is_ok();
    // Freeing a large block would raise glibc's threshold for `mmap`, for the program too.
    black_box(&mut probe).shrink_to(1);
    is_available
}

/// `wanted`, halved until that much is available.
pub fn available_of(wanted: usize) -> usize {
    std::iter::successors(Some(wanted), |&bytes| (bytes > 0).then_some(bytes / 2))
        .find(|&bytes| is_available(bytes))
        .unwrap_or(0)
}

/// Keeps address space from others until it drops, if there is that much. It is never touched.
pub struct SetAside(Vec<u8>);

impl SetAside {
    pub fn new(bytes: usize) -> Self {
        let mut space = Vec::new();
        let _ = space.try_reserve_exact(bytes);
        Self(black_box(space))
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        // As in `is_available`.
        black_box(&mut self.0).shrink_to(1);
    }
}
