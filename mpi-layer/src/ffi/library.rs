//! Asks the MPI library about itself, and hooks into its end.

use std::{
    ffi::{CStr, c_int, c_void},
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

pub fn library_version() -> String {
    // SAFETY: the constant is initialised at load time.
    let mut text = vec![0_u8; unsafe { RSMPI_MAX_LIBRARY_VERSION_STRING } as usize + 1];
    // SAFETY: the buffer has the length that the header asks for.
    unsafe { PMPI_Get_library_version(text.as_mut_ptr().cast(), &mut 0) };
    library_name(&text)
}

/// The first line of what an MPI library says of itself.
pub fn library_name(version: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(version).unwrap_or_default().to_string_lossy();
    let name = text.split(['\n', ',']).next().unwrap_or_default();
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}
