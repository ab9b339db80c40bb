//! Finds the next definition of a function that we interpose, with `dlsym(RTLD_NEXT)`: another
//! tool's, or the library's own.
//!
//! `dlsym` isn't safe in a signal handler, and clears an error that the program may yet ask `dlerror`
//! for. So all definitions are looked up as we are loaded. Only a call before that does it itself.

#![allow(dead_code, reason = "what is wrapped depends on the features and the platform")]

use std::{
    ffi::{CStr, c_void},
    ptr,
    sync::atomic::{AtomicPtr, Ordering::Relaxed},
};

pub struct NextDefinition {
    pub name: &'static CStr,
    /// What `dlsym` has given, or [`NOT_LOOKED_UP`].
    found: AtomicPtr<c_void>,
    /// Set by the first call.
    address: AtomicPtr<c_void>,
}

const NOT_LOOKED_UP: *mut c_void = ptr::dangling_mut();

impl NextDefinition {
    pub const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            found: AtomicPtr::new(NOT_LOOKED_UP),
            address: AtomicPtr::new(ptr::null_mut()),
        }
    }

    /// `fallback` is the function under another name, such as `PMPI_`, for a library that is linked statically.
    #[inline]
    pub fn address(&self, fallback: *mut c_void) -> *mut c_void {
        self.known().unwrap_or_else(|| self.resolve(fallback))
    }

    /// The address, once a call has asked for it.
    #[inline]
    pub fn known(&self) -> Option<*mut c_void> {
        Some(self.address.load(Relaxed)).filter(|address| !address.is_null())
    }

    /// Null if there is none.
    pub fn look_up(&self) -> *mut c_void {
        if self.found.load(Relaxed) == NOT_LOOKED_UP {
            // SAFETY: the name is a C string.
            self.found.store(unsafe { libc::dlsym(search_start(), self.name.as_ptr()) }, Relaxed);
        }
        self.found.load(Relaxed)
    }

    #[cold]
    #[inline(never)]
    fn resolve(&self, fallback: *mut c_void) -> *mut c_void {
        let found = self.look_up();
        let address = if found.is_null() { fallback } else { found };
        self.address.store(address, Relaxed);
        address
    }
}

/// A serial shared library hides its wrappers, and gets only its own calls. Those must go on to the
/// process's first definition, as they would without us.
fn search_start() -> *mut c_void {
    // SAFETY: the name is a C string.
    let first = || unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"sigaction".as_ptr()) };
    let is_hidden = !cfg!(feature = "mpi") && first() != libc::sigaction as *mut c_void;
    if is_hidden { libc::RTLD_DEFAULT } else { libc::RTLD_NEXT }
}

/// Gives a function its C name in the serial build. A cdylib would export a `no_mangle` function,
/// but it hides a symbol from assembly. A program still exports that, as the C library has it too.
#[cfg(wraps_libc)]
macro_rules! define_symbol {
    ($function:ident) => {
        #[cfg(all(not(feature = "mpi"), target_arch = "x86_64"))]
        define_symbol!($function, "jmp {}");
        // The hint is a landing pad for branch target identification.
        #[cfg(all(not(feature = "mpi"), target_arch = "aarch64"))]
        define_symbol!($function, "hint #34; b {}");
    };
    ($function:ident, $jump:literal) => {
        std::arch::global_asm!(
            ".p2align 2",
            concat!(".globl ", stringify!($function)),
            concat!(".type ", stringify!($function), ", %function"),
            concat!(stringify!($function), ": ", $jump),
            sym $function,
        );
    };
}
#[cfg(wraps_libc)]
pub(super) use define_symbol;
