//! The `MPI_Op` of each [`Reduction`].

use std::{
    any::{TypeId, type_name},
    ffi::{c_int, c_void},
    panic::catch_unwind,
    slice,
    sync::{Mutex, MutexGuard, Once},
};

use litemap::LiteMap;
use mpi::ffi::*;
use mpiscope_core::reduction::{Reduction, Wire};

use super::{
    abort::{abort_job, expect_success},
    constants,
    error::MpiError,
    library,
};
use crate::{
    state::phase::is_forked_child,
    sys::{locked, panic_text},
};

/// The MPI handles of a [`Reduction`], for calls such as `MPI_Reduce` and `MPI_Scan`.
///
/// Buffers hold the values one after another, as [`Wire`] writes them. Both handles are made on
/// first use and freed by `MPI_Finalize`: don't free them, and use the two only together.
///
/// ```no_run
/// use mpiscope::reduction::{Moments, Operation};
///
/// let _universe = mpi::initialize().unwrap();
/// let Operation { op, datatype, .. } = Operation::of::<Moments>();
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Operation {
    /// Calls [`Reduction::combine`].
    pub op: MPI_Op,
    /// One value.
    pub datatype: MPI_Datatype,
}

// SAFETY: handles are valid on every thread of the process.
unsafe impl Send for Operation {}

fn made() -> MutexGuard<'static, LiteMap<TypeId, Operation>> {
    static MADE: Mutex<LiteMap<TypeId, Operation>> = Mutex::new(LiteMap::new());
    locked(&MADE)
}

impl Operation {
    /// Gives the handles, which never change. It is not collective. MPI must be running.
    pub fn of<R: Reduction>() -> Self {
        *made().entry(TypeId::of::<R>()).or_insert_with(Self::make::<R>)
    }

    fn make<R: Reduction>() -> Self {
        let bytes = const {
            let bytes = R::Value::BYTES;
            assert!(0 < bytes && bytes <= c_int::MAX as usize, "a value takes 1 byte to 2 GiB");
            bytes as c_int
        };
        let mut new = Self { op: constants::no_op(), datatype: constants::byte() };
        // SAFETY: the pointers are to live fields. MPI itself reports if it is not running.
        unsafe {
            let code = PMPI_Type_contiguous(bytes, constants::byte(), &mut new.datatype);
            expect_success("MPI_Type_contiguous", code);
            expect_success("MPI_Type_commit", PMPI_Type_commit(&mut new.datatype));
            let code = PMPI_Op_create(Some(combine::<R>), R::COMMUTES.into(), &mut new.op);
            expect_success("MPI_Op_create", code);
        }
        free_at_finalize();
        new
    }
}

/// Has `MPI_Finalize` free the operations, after whatever it is asked to do later.
pub fn free_at_finalize() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| library::call_in_finalize(free_all));
}

fn free_all() {
    if is_forked_child() {
        return;
    }
    for (_, mut operation) in std::mem::take(&mut *made()) {
        // SAFETY: the handles are ours, and no longer in the table.
        unsafe {
            PMPI_Op_free(&mut operation.op);
            PMPI_Type_free(&mut operation.datatype);
        }
    }
}

/// The lower ranks' values are in `left`, and the results replace `right` (MPI 4.0, 6.9.5).
unsafe extern "C" fn combine<R: Reduction>(
    left: *mut c_void,
    right: *mut c_void,
    count: *mut c_int,
    _: *mut MPI_Datatype,
) {
    // SAFETY: MPI passes a count.
    let bytes = unsafe { *count } as usize * R::Value::BYTES;
    let combined = catch_unwind(|| {
        for at in (0..bytes).step_by(R::Value::BYTES) {
            // SAFETY: each buffer holds `count` values, and no two of these slices live at once.
            unsafe {
                let read = |from: *mut c_void| {
                    R::Value::read(&mut slice::from_raw_parts(from.add(at).cast(), R::Value::BYTES))
                };
                let value = R::combine(read(left), read(right));
                value.write(&mut slice::from_raw_parts_mut(right.add(at).cast(), R::Value::BYTES));
            }
        }
    });
    if let Err(panic) = combined {
        let text = panic_text(&*panic);
        abort_job(format_args!("the reduction {} panicked: {text}", type_name::<R>()));
    }
}

/// Replaces the values by what `call` makes of them, given two buffers and their count.
pub fn reduce<R: Reduction>(
    values: &mut [R::Value],
    mut call: impl FnMut(*const c_void, *mut c_void, c_int, Operation) -> Result<(), MpiError>,
) -> Result<(), MpiError> {
    /// Bounds the copies of a long slice, and keeps counts within a C int.
    const PIECE_BYTES: usize = 64 << 20;
    let (operation, each) = (Operation::of::<R>(), R::Value::BYTES);
    for values in values.chunks_mut(PIECE_BYTES.div_ceil(each)) {
        let mut buffer = vec![0; 2 * size_on_wire(values)];
        let (own, all) = buffer.split_at_mut(size_on_wire(values));
        for (value, mut bytes) in values.iter().zip(own.chunks_mut(each)) {
            value.write(&mut bytes);
        }
        call(own.as_ptr().cast(), all.as_mut_ptr().cast(), values.len() as c_int, operation)?;
        for (value, mut bytes) in values.iter_mut().zip(all.chunks(each)) {
            *value = Wire::read(&mut bytes);
        }
    }
    Ok(())
}

fn size_on_wire<T: Wire>(values: &[T]) -> usize {
    values.len() * T::BYTES
}
