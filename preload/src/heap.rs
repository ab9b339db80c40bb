//! The library's own memory, so that it never enters the program's `malloc`.
//!
//! A program may call MPI from a signal handler that has interrupted `malloc`, or die with that heap
//! corrupt. A signal or a fork may also stop one of our own allocations halfway. So there are several
//! heaps, and an allocation takes the first that nobody is in.

use std::{
    alloc::{GlobalAlloc, Layout},
    ptr,
    sync::Mutex,
    thread,
    time::Duration,
};

use dlmalloc::Dlmalloc;
use mpiscope::__private::preload::{keeping_errno, locked_within};

/// From this size a block is mapped by itself, so that freeing it gives the address space back.
const LARGE_BYTES: usize = 256 << 10;
/// No platform has smaller pages.
const PAGE_BYTES: usize = 4096;

pub struct Heaps([Mutex<Dlmalloc>; 8]);

impl Heaps {
    pub const fn new() -> Self {
        Self([const { Mutex::new(Dlmalloc::new()) }; 8])
    }

    /// The byte after the block holds the number of its heap.
    fn small_block(&self, layout: Layout) -> *mut u8 {
        loop {
            for (number, heap) in (0..).zip(&self.0) {
                let Ok(mut heap) = heap.try_lock() else { continue };
                // SAFETY: the alignment is a layout's, and the block has room for the byte.
                unsafe {
                    let block = heap.malloc(layout.size() + 1, layout.align());
                    if !block.is_null() {
                        block.add(layout.size()).write(number);
                    }
                    return block;
                }
            }
            thread::yield_now();
        }
    }
}

fn is_large(layout: Layout) -> bool {
    layout.size() >= LARGE_BYTES && layout.align() <= PAGE_BYTES
}

/// It is filled with zeros.
fn large_block(bytes: usize) -> *mut u8 {
    let (rights, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: it asks for new memory, anywhere.
    let block = unsafe { libc::mmap(ptr::null_mut(), bytes, rights, kind, -1, 0) };
    if block == libc::MAP_FAILED { ptr::null_mut() } else { block.cast() }
}

// SAFETY: blocks have their layout's size and alignment, and each goes back to where it came from.
unsafe impl GlobalAlloc for Heaps {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        keeping_errno(|| match is_large(layout) {
            true => large_block(layout.size()),
            false => self.small_block(layout),
        })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is the caller's, and the block has its size.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() && !is_large(layout) {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        /// If the heap's holder has been stopped, the block is left as it is.
        const PATIENCE: Duration = Duration::from_millis(1);
        // SAFETY: `alloc` gave the block for this layout.
        keeping_errno(|| unsafe {
            if is_large(layout) {
                libc::munmap(block.cast(), layout.size());
            } else if let Some(mut heap) =
                locked_within(&self.0[usize::from(*block.add(layout.size()))], PATIENCE)
            {
                heap.free(block, layout.size() + 1, layout.align());
            }
        });
    }
}
