//! Open MPI 5's `MPI_Waitall` raises errors for the statuses that we give it, and not without them.
//!
//! Without statuses it overlooks a request that has failed, unless another is still pending. So where
//! ours stand in for none, such an error must neither end the job nor reach the program.
//!
//! Some difference remains, since only a status has a receive's bytes and sender, and MPI calls a
//! handler before a wrapper can step in. The request is freed, a handler of the program's own is
//! still called, and under `MPISCOPE_CHECKPOINT=never` a fatal one ends the job. On Open MPI 4 we
//! raise the error of a persistent request that it would overlook.

use std::{cell::Cell, ptr, sync::LazyLock};

use mpi::ffi::*;

use super::constants::{self, SUCCESS};

thread_local! {
    static STAND_INS: Cell<Option<*const [MPI_Status]>> = const { Cell::new(None) };
}

/// While it lives, this thread's `MPI_Waitall` has statuses of ours in place of none.
pub struct StandIns(());

impl StandIns {
    /// # Safety
    /// There are `count` statuses, which outlive the result.
    #[inline]
    pub unsafe fn set(statuses: *const MPI_Status, count: usize) -> Self {
        STAND_INS.set(Some(ptr::slice_from_raw_parts(statuses, count)));
        Self(())
    }

    /// Also for a jump out of an error handler, which runs no destructor.
    #[inline]
    pub fn forget() {
        STAND_INS.set(None);
    }
}

impl Drop for StandIns {
    #[inline]
    fn drop(&mut self) {
        Self::forget();
    }
}

/// For an error handler, or for a call that has returned an error.
#[cold]
pub fn would_overlook_error() -> bool {
    STAND_INS.get().is_some_and(|statuses| {
        // SAFETY: they are valid for as long as they are set.
        let errors = || unsafe { &*statuses }.iter().map(|status| status.MPI_ERROR);
        errors().any(|error| error != SUCCESS)
            && errors().all(|error| error != constants::error_pending())
            && *OVERLOOKS
    })
}

/// Any release may mend it, so we try it out, with a message that is too long for its receive.
static OVERLOOKS: LazyLock<bool> = LazyLock::new(|| {
    let (mut comm, mut requests) = (constants::comm_null(), [constants::request_null(); 2]);
    let (byte, [send, receive]) = (constants::byte(), requests.each_mut());
    // SAFETY: the buffers outlive the requests, and the communicator is ours alone.
    unsafe {
        if PMPI_Comm_split(constants::comm_self(), 0, 0, &mut comm) != SUCCESS {
            return false;
        }
        PMPI_Comm_set_errhandler(comm, constants::errors_return());
        PMPI_Irecv(ptr::dangling_mut(), 0, byte, 0, 0, comm, receive);
        PMPI_Isend(c"".as_ptr().cast(), 1, byte, 0, 0, comm, send);
        PMPI_Wait(send, constants::status_ignore());
        let code = PMPI_Waitall(1, receive, constants::statuses_ignore());
        PMPI_Wait(receive, constants::status_ignore());
        PMPI_Comm_free(&mut comm);
        code == SUCCESS
    }
});
