//! Reads the stack without a fault. A coroutine's outermost frame may be garbage, and lead anywhere.

use std::ptr;

use mpiscope_core::measure::sites::StackWord;

use crate::sys::pages::{LEAST_PAGE_BYTES as PAGE_BYTES, is_readable};

/// Reads memory that belongs to other frames, which is why the address is no pointer of ours.
///
/// # Safety
/// It is aligned, and can be read.
#[inline]
pub unsafe fn word_at(address: usize) -> usize {
    // SAFETY: passed on from the caller.
    unsafe { ptr::with_exposed_provenance::<usize>(address).read_volatile() }
}

/// Asks the kernel about each page before it reads there.
pub struct CheckedMemory {
    readable_page: usize,
}

impl CheckedMemory {
    pub fn around(stack_pointer: usize) -> Self {
        Self { readable_page: stack_pointer / PAGE_BYTES }
    }

    pub fn read(&mut self, address: usize) -> Option<StackWord> {
        let page = address / PAGE_BYTES;
        let is_safe = address.is_multiple_of(align_of::<usize>())
            && (page == self.readable_page || is_readable(address));
        is_safe.then(|| {
            self.readable_page = page;
            // SAFETY: that has just been checked.
            StackWord { address, value: unsafe { word_at(address) } }
        })
    }
}
