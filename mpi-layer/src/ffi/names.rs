//! MPI's name service (MPI 4.0, 11.9.4), which needs no communicator.

use std::ffi::{CStr, CString};

use mpi::ffi::*;

use super::constants::{self, SUCCESS};

/// While it lives, a name that isn't there is no fatal error.
pub struct NameService {
    handlers: Vec<(MPI_Comm, MPI_Errhandler)>,
}

impl NameService {
    /// Called in `MPI_Init`, before the program has a thread in MPI.
    pub fn open() -> Self {
        // In MPICH, `MPI_COMM_SELF` follows the world's handler until it is given one.
        let own = (constants::is_mpich() == 0).then(constants::comm_self);
        let set_aside = |comm| {
            let mut handler = constants::errors_are_fatal();
            // SAFETY: MPI is running, and the pointer is to a live local.
            unsafe {
                PMPI_Comm_get_errhandler(comm, &mut handler);
                PMPI_Comm_set_errhandler(comm, constants::errors_return());
            }
            (comm, handler)
        };
        Self { handlers: own.into_iter().chain([constants::comm_world()]).map(set_aside).collect() }
    }

    /// Says whether it worked.
    pub fn publish(&self, name: &str, value: &str) -> bool {
        let [name, value] = [name, value].map(|text| CString::new(text).unwrap_or_default());
        // SAFETY: both are C strings.
        unsafe {
            PMPI_Publish_name(name.as_ptr(), constants::info_null(), value.as_ptr()) == SUCCESS
        }
    }

    pub fn look_up(&self, name: &str) -> Option<String> {
        const ROOM: usize = 4096;
        let (name, mut value) = (CString::new(name).ok()?, vec![0_u8; ROOM]);
        // SAFETY: the name is a C string, and the buffer is several times any `MPI_MAX_PORT_NAME`.
        let code = unsafe {
            PMPI_Lookup_name(name.as_ptr(), constants::info_null(), value.as_mut_ptr().cast())
        };
        let value = CStr::from_bytes_until_nul(&value).ok()?.to_string_lossy();
        (code == SUCCESS && !value.is_empty()).then(|| value.into())
    }
}

impl Drop for NameService {
    fn drop(&mut self) {
        for (comm, handler) in &mut self.handlers {
            // SAFETY: the reference to the handler is ours.
            unsafe {
                PMPI_Comm_set_errhandler(*comm, *handler);
                PMPI_Errhandler_free(handler);
            }
        }
    }
}
