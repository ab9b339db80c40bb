//! A ring of samples, in the layout of perf_event_open(2). All of it is in words of 8 bytes.
//!
//! A sample is a header, its time, the CPU time that it stands for, the counters if there are any, a word that
//! tells the ABI, five registers, the room for the stack, that many bytes, and how many of them are used.
//!
//! The copy has 32 KiB, or down to 8 KiB where locked memory is short.

use std::{
    ptr::NonNull,
    sync::atomic::{
        AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use mpiscope_core::measure::sites::StackWord;

use crate::sys::{monotonic_ns, pages::page_bytes, unwind::Registers};

pub const WORD: u64 = 8;
/// The type of record that is a sample.
const SAMPLE: u64 = 9;
/// More than a sample takes beside its stack.
const BESIDE_STACK_BYTES: usize = 256;

/// The kernel's numbers for the registers, as a bit set. The base pointer and the frame pointer come first.
/// Then on x86-64 follow the stack pointer, the instruction and r10; on Arm the link register, the stack
/// pointer and the instruction.
pub const REGISTER_SET: u64 = if cfg!(target_arch = "aarch64") {
    1 << 19 | 0b1111 << 29
} else {
    1 << 1 | 0b111 << 6 | 1 << 18
};
const STACK_POINTER_AT: usize = if cfg!(target_arch = "aarch64") { 3 } else { 2 };

/// The room for samples, which is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingSize(pub usize);

impl RingSize {
    /// For a rank's first thread. Each wake-up of its reader costs as much as several samples.
    pub const LARGEST: Self = Self(512 << 10);
    pub const USUAL: Self = Self(256 << 10);

    /// Descending.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..5)
            .map(|halvings| Self(Self::LARGEST.0 >> halvings))
            .filter(|size| size.0 >= page_bytes())
    }

    /// With the page that holds the head.
    pub fn mapped_bytes(self) -> usize {
        page_bytes() + self.0
    }

    pub fn samples(self) -> usize {
        if self.0 >= Self::USUAL.0 { self.0 / (32 << 10) } else { 4 }
    }

    /// How much of the stack a sample copies.
    pub fn stack_bytes(self) -> usize {
        self.0 / self.samples() - BESIDE_STACK_BYTES
    }
}

/// It doesn't own its memory.
#[derive(Clone, Copy)]
pub struct Ring {
    first_page: NonNull<AtomicU64>,
    words: NonNull<AtomicU64>,
    pub size: RingSize,
    has_counters: bool,
}

// SAFETY: all of its memory is used through atomics.
unsafe impl Send for Ring {}
// SAFETY: all of its memory is used through atomics.
unsafe impl Sync for Ring {}

pub struct Sample {
    /// Where it begins in the ring.
    pub position: u64,
    /// On the monotonic clock.
    pub at_ns: u64,
    pub cpu_ns: u64,
    /// The thread's instructions and cycles so far.
    pub counts: [u64; 2],
    pub registers: Registers,
    /// Where its copy of the stack lies in the ring.
    stack: std::ops::Range<u64>,
}

impl Ring {
    /// # Safety
    /// That many bytes are mapped there, for as long as the ring is used.
    pub unsafe fn at(start: NonNull<AtomicU64>, size: RingSize, has_counters: bool) -> Self {
        // SAFETY: passed on from the caller.
        let words = unsafe { start.byte_add(page_bytes()) };
        Self { first_page: start, words, size, has_counters }
    }

    /// How many bytes have been written.
    pub fn head(&self) -> &AtomicU64 {
        // SAFETY: `data_head` is 1 KiB into the first page.
        unsafe { self.first_page.byte_add(1024).as_ref() }
    }

    /// How many have been read.
    fn tail(&self) -> &AtomicU64 {
        // SAFETY: `data_tail` follows the head.
        unsafe { self.first_page.byte_add(1032).as_ref() }
    }

    fn word(&self, position: u64) -> &AtomicU64 {
        // SAFETY: the index lies within the ring.
        unsafe { self.words.add((position as usize & (self.size.0 - 1)) / WORD as usize).as_ref() }
    }

    fn free_bytes(&self) -> usize {
        let used = self.head().load(Acquire).wrapping_sub(self.tail().load(Acquire));
        self.size.0.saturating_sub(used as usize)
    }

    /// Whether samples are being lost.
    pub fn is_full(&self) -> bool {
        self.free_bytes() < self.size.stack_bytes() + BESIDE_STACK_BYTES
    }

    /// Hands over the samples before `head`, and frees their room.
    pub fn take_up_to(&self, head: u64, take: &mut dyn FnMut(&Sample)) {
        let mut position = self.tail().load(Relaxed);
        while position < head {
            let header = self.word(position).load(Relaxed);
            if header as u32 as u64 == SAMPLE {
                take(&self.sample_at(position));
            }
            position += (header >> 48).max(WORD);
            self.tail().store(position, Release);
        }
    }

    fn sample_at(&self, position: u64) -> Sample {
        let mut at = position;
        let mut next = || {
            at += WORD;
            self.word(at).load(Relaxed)
        };
        let (at_ns, cpu_ns) = (next(), next());
        // The number of counters comes first, and then the clock that leads them.
        let [_, _, instructions, cycles] =
            [(); 4].map(|()| if self.has_counters { next() } else { 0 });
        let has_registers = next() != 0;
        let values = [(); 5].map(|()| if has_registers { next() as usize } else { 0 });
        let (room, start) = (next(), at + WORD);
        let used = if room > 0 { self.word(start + room).load(Relaxed).min(room) } else { 0 };
        let registers = Registers {
            base_pointer: Some(values[0]),
            frame_pointer: StackWord { address: 0, value: values[1] },
            stack_pointer: values[STACK_POINTER_AT],
            instruction: values[STACK_POINTER_AT + 1],
            spare: Some(values[if cfg!(target_arch = "aarch64") { 2 } else { 4 }]),
        };
        Sample {
            position,
            at_ns,
            cpu_ns,
            counts: [instructions, cycles],
            registers,
            stack: start..start + used,
        }
    }

    /// What was at this address when the sample was taken, if that has been copied.
    pub fn stack_word(&self, sample: &Sample, address: usize) -> Option<usize> {
        let offset = address.checked_sub(sample.registers.stack_pointer)? as u64;
        let is_copied = offset.is_multiple_of(WORD)
            && offset / WORD < (sample.stack.end - sample.stack.start) / WORD;
        is_copied.then(|| self.word(sample.stack.start + offset).load(Relaxed) as usize)
    }

    /// Does the kernel's part, for a ring without counters that has one writer. `stack` gives the words
    /// from an address on. Says whether there was room. It is safe in a signal handler.
    pub fn push<I: Iterator<Item = u64>>(
        &self,
        cpu_ns: u64,
        registers: [u64; 5],
        stack: impl FnOnce(usize) -> I,
    ) -> bool {
        if self.is_full() {
            return false;
        }
        let start = self.head().load(Relaxed);
        let write = |at: u64, word| {
            self.word(at).store(word, Relaxed);
            at + WORD
        };
        let room_at =
            [monotonic_ns(), cpu_ns, 1].into_iter().chain(registers).fold(start + WORD, write);
        let words = stack(registers[STACK_POINTER_AT] as usize)
            .take(self.size.stack_bytes() / WORD as usize);
        let mut end = words.fold(room_at + WORD, write);
        let bytes = end - room_at - WORD;
        write(room_at, bytes);
        if bytes > 0 {
            end = write(end, bytes);
        }
        write(start, (end - start) << 48 | SAMPLE);
        self.head().store(end, Release);
        true
    }
}
