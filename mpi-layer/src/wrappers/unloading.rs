//! Notices when a library is unloaded, so that the next one at its addresses gets sites of its own.

use std::{
    ffi::{c_int, c_void},
    mem::transmute,
    ptr,
};

use crate::{
    state::phase::Phase,
    sys::{modules, next::NextDefinition, shielded},
};

type Close = unsafe extern "C" fn(*mut c_void) -> c_int;

static NEXT: NextDefinition = NextDefinition::new(c"dlclose");

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(library: *mut c_void) -> c_int {
    // SAFETY: glibc defines it with this signature, and the handle is the caller's.
    let result = unsafe { transmute::<*mut c_void, Close>(NEXT.address(ptr::null_mut()))(library) };
    if Phase::Parallel.is_current() {
        shielded(modules::note_unloading);
    }
    result
}

pub fn keep_linked() {
    std::hint::black_box(dlclose as Close);
}
