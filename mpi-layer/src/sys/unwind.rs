//! Finds the call site of an MPI call.
//!
//! It uses the unwinder of panics and C++ exceptions, which needs no frame pointers, but takes
//! microseconds. So it also finds the few words on the stack that decided the result. While those
//! hold the same values, the recorder knows the site without unwinding again.

use std::{
    ffi::{c_int, c_void},
    ops::Range,
    sync::atomic::Ordering::Relaxed,
};

use mpiscope_core::{
    measure::sites::{LiveStack, StackWord, UnwoundStack},
    memory,
    profile::{Place, Stack},
};

use super::modules::{self, UNLOADS};

/// Enough for a site and its two callers, among the frames of libraries that were not inlined.
const DEPTH: usize = if cfg!(debug_assertions) { Stack::DEEPEST } else { 6 };
const WORD: usize = size_of::<usize>();

/// A local of the wrapper that the program has called. It marks where our own frames end.
///
/// It holds the register of the frame pointer, so that the caller's is on the stack even if the
/// wrapper has had no need to save it.
#[repr(transparent)]
pub struct Anchor(usize);

impl Anchor {
    #[inline(always)]
    pub fn here() -> Self {
        #[allow(unused_mut, unused_assignments)]
        let mut frame_pointer = 0;
        // SAFETY: it only reads a register.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!("mov {}, rbp", out(reg) frame_pointer, options(nomem, nostack, preserves_flags));
        }
        // SAFETY: it only reads a register.
        #[cfg(target_arch = "aarch64")]
        unsafe {
            std::arch::asm!("mov {}, x29", out(reg) frame_pointer, options(nomem, nostack, preserves_flags));
        }
        Self(frame_pointer)
    }
}

/// Reads memory that belongs to other frames, which is why the address is no pointer of ours.
///
/// # Safety
/// It is that of a word in a live frame of this thread, or of [`UNLOADS`].
#[inline]
unsafe fn word_at(address: usize) -> usize {
    // SAFETY: passed on from the caller.
    unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_volatile() }
}

impl LiveStack for &Anchor {
    #[inline]
    fn anchor(self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    #[inline]
    fn value_of(self, word: StackWord) -> usize {
        // SAFETY: the recorder asks only about a word that `unwind` gave, in a frame that is live.
        unsafe { word_at(word.address) }
    }

    fn unwind(self) -> Option<UnwoundStack> {
        const MOST_ALLOCATED: usize = 32 << 10;
        memory::has_room(MOST_ALLOCATED).then_some(())?;
        let errno_before = errno::errno();
        let unloads = StackWord {
            address: UNLOADS.as_ptr().expose_provenance(),
            value: UNLOADS.load(Relaxed),
        };
        let frames = callers(self.anchor());
        // A return address lies after the call, perhaps on another line.
        let addresses =
            frames.iter().take(DEPTH).map_while(|frame| modules::locate(frame.return_address - 1));
        // A call that ends a parallel region may have become a jump, straight from the runtime.
        let places = addresses
            .skip_while(|address| address.module.is_runtime())
            .take_while(|address| !address.module.is_runtime())
            .filter(|address| !address.module.is_mpi())
            .map(Place::at);
        let stack = Stack(places.collect());
        errno::set_errno(errno_before);
        Some(UnwoundStack { stack, words: deciding_words(self.anchor(), &frames, unloads) })
    }
}

/// A function that is in the middle of a call.
struct CallingFrame {
    return_address: usize,
    stack_pointer: usize,
    frame_pointer: usize,
}

/// The frames beyond the anchor's, innermost first.
fn callers(anchor: usize) -> Vec<CallingFrame> {
    unsafe extern "C" {
        fn _Unwind_Backtrace(
            visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
            walk: *mut c_void,
        ) -> c_int;
        fn _Unwind_GetIPInfo(context: *mut c_void, was_interrupted: *mut c_int) -> usize;
        fn _Unwind_GetCFA(context: *mut c_void) -> usize;
        fn _Unwind_GetGR(context: *mut c_void, register: c_int) -> usize;
    }
    /// DWARF's number for the register.
    const FRAME_POINTER: Option<c_int> =
        match (cfg!(target_arch = "x86_64"), cfg!(target_arch = "aarch64")) {
            (true, _) => Some(6),
            (_, true) => Some(29),
            _ => None,
        };
    const GO_ON: c_int = 0;
    const STOP: c_int = 5;
    type BacktraceState = (usize, Vec<CallingFrame>);

    unsafe extern "C" fn visit(context: *mut c_void, walk: *mut c_void) -> c_int {
        let mut was_interrupted = 0;
        // SAFETY: the unwinder passes a valid context, and the walk that it was given below.
        let ((anchor, frames), return_address, stack_pointer) = unsafe {
            (
                &mut *walk.cast::<BacktraceState>(),
                _Unwind_GetIPInfo(context, &mut was_interrupted),
                _Unwind_GetCFA(context),
            )
        };
        // Beyond a signal handler or a switch of stacks, the frames lie anywhere.
        let is_on_other_stack =
            frames.last().is_some_and(|callee| stack_pointer <= callee.stack_pointer);
        if return_address == 0 || was_interrupted != 0 || is_on_other_stack {
            return STOP;
        }
        if stack_pointer > *anchor {
            // SAFETY: the register is one that calls preserve, so the unwinder knows its value.
            let frame_pointer =
                FRAME_POINTER.map_or(0, |register| unsafe { _Unwind_GetGR(context, register) });
            frames.push(CallingFrame { return_address, stack_pointer, frame_pointer });
        }
        if frames.len() < DEPTH { GO_ON } else { STOP }
    }

    let mut walk: BacktraceState = (anchor, Vec::with_capacity(DEPTH));
    // SAFETY: the walk outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
    walk.1
}

/// The words that lead an unwinder to these frames. Each one fixes where the next lies.
fn deciding_words(
    anchor: usize,
    frames: &[CallingFrame],
    unloads: StackWord,
) -> Option<Vec<StackWord>> {
    let mut words = Vec::with_capacity(2 * frames.len() + 1);
    words.push(unloads);
    let callee = |depth: usize| {
        depth.checked_sub(1).map_or(anchor, |at| frames[at].stack_pointer)
            ..frames[depth].stack_pointer
    };
    for (depth, frame) in frames.iter().enumerate() {
        words.push(saved_copy(frame.return_address, callee(depth))?);
        // A frame's size follows from its return address, unless it is reached by a frame pointer.
        if let Some(caller) = frames.get(depth + 1)
            && keeps_frame_pointer(frame, caller)
        {
            words.push(
                (0..=depth)
                    .rev()
                    .find_map(|inner| saved_copy(frame.frame_pointer, callee(inner)))?,
            );
        }
    }
    Some(words)
}

/// A frame pointer points to the caller's own, with the return address above it.
fn keeps_frame_pointer(frame: &CallingFrame, caller: &CallingFrame) -> bool {
    let pair = frame.frame_pointer..frame.frame_pointer.saturating_add(2 * WORD);
    frame.stack_pointer <= pair.start
        && pair.end <= caller.stack_pointer
        && saved_copy(caller.return_address, pair).is_some()
}

/// The highest word with this address in it, as a function saves registers above its locals.
fn saved_copy(wanted: usize, live: Range<usize>) -> Option<StackWord> {
    /// A frame that seems larger may be a switch of stacks, with unmapped pages in it.
    const LARGEST_SEARCHED: usize = 4096;
    const SAVED_REGISTERS: usize = 16 * WORD;
    /// The others may hold a signature.
    const ADDRESS_BITS: u64 = (1 << 48) - 1;
    let start =
        if live.len() <= LARGEST_SEARCHED { live.start } else { live.end - SAVED_REGISTERS };
    let addresses = (start.next_multiple_of(WORD)..live.end.saturating_sub(WORD - 1)).step_by(WORD);
    // SAFETY: it lies between two frames that the unwinder has just passed.
    let read = |address| unsafe { word_at(address) };
    let mut words = addresses.rev().map(|address| StackWord { address, value: read(address) });
    words.find(|word| (word.value ^ wanted) as u64 & ADDRESS_BITS == 0)
}
