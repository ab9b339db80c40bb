//! Finds the profiler, if the process has one, and the level of regions that it wants.
//!
//! Both kinds are found at load time, so that a region on `main` has one. A linked mpiscope
//! installs itself first. Failing that, we ask the loader for the preload library.

use std::{
    ptr,
    sync::atomic::{AtomicI8, AtomicPtr, Ordering::Relaxed},
};

use crate::{abi::Profiler, handshake};

static PROFILER: AtomicPtr<Profiler> = AtomicPtr::new(ptr::null_mut());

/// The level is negative until a linked profiler sets it. A preloaded one is asked each time, as
/// its level changes when the ranks agree on theirs.
static LEVEL: AtomicI8 = AtomicI8::new(-1);

pub fn install(profiler: &'static Profiler) {
    PROFILER.store(ptr::from_ref(profiler).cast_mut(), Relaxed);
}

#[inline(always)]
pub(crate) fn profiler() -> Option<&'static Profiler> {
    // SAFETY: it is null, or a constant that `install` was given.
    unsafe { PROFILER.load(Relaxed).as_ref() }
}

pub fn set_level(level: u8) {
    LEVEL.store(level as i8, Relaxed);
}

/// Gives way to a [`set_level`] on another thread.
pub fn set_first_level(level: u8) {
    let _ = LEVEL.compare_exchange(-1, level as i8, Relaxed, Relaxed);
}

/// Whether regions of this level are on.
#[inline(always)]
pub fn is_on(level: u8) -> bool {
    if cfg!(feature = "off") {
        return false;
    }
    let highest = LEVEL.load(Relaxed);
    if level as i8 <= highest {
        return true;
    }
    highest < 0
        && match profiler() {
            Some(profiler) => level <= (profiler.level)(),
            None => level == 1 && handshake::are_spans_enabled(),
        }
}

/// A later look-up would clear a `dlerror` that the program has yet to read.
#[cfg(all(target_os = "linux", not(any(feature = "off", miri))))]
#[used]
#[unsafe(link_section = ".init_array.00300")]
static FIND_PRELOADED: extern "C" fn() = {
    use std::ffi::{c_char, c_int, c_void};

    type Entry = extern "C" fn() -> &'static Profiler;
    const RTLD_DEFAULT: *mut c_void = ptr::null_mut();
    unsafe extern "C" {
        fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
        fn dlerror() -> *mut c_char;
        fn __errno_location() -> *mut c_int;
    }

    extern "C" fn find_preloaded() {
        if profiler().is_some() {
            return;
        }
        // SAFETY: the name is a C string, and only the preload library defines it, with this type.
        unsafe {
            let errno = *__errno_location();
            let found = dlsym(RTLD_DEFAULT, crate::abi::PRELOADED.as_ptr());
            match std::mem::transmute::<*mut c_void, Option<Entry>>(found) {
                Some(entry) => install(entry()),
                None => _ = dlerror(),
            }
            *__errno_location() = errno;
        }
    }
    find_preloaded
};

/// While it lives, a benchmark doesn't count this thread's instructions.
#[must_use]
pub(crate) struct Uncounted(Option<extern "C" fn()>);

impl Uncounted {
    #[inline(always)]
    pub fn start() -> Self {
        match profiler() {
            Some(profiler) if cfg!(feature = "bench") => Self((profiler.stop_counting)()),
            _ => Self(None),
        }
    }
}

impl Drop for Uncounted {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(count_again) = self.0 {
            count_again();
        }
    }
}
