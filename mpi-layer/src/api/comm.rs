//! A communicator that exists in every build.

use std::{marker::PhantomData, slice};

#[cfg(feature = "mpi")]
use mpi::ffi::{self, MPI_Comm};
use mpiscope_core::reduction::{Max, Min, Number, Reduction, Sum};

use crate::ffi::comm_handle::CommHandle;
#[cfg(feature = "mpi")]
use crate::ffi::{abort::expect_success, constants, error::check, library, operations};

/// A view of an MPI communicator. In the serial build, and until MPI starts, it is rank 0 of 1.
///
/// Its collectives are the program's own: they run on the communicator itself, whatever the
/// profiler's settings, and the profile shows them. If one fails, the job aborts.
///
/// ```
/// use mpiscope::Comm;
///
/// fn norm(comm: Comm, local: &[f64]) -> f64 {
///     comm.sum(local.iter().map(|x| x * x).sum::<f64>()).sqrt()
/// }
///
/// assert_eq!(norm(Comm::world(), &[3.0, 4.0]), 5.0);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Comm<'a>(CommHandle<'a>);

/// Anything that stands for a communicator: a [`Comm`], or any communicator of rsmpi 0.8. With the
/// feature `mpi-0-7`, those of rsmpi 0.7 do too.
///
/// `Version` only keeps the two apart, and is always inferred. A fn of your own that takes either
/// is generic over it:
///
/// ```
/// use mpiscope::{AsComm, Comm};
///
/// fn is_first<Version>(comm: &impl AsComm<Version>) -> bool {
///     comm.as_comm().rank() == 0
/// }
///
/// assert!(is_first(&Comm::world()));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a communicator that mpiscope knows",
    note = "for one of rsmpi 0.7, turn on mpiscope's feature `mpi-0-7`",
    note = "for a raw `MPI_Comm`, use `mpiscope::Comm::from_raw`"
)]
pub trait AsComm<Version = ()> {
    /// A view of it.
    fn as_comm(&self) -> Comm<'_>;
}

impl AsComm for Comm<'_> {
    fn as_comm(&self) -> Comm<'_> {
        *self
    }
}

impl AsComm for &Comm<'_> {
    fn as_comm(&self) -> Comm<'_> {
        **self
    }
}

#[cfg(feature = "mpi")]
impl<C: mpi::raw::AsRaw<Raw = MPI_Comm> + ?Sized> AsComm for C {
    fn as_comm(&self) -> Comm<'_> {
        Comm(CommHandle { raw: self.as_raw(), borrowed: PhantomData })
    }
}

/// The `Version` of rsmpi 0.7, whose traits are not those of 0.8. Their handles are one type.
#[cfg(feature = "mpi-0-7")]
#[derive(Debug)]
pub enum Rsmpi07 {}

#[cfg(feature = "mpi-0-7")]
impl<C: mpi_0_7::raw::AsRaw<Raw = MPI_Comm> + ?Sized> AsComm<Rsmpi07> for C {
    fn as_comm(&self) -> Comm<'_> {
        Comm(CommHandle { raw: self.as_raw(), borrowed: PhantomData })
    }
}

impl Comm<'static> {
    /// All ranks of the job.
    pub fn world() -> Self {
        Self(CommHandle {
            #[cfg(feature = "mpi")]
            raw: constants::comm_world(),
            borrowed: PhantomData,
        })
    }
}

impl<'a> Comm<'a> {
    /// A view of a raw handle, such as one from a C library. It never frees the communicator.
    ///
    /// `MPI_Comm` is the type of the crate mpi-sys. It wraps the C handle, so one from other
    /// bindings becomes `MPI_Comm(handle as _)`.
    ///
    /// ```standalone_crate
    /// let _universe = mpiscope::Universe::start();
    /// // SAFETY: the world lives until MPI ends.
    /// let world = unsafe { mpiscope::Comm::from_raw(mpi::ffi::RSMPI_COMM_WORLD) };
    /// assert_eq!(world.sum(1), world.size());
    /// ```
    ///
    /// # Safety
    ///
    /// The handle must be that of a live communicator, for as long as the view is used.
    #[cfg(feature = "mpi")]
    pub unsafe fn from_raw(raw: MPI_Comm) -> Self {
        Self(CommHandle { raw, borrowed: PhantomData })
    }

    #[doc(hidden)]
    pub fn handle(self) -> CommHandle<'a> {
        self.0
    }

    /// This process's rank in it.
    pub fn rank(self) -> u32 {
        #[cfg(feature = "mpi")]
        if let Some(rank) = self.ask("MPI_Comm_rank", ffi::PMPI_Comm_rank) {
            return rank;
        }
        0
    }

    /// How many ranks it has.
    pub fn size(self) -> u32 {
        #[cfg(feature = "mpi")]
        if let Some(size) = self.ask("MPI_Comm_size", ffi::PMPI_Comm_size) {
            return size;
        }
        1
    }

    /// Waits until all ranks have called it.
    pub fn barrier(self) {
        #[cfg(feature = "mpi")]
        if let Some(raw) = self.started() {
            // SAFETY: the view borrows a live communicator.
            expect_success("MPI_Barrier", unsafe { ffi::MPI_Barrier(raw) });
        }
    }

    /// The [`Sum`] over all ranks, on every rank.
    pub fn sum<T: Number>(self, value: T) -> T {
        self.all_reduce::<Sum<T>>(value)
    }

    /// The [`Min`] over all ranks, on every rank.
    pub fn min<T: Number>(self, value: T) -> T {
        self.all_reduce::<Min<T>>(value)
    }

    /// The [`Max`] over all ranks, on every rank.
    pub fn max<T: Number>(self, value: T) -> T {
        self.all_reduce::<Max<T>>(value)
    }

    /// Combines the values of all ranks, and gives every rank the result.
    ///
    /// ```
    /// use mpiscope::reduction::{MaxWithRank, WithRank};
    ///
    /// let comm = mpiscope::Comm::world();
    /// let worst = comm.all_reduce::<MaxWithRank<f64>>(WithRank { value: 0.5, rank: comm.rank() });
    /// println!("rank {} has the greatest error, {}", worst.rank, worst.value);
    /// ```
    ///
    /// A value of another type than the reduction's doesn't compile:
    ///
    /// ```compile_fail,E0308
    /// mpiscope::Comm::world().all_reduce::<mpiscope::reduction::Sum<f64>>(1_u32);
    /// ```
    pub fn all_reduce<R: Reduction>(self, mut value: R::Value) -> R::Value {
        self.all_reduce_each::<R>(slice::from_mut(&mut value));
        value
    }

    /// Replaces each value by its reduction over all ranks, which must pass equally many.
    ///
    /// ```
    /// let mut histogram = vec![3_u64, 0, 7];
    /// mpiscope::Comm::world().all_reduce_each::<mpiscope::reduction::Sum<u64>>(&mut histogram);
    /// ```
    #[cfg_attr(not(feature = "mpi"), allow(unused_variables))]
    pub fn all_reduce_each<R: Reduction>(self, values: &mut [R::Value]) {
        #[cfg(feature = "mpi")]
        if let Some(raw) = self.started() {
            let reduced = operations::reduce::<R>(values, |from, into, count, made| {
                // SAFETY: both buffers hold `count` values, and the communicator is live.
                let code =
                    unsafe { ffi::MPI_Allreduce(from, into, count, made.datatype, made.op, raw) };
                check(code)
            });
            expect_success("MPI_Allreduce", reduced.map_or_else(|error| error.0, |()| 0));
        }
    }

    /// Still `Some` after `MPI_Finalize`: MPI's own error is better than one rank's value as the sum.
    #[cfg(feature = "mpi")]
    fn started(self) -> Option<MPI_Comm> {
        library::has_started().then_some(self.0.raw)
    }

    #[cfg(feature = "mpi")]
    fn ask(
        self,
        name: &str,
        query: unsafe extern "C" fn(MPI_Comm, *mut i32) -> i32,
    ) -> Option<u32> {
        let mut answer = 0;
        // SAFETY: the view borrows a live communicator, and the pointer is to a live local.
        expect_success(name, unsafe { query(self.started()?, &mut answer) });
        Some(answer as u32)
    }
}

/// The communicator of `barrier = comm`.
#[cfg(feature = "mpi")]
pub fn barrier_over<Version>(comm: &(impl AsComm<Version> + ?Sized)) -> CommHandle<'_> {
    comm.as_comm().handle()
}

/// A library that only annotates passes rsmpi communicators without knowing the build, so the
/// serial build takes anything.
#[cfg(not(feature = "mpi"))]
pub fn barrier_over<T: ?Sized>(_: &T) -> CommHandle<'_> {
    Comm::world().handle()
}
