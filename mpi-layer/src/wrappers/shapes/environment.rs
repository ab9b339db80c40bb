//! Calls about error handlers. What they need is done whether or not they are recorded.

use std::ffi::c_int;

use mpi::ffi::MPI_Errhandler;

use crate::{
    ffi::{constants::SUCCESS, fatal_errors},
    wrappers::wrapper::{Wrapper, only_time},
};

pub unsafe fn get_errhandler(wrapper: &Wrapper, found: *mut MPI_Errhandler) -> c_int {
    let code = only_time(wrapper.function, wrapper.real, wrapper.anchor, wrapper.forward);
    if code == SUCCESS {
        // SAFETY: the call has just written the handle.
        unsafe { fatal_errors::hide(&mut *found) };
    }
    code
}
