//! The sizes and layouts of datatypes. Those of the common predefined ones are kept, as they are never freed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mpi::ffi::{MPI_Count, MPI_Datatype, PMPI_Type_get_extent_x, PMPI_Type_size_x};
use mpiscope_core::recorder::DataLayout;

use crate::ffi::{
    constants,
    handles::{Handle, HandleSlots},
};

static SIZES: HandleSlots<AtomicUsize, 128> =
    HandleSlots::new([const { AtomicUsize::new(0) }; 128]);

/// Called once MPI is running.
pub fn keep_common_sizes() {
    for datatype in constants::common_datatypes() {
        // SAFETY: MPI is running, and the datatype is predefined.
        let size = unsafe { ask(datatype) };
        SIZES.claim(datatype.key(), |kept| kept.store(size as usize, Relaxed));
    }
}

/// # Safety
/// The datatype is valid.
#[inline]
pub unsafe fn size(datatype: MPI_Datatype) -> u64 {
    match SIZES.get(datatype.key()) {
        Some(size) => size.load(Relaxed) as u64,
        // SAFETY: passed on from the caller.
        None => unsafe { ask(datatype) },
    }
}

/// # Safety
/// The datatype is valid.
#[inline]
pub unsafe fn layout(datatype: MPI_Datatype) -> DataLayout {
    match SIZES.get(datatype.key()) {
        Some(_) => DataLayout::Contiguous,
        // SAFETY: passed on from the caller.
        None => unsafe { ask_layout(datatype) },
    }
}

#[inline(never)]
unsafe fn ask_layout(datatype: MPI_Datatype) -> DataLayout {
    let (mut start, mut extent): (MPI_Count, MPI_Count) = (0, 0);
    // SAFETY: the caller's datatype is valid, and the pointers are to live locals.
    let size = unsafe {
        PMPI_Type_get_extent_x(datatype, &mut start, &mut extent);
        ask(datatype)
    };
    if size == extent as u64 { DataLayout::Contiguous } else { DataLayout::WithGaps }
}

#[inline(never)]
unsafe fn ask(datatype: MPI_Datatype) -> u64 {
    let mut size: MPI_Count = 0;
    // SAFETY: the caller's datatype is valid, and the pointer is to a live local.
    unsafe { PMPI_Type_size_x(datatype, &mut size) };
    size.max(0) as u64
}
