//! Reads the stack without a fault. A coroutine's outermost frame may be garbage, and lead anywhere.

use std::ptr;

use mpiscope_core::measure::sites::StackWord;

/// No platform has smaller pages.
const PAGE_BYTES: usize = 4096;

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

/// It has the kernel compare the word with 0, and then wake and move no waiter. Unlike
/// `process_vm_readv`, this call passes every seccomp filter.
#[cfg(target_os = "linux")]
fn is_readable(address: usize) -> bool {
    let compare = libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: it changes nothing, and fails for a bad address.
    let result =
        unsafe { libc::syscall(libc::SYS_futex, address, compare, 0, 0_usize, address, 0) };
    result == 0 || errno::errno().0 == libc::EAGAIN
}

#[cfg(not(target_os = "linux"))]
fn is_readable(_: usize) -> bool {
    false
}
