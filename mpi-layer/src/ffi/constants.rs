//! The handles and sentinels of the MPI that we are built for. Their values differ between MPIs.

#![allow(dead_code, reason = "some serve only the wrappers of the `intercept` feature")]

use std::ffi::{c_int, c_void};

use mpi::ffi::*;

pub const SUCCESS: c_int = 0;

// From `build/constants.c`.
unsafe extern "C" {
    static MPISCOPE_IN_PLACE: *mut c_void;
    static MPISCOPE_BYTE: MPI_Datatype;
    static MPISCOPE_COMMON_DATATYPES: [MPI_Datatype; 22];
    static MPISCOPE_NO_OP: MPI_Op;
    static MPISCOPE_INFO_NULL: MPI_Info;
    static MPISCOPE_ROOT: c_int;
    static MPISCOPE_LOCK_EXCLUSIVE: c_int;
    static MPISCOPE_IS_MPICH: c_int;
    static MPISCOPE_ERR_IN_STATUS: c_int;
    static MPISCOPE_ERR_PENDING: c_int;
    static MPISCOPE_FALLS_BACK_ON_SELF: c_int;
}

macro_rules! constants {
    ($($name:ident: $type:ty = $symbol:ident;)*) => {$(
        #[inline]
        pub fn $name() -> $type {
            // SAFETY: the C side declares it `const`, and initialises it at load time.
            unsafe { $symbol }
        }
    )*};
}

constants! {
    any_source: c_int = RSMPI_ANY_SOURCE;
    any_tag: c_int = RSMPI_ANY_TAG;
    byte: MPI_Datatype = MPISCOPE_BYTE;
    cartesian: c_int = RSMPI_CART;
    comm_null: MPI_Comm = RSMPI_COMM_NULL;
    comm_self: MPI_Comm = RSMPI_COMM_SELF;
    comm_world: MPI_Comm = RSMPI_COMM_WORLD;
    common_datatypes: [MPI_Datatype; 22] = MPISCOPE_COMMON_DATATYPES;
    distributed_graph: c_int = RSMPI_DIST_GRAPH;
    error_in_status: c_int = MPISCOPE_ERR_IN_STATUS;
    error_pending: c_int = MPISCOPE_ERR_PENDING;
    errors_are_fatal: MPI_Errhandler = RSMPI_ERRORS_ARE_FATAL;
    errors_return: MPI_Errhandler = RSMPI_ERRORS_RETURN;
    falls_back_on_self: c_int = MPISCOPE_FALLS_BACK_ON_SELF;
    graph: c_int = RSMPI_GRAPH;
    group_null: MPI_Group = RSMPI_GROUP_NULL;
    in_place: *mut c_void = MPISCOPE_IN_PLACE;
    info_null: MPI_Info = MPISCOPE_INFO_NULL;
    is_mpich: c_int = MPISCOPE_IS_MPICH;
    lock_exclusive: c_int = MPISCOPE_LOCK_EXCLUSIVE;
    maximum: MPI_Op = RSMPI_MAX;
    no_op: MPI_Op = MPISCOPE_NO_OP;
    proc_null: c_int = RSMPI_PROC_NULL;
    request_null: MPI_Request = RSMPI_REQUEST_NULL;
    root: c_int = MPISCOPE_ROOT;
    status_ignore: *mut MPI_Status = RSMPI_STATUS_IGNORE;
    statuses_ignore: *mut MPI_Status = RSMPI_STATUSES_IGNORE;
    thread_multiple: c_int = RSMPI_THREAD_MULTIPLE;
    uint64: MPI_Datatype = RSMPI_UINT64_T;
}

#[inline]
pub fn blank_status() -> MPI_Status {
    // SAFETY: a status is a C struct of integers.
    unsafe { std::mem::zeroed() }
}
