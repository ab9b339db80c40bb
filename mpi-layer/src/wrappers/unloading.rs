//! Interposes `dlclose`, so that the next library at an unloaded one's addresses gets sites of its own.

use std::{
    ffi::{c_int, c_void},
    mem::transmute,
    ptr,
};

use crate::{
    state::phase::Phase,
    sys::{addresses, next::NextDefinition, shielded},
};

type Close = unsafe extern "C" fn(*mut c_void) -> c_int;

static NEXT: NextDefinition = NextDefinition::new(c"dlclose");

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(library: *mut c_void) -> c_int {
    // SAFETY: glibc defines it with this signature, and the handle is the caller's.
    let result = unsafe { transmute::<*mut c_void, Close>(NEXT.address(ptr::null_mut()))(library) };
    if Phase::Parallel.is_current() {
        shielded(addresses::note_unloading);
    }
    result
}

pub fn look_up() {
    std::hint::black_box((dlclose as Close, NEXT.look_up()));
}
