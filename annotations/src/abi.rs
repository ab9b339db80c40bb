//! What an annotation asks of the profiler.
//!
//! The profiler is either linked into the program or preloaded, and then it may be of another
//! version and from another compiler. So the two talk through one table of C functions. Any change
//! to this file needs a new [`PRELOADED`] symbol.

use std::{
    ffi::CStr,
    marker::PhantomData,
    mem::MaybeUninit,
    num::NonZeroU64,
    slice,
    sync::atomic::{AtomicPtr, AtomicU32},
};

/// The preload library's function of the type `extern "C" fn() -> &'static Profiler`.
pub const PRELOADED: &CStr = c"mpiscope_annotations_v1";

/// Names an open region.
pub type Token = NonZeroU64;

/// Borrowed bytes, which need not be UTF-8.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text<'a> {
    start: *const u8,
    length: usize,
    borrowed: PhantomData<&'a [u8]>,
}

// SAFETY: it is a shared slice.
unsafe impl Sync for Text<'_> {}

impl<'a> Text<'a> {
    #[inline]
    pub const fn new(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), length: bytes.len(), borrowed: PhantomData }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: these are the parts of a slice that is still borrowed.
        unsafe { slice::from_raw_parts(self.start, self.length) }
    }

    pub fn read(self) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.bytes())
    }
}

#[repr(C, u8)]
#[derive(Clone, Copy)]
pub enum SiteKind {
    Region,
    /// `#[instrument_mpi]`
    TracesMpi,
    /// `#[instrument_mpi(Function)]`, with the function's ID.
    Operation(u16),
}

/// One annotation in the source. A library may be unloaded, so the profiler copies what it keeps.
#[repr(C)]
pub struct Site {
    pub name: Text<'static>,
    pub module: Text<'static>,
    pub file: Text<'static>,
    pub line: u32,
    pub kind: SiteKind,
    /// For a region that is named after its fn: gives the type name of an item inside that.
    pub inner_item: Option<extern "C" fn() -> Text<'static>>,
    /// The profiler's number for the region.
    pub label: AtomicU32,
    /// The profiler's number for the barrier before it.
    pub barrier_label: AtomicU32,
    /// The profiler's copy of `file`, or null.
    pub kept_file: AtomicPtr<u8>,
}

impl Site {
    pub const NO_LABEL: u32 = u32::MAX;
}

/// How a call with options, or an async one, begins.
#[repr(C)]
pub struct Opening<'a> {
    /// If it was made at run time. It is UTF-8.
    pub name: Option<&'a Text<'a>>,
    pub bytes_in: Option<&'a u64>,
    pub bytes_out: Option<&'a u64>,
    /// The ID of its span, if that reached the profiler's layer.
    pub accepted: Option<Token>,
    pub is_timed: bool,
    /// Whether it may be resumed more than once, and on any thread.
    pub is_async: bool,
}

/// Room in a guard for what the profiler knows of its call, which spares an allocation. It may move.
pub type CallState = MaybeUninit<[u64; 20]>;

/// None of its functions unwinds.
#[repr(C)]
pub struct Profiler {
    /// The highest level of regions that is on.
    pub level: extern "C" fn() -> u8,
    /// Whether to time a call whose span has not reached the profiler's layer.
    pub times_without_span: extern "C" fn(&'static Site) -> bool,

    /// Starts a region without options and without a span, if the subscriber is that of `init()`.
    pub enter_direct: extern "C" fn(&Site) -> Option<Token>,
    /// As `enter_direct`, by a name made at run time, and only if this thread has just been in it.
    pub enter_named: extern "C" fn(&Site, Text) -> Option<Token>,
    /// Starts a region without options. The token is its span's, if that was accepted.
    pub enter_span: extern "C" fn(&Site, Option<Token>) -> Option<Token>,
    /// Ends a region of `enter_direct` or `enter_named`, on its thread.
    pub exit: extern "C" fn(Token),
    /// Ends a region of `enter_span`, on its thread.
    pub exit_span: extern "C" fn(Token),

    /// Begins a call. An async one is then suspended, and any other runs.
    pub begin: unsafe extern "C" fn(&Site, &Opening) -> CallState,
    /// Runs a suspended async call on this thread.
    pub resume: unsafe extern "C" fn(&mut CallState),
    /// Stops a running call, on its thread. That ends it, unless it is async.
    pub suspend: unsafe extern "C" fn(&mut CallState),
    /// Ends a suspended async call.
    pub end: unsafe extern "C" fn(&mut CallState),

    /// Takes the barrier before a phase, on the live `MPI_Comm` with these bits.
    pub barrier: unsafe extern "C" fn(&Site, name: Option<&Text>, comm: usize),
    /// If a benchmark counts instructions, stops that and gives the function that goes on.
    pub stop_counting: extern "C" fn() -> Option<extern "C" fn()>,
}
