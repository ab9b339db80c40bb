//! What a status says of a finished receive or read.
//!
//! Asking MPI costs as much as timing the call. A status is part of a library's ABI, so its private
//! fields are read directly, once a check at start has found them where they are expected.

use std::{
    slice,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use mpi::ffi::*;

use crate::ffi::constants::{self, SUCCESS, blank_status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrived {
    /// What has really moved.
    pub bytes: u64,
    pub was_cancelled: bool,
}

static IS_LAYOUT_KNOWN: AtomicBool = AtomicBool::new(false);

/// Called once MPI is running.
pub fn check_layout() {
    let agrees = |bytes: u64, was_cancelled: bool| {
        let mut status = blank_status();
        // SAFETY: MPI is running, and the pointer is to a live local.
        unsafe {
            PMPI_Status_set_elements_x(&mut status, constants::byte(), bytes as MPI_Count);
            PMPI_Status_set_cancelled(&mut status, was_cancelled.into());
        }
        peek(&status) == Some(Arrived { bytes, was_cancelled })
    };
    IS_LAYOUT_KNOWN.store(agrees(0x5_9abc_def1, false) && agrees(8, true), Relaxed);
}

#[inline]
pub fn arrived(status: &MPI_Status) -> Arrived {
    match peek(status) {
        Some(arrived) if IS_LAYOUT_KNOWN.load(Relaxed) => arrived,
        _ => ask(*status),
    }
}

#[inline]
fn peek(status: &MPI_Status) -> Option<Arrived> {
    let length = size_of::<MPI_Status>() / size_of::<u32>();
    // SAFETY: a status is a C struct of ints and wider integers, in which MPI leaves no gap.
    let words: &[u32] = unsafe { slice::from_raw_parts(std::ptr::from_ref(status).cast(), length) };
    let (low, high, cancelled) = match *words {
        // Open MPI
        [_, _, _, cancelled, low, high] => (low, high, cancelled),
        // MPICH, and the libraries that share its ABI
        [low, high_and_cancelled, _, _, _] => {
            (low, high_and_cancelled >> 1, high_and_cancelled & 1)
        }
        _ => return None,
    };
    Some(Arrived { bytes: u64::from(high) << 32 | u64::from(low), was_cancelled: cancelled != 0 })
}

#[cold]
fn ask(status: MPI_Status) -> Arrived {
    let (mut small, mut large, mut cancelled) = (0, 0, 0);
    // SAFETY: the status is one that MPI filled in, and the pointers are to live locals.
    unsafe {
        PMPI_Test_cancelled(&status, &mut cancelled);
        if PMPI_Get_count(&status, constants::byte(), &mut small) != SUCCESS || small < 0 {
            PMPI_Get_elements_x(&status, constants::byte(), &mut large);
        }
    }
    Arrived { bytes: large.max(small.into()).max(0) as u64, was_cancelled: cancelled != 0 }
}
