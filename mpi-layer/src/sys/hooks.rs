//! Hooks into the process's exit and forks.

use std::ffi::{c_int, c_void};

/// If we are part of a shared library, our handlers and our thread must outlive its `dlclose`.
pub fn stay_loaded() {
    // SAFETY: the name is used only if `dladdr` has set it, and `RTLD_NOLOAD` runs no code.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        if libc::dladdr(stay_loaded as *const c_void, &mut found) != 0
            && libc::dlopen(found.dli_fname, flags).is_null()
        {
            libc::dlerror();
        }
    }
}

pub fn call_around_forks(
    before: extern "C" fn(),
    in_parent: extern "C" fn(),
    in_child: extern "C" fn(),
) {
    // SAFETY: an `extern "C"` fn never unwinds.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// Told the exit code, where the platform gives it.
pub trait ExitHandler {
    fn at_exit(code: Option<c_int>);
}

/// Only glibc tells a handler the exit code.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn call_at_exit<H: ExitHandler>() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn handler<H: ExitHandler>(code: c_int, _: *mut c_void) {
        H::at_exit(Some(code));
    }
    // SAFETY: the handler never unwinds, and ignores its argument.
    unsafe { on_exit(handler::<H>, std::ptr::null_mut()) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn call_at_exit<H: ExitHandler>() {
    extern "C" fn handler<H: ExitHandler>() {
        H::at_exit(None);
    }
    // SAFETY: the handler never unwinds.
    unsafe { libc::atexit(handler::<H>) };
}
