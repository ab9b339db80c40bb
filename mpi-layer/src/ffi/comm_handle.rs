//! A communicator's handle, in a form that the serial build has too.

use std::marker::PhantomData;

/// Borrows a live communicator.
#[derive(Clone, Copy, Debug)]
pub struct CommHandle<'a> {
    #[cfg(feature = "mpi")]
    pub(crate) raw: mpi::ffi::MPI_Comm,
    // An Open MPI handle is a pointer, so this is not `Send` in any build.
    pub(crate) borrowed: PhantomData<&'a *const ()>,
}
