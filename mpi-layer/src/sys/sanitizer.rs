//! Keeps our own work out of ThreadSanitizer's sight.
//!
//! It sees what we ask of the C library, but neither our locks nor our threads' own descriptors, so
//! it would report races that aren't there. Under it, we call most functions past its interceptors.

use std::{ffi::CString, ptr::NonNull};

use super::modules::LoadedModule;

/// Parts of the names of those that it must still see: threads, signals, modules, the end, and `malloc`.
const SEEN: [&str; 11] =
    ["pthread_", "sig", "kill", "raise", "dl", "tls", "exit", "abort", "alloc", "memalign", "free"];

pub fn step_aside() {
    // SAFETY: the name is a C string.
    let start = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__tsan_init".as_ptr()) };
    let Some(sanitizer) = NonNull::new(start).and_then(|it| LoadedModule::holding(it.addr().get()))
    else {
        return;
    };
    let Some(own) = LoadedModule::holding(step_aside as *const () as usize) else { return };
    let mut entries = own.got_entries();
    // A module that was compiled for the sanitizer shows it its locks too.
    if own.is_program() || entries.iter().any(|entry| entry.name == "__tsan_func_entry") {
        return;
    }
    entries.retain(|entry| {
        sanitizer.holds(entry.target) && !SEEN.iter().any(|part| entry.name.contains(part))
    });
    // SAFETY: the names are C strings, and each entry gets the function of its own name.
    unsafe {
        let c_library = libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        for entry in &entries {
            let name = CString::new(&*entry.name).unwrap_or_default();
            let function = libc::dlsym(c_library, name.as_ptr());
            if !function.is_null() {
                own.redirect(entry, function.addr());
            }
        }
    }
}
