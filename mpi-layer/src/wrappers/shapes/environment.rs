//! Calls about error handlers. What they need is done whether or not they are recorded.

use std::ffi::c_int;

use mpi::ffi::MPI_Errhandler;

use crate::{
    ffi::{constants::SUCCESS, fatal_errors},
    wrappers::{
        awaited::Awaited,
        call::{TimedCall, Wrapper},
    },
};

pub unsafe fn get_errhandler(wrapper: impl Wrapper, found: *mut MPI_Errhandler) -> c_int {
    let code = wrapper.intercept(|call| call.time(Awaited::Unknown, || wrapper.forward()));
    if code == SUCCESS {
        // SAFETY: the call has just written the handle.
        unsafe { fatal_errors::hide(&mut *found) };
    }
    code
}
