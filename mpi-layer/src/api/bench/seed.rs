//! Fixes the seed of the standard library's hash maps in a rank whose instructions are counted.
//!
//! `RandomState` takes its keys from `getrandom`, once on each thread, so that call is diverted in the
//! program's own GOT. MPI's libraries, and callers that want good randomness, still get the real thing.

use std::{
    ffi::{c_uint, c_void},
    hash::{DefaultHasher, Hash, Hasher},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use mpiscope_compare::harness::counting::seed_of_this_process;

use crate::sys::{catch_panic, modules::LoadedModule};

static SEED: AtomicU64 = AtomicU64::new(0);

/// `main` may make its maps before it runs the suite.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    catch_panic(|| {
        SEED.store(seed_of_this_process()?, Relaxed);
        let program = LoadedModule::holding((at_load as *const ()).addr())?;
        for entry in program.got_entries().iter().filter(|entry| entry.name == "getrandom") {
            // SAFETY: the entry is this module's, and the function has the signature of `getrandom`.
            unsafe { program.redirect(entry, (seeded_getrandom as *const ()).addr()) };
        }
        Some(())
    });
}

unsafe extern "C" fn seeded_getrandom(buffer: *mut c_void, length: usize, flags: c_uint) -> isize {
    const KEY_BYTES: usize = 16;
    if length != KEY_BYTES || flags & (libc::GRND_INSECURE | libc::GRND_NONBLOCK) == 0 {
        // SAFETY: the arguments are the caller's.
        return unsafe { libc::syscall(libc::SYS_getrandom, buffer, length, flags) } as isize;
    }
    let key = |number: u8| {
        let mut hasher = DefaultHasher::new();
        (SEED.load(Relaxed), number).hash(&mut hasher);
        hasher.finish()
    };
    // SAFETY: the caller's buffer has this many bytes.
    unsafe { buffer.cast::<[u64; 2]>().write_unaligned([key(0), key(1)]) };
    KEY_BYTES as isize
}
