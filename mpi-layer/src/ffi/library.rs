//! Asks the MPI library about itself, and hooks into its end.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
};

use mpi::ffi::*;

use super::constants::{self, SUCCESS};

/// Has `MPI_Finalize` call `callback` while MPI is still usable. The last one asked for runs first.
pub fn call_in_finalize(
    callback: extern "C" fn(MPI_Comm, c_int, *mut c_void, *mut c_void) -> c_int,
) {
    let mut key = 0;
    // SAFETY: MPI is running. A key that is freed lives on until its attributes are deleted.
    unsafe {
        PMPI_Comm_create_keyval(Some(never_copy), Some(callback), &mut key, ptr::null_mut());
        PMPI_Comm_set_attr(constants::comm_self(), key, ptr::null_mut());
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
