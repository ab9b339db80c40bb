//! Asks the MPI library about itself, checks that it is the program's too, and hooks into its end.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    mem::transmute,
    ptr,
    sync::atomic::{AtomicI32, Ordering::Relaxed},
};

use mpi::ffi::*;

use super::constants::{self, SUCCESS};
use crate::sys::{modules::LoadedModule, say, shielded};

/// What the program's last delete callback in `MPI_Finalize` has returned. MPICH goes by the result
/// of the last one, which is ours, so ours repeat it. A static, as callbacks have no other way to it.
pub static PROGRAMS_RESULT: AtomicI32 = AtomicI32::new(SUCCESS);

/// Has `MPI_Finalize` call `callback` while MPI is still usable. The last one asked for runs first.
pub fn call_in_finalize(callback: fn()) {
    unsafe extern "C" fn delete(
        _: MPI_Comm,
        _: c_int,
        value: *mut c_void,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: the attribute's value is the callback.
        shielded(unsafe { transmute::<*mut c_void, fn()>(value) });
        PROGRAMS_RESULT.load(Relaxed)
    }
    let mut key = 0;
    // SAFETY: MPI is running. A key that is freed lives on until its attributes are deleted.
    unsafe {
        PMPI_Comm_create_keyval(Some(never_copy), Some(delete), &mut key, ptr::null_mut());
        PMPI_Comm_set_attr(constants::comm_self(), key, callback as *mut c_void);
        PMPI_Comm_free_keyval(&mut key);
    }
}

/// Still true after `MPI_Finalize`.
pub fn has_started() -> bool {
    flag(PMPI_Initialized)
}

pub fn is_running() -> bool {
    has_started() && !flag(PMPI_Finalized)
}

fn flag(query: unsafe extern "C" fn(*mut c_int) -> c_int) -> bool {
    let mut flag = 0;
    // SAFETY: both queries may be made at any time and on any thread.
    unsafe { query(&mut flag) };
    flag != 0
}

/// An attribute's copy callback that leaves duplicates without it.
pub unsafe extern "C" fn never_copy(
    _: MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a flag for us to set.
    unsafe { *copied = 0 };
    SUCCESS
}

pub fn is_spawned() -> bool {
    let mut parent = constants::comm_null();
    // SAFETY: MPI is running, and the pointer is to a live local.
    unsafe { PMPI_Comm_get_parent(&mut parent) };
    parent != constants::comm_null()
}

/// The MPI library that calls go to.
pub fn library_version() -> String {
    name_from(PMPI_Get_library_version)
}

/// Every MPI gives `MPI_Get_library_version` this signature, and lets it be called at any time.
pub type GetVersion = unsafe extern "C" fn(*mut c_char, *mut c_int) -> c_int;

/// The first line of what an MPI library says of itself. It need not be the one we were built for.
pub fn name_from(get_version: GetVersion) -> String {
    /// Eight times the longest known `MPI_MAX_LIBRARY_VERSION_STRING`, which is MPICH's.
    const ROOM: usize = 1 << 16;
    let mut version = vec![0_u8; ROOM];
    // SAFETY: the buffer is longer than any MPI's header asks for.
    unsafe { get_version(version.as_mut_ptr().cast(), &mut 0) };
    let text = CStr::from_bytes_until_nul(&version).unwrap_or_default().to_string_lossy();
    let name = text.split(['\n', ',']).next().unwrap_or_default();
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Stops a program whose own binding was built for another MPI than we were. Their handles differ,
/// so the first call would crash. Both libraries define every function, and the first one wins.
pub fn refuse_another_mpi() {
    let called = library_version();
    let has_open_mpi_handles = || {
        let modules = LoadedModule::all();
        let program = modules.iter().filter(|module| module.is_program());
        program.flat_map(LoadedModule::got_entries).any(|entry| entry.name == "ompi_mpi_comm_world")
    };
    if cfg!(open_mpi) && called.starts_with("MPICH") {
        stop("Open MPI", &called);
    } else if constants::is_mpich() != 0 && called.starts_with("Open MPI") {
        stop("MPICH", &called);
    } else if constants::is_mpich() != 0 && has_open_mpi_handles() {
        stop(&called, "Open MPI");
    }
}

/// MPICH's handles are plain numbers, so a binding needs no symbol of MPICH's that we don't define,
/// and the linker may leave that library out. Then only the arguments show what the binding expects.
#[cfg(intercepts)]
#[inline(always)]
pub fn refuse_mpich_handle(comm: MPI_Comm) {
    const MPICH_WORLD: usize = 0x4400_0000;
    const MPICH_SELF: usize = MPICH_WORLD + 1;
    #[cold]
    fn stop_unless_mapped() {
        let errno = errno::errno();
        // SAFETY: it only asks whether the page exists, in which Open MPI may have a communicator.
        if unsafe { libc::msync(ptr::without_provenance_mut(MPICH_WORLD), 1, libc::MS_ASYNC) } != 0
        {
            stop(&library_version(), "MPICH");
        }
        errno::set_errno(errno);
    }
    if cfg!(open_mpi) && matches!(comm.0 as usize, MPICH_WORLD | MPICH_SELF) {
        stop_unless_mapped();
    }
}

fn stop(ours: &str, theirs: &str) -> ! {
    say(format_args!(
        "mpiscope was built for {ours}, but this program's own binding uses {theirs}; build both \
         for one MPI: cargo clean && MPICC=<that MPI's mpicc> cargo build"
    ));
    std::process::exit(1)
}
