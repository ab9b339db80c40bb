//! Our private copy of each communicator that has been flushed. It is an attribute of the original,
//! so it is made once and freed with it.

use std::{
    ffi::{c_int, c_void},
    ptr,
    sync::OnceLock,
};

use mpi::ffi::*;

use super::{
    channel::PrivateChannel,
    constants::{self, SUCCESS},
    error::{MpiError, check},
    library::{self, never_copy},
};
use crate::state::phase::is_forked_child;

static KEY: OnceLock<c_int> = OnceLock::new();

/// Collective over `comm` the first time.
///
/// # Safety
/// `comm` is a valid intracommunicator, and is not freed during `'a`.
pub unsafe fn channel<'a>(comm: MPI_Comm) -> Result<&'a PrivateChannel, MpiError> {
    let key = *KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: MPI is running, and the pointer is to a live local.
        unsafe { PMPI_Comm_create_keyval(Some(never_copy), Some(free), &mut key, ptr::null_mut()) };
        key
    });
    // SAFETY: `comm` is valid, and an attribute under our key is a boxed channel.
    unsafe {
        if let Some(channel) = cached(comm, key) {
            return Ok(&*channel);
        }
        let channel = Box::into_raw(Box::new(PrivateChannel::duplicate(comm)?));
        check(PMPI_Comm_set_attr(comm, key, channel.cast()))?;
        Ok(&*channel)
    }
}

/// # Safety
/// `comm` is valid.
unsafe fn cached(comm: MPI_Comm, key: c_int) -> Option<*mut PrivateChannel> {
    let (mut channel, mut found) = (ptr::null_mut::<PrivateChannel>(), 0);
    // SAFETY: the pointers are to live locals.
    unsafe { PMPI_Comm_get_attr(comm, key, (&raw mut channel).cast(), &mut found) };
    (found != 0).then_some(channel)
}

unsafe extern "C" fn free(_: MPI_Comm, _: c_int, channel: *mut c_void, _: *mut c_void) -> c_int {
    // SAFETY: the attribute is a boxed channel, and MPI deletes it once.
    unsafe { Box::from_raw(channel.cast::<PrivateChannel>()) }.free();
    SUCCESS
}

/// Called in `MPI_Init`, so that the copy outlives flushes in the program's own finalize callbacks.
pub fn free_at_finalize() {
    library::call_in_finalize(free_that_of_the_world);
}

/// MPI deletes the world's attributes too late for a call to `MPI_Comm_free`, if at all.
fn free_that_of_the_world() {
    let Some(&key) = KEY.get().filter(|_| !is_forked_child()) else { return };
    // SAFETY: the world is valid until the attributes of `MPI_COMM_SELF` have been deleted.
    unsafe {
        if cached(constants::comm_world(), key).is_some() {
            PMPI_Comm_delete_attr(constants::comm_world(), key);
        }
    }
}
