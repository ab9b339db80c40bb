//! Finds the next definition of a function that we interpose, with `dlsym(RTLD_NEXT)`: another
//! tool's, or the library's own.

#![allow(dead_code, reason = "what is wrapped depends on the features and the platform")]

use std::{
    ffi::{CStr, c_void},
    ptr,
    sync::atomic::{AtomicPtr, Ordering::Relaxed},
};

pub struct NextDefinition {
    pub name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl NextDefinition {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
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

    #[cold]
    #[inline(never)]
    fn resolve(&self, fallback: *mut c_void) -> *mut c_void {
        // SAFETY: the name is a C string.
        let found = unsafe { libc::dlsym(search_start(), self.name.as_ptr()) };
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
