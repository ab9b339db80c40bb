//! The program and the shared libraries that are loaded.

use std::{ops::Range, path::PathBuf};

pub struct Module {
    pub path: PathBuf,
    /// From its lowest segment to its highest.
    addresses: Range<usize>,
}

impl Module {
    pub fn holds(&self, address: usize) -> bool {
        self.addresses.contains(&address)
    }

    #[cfg(target_os = "linux")]
    pub fn holding(address: usize) -> Option<Self> {
        use std::{
            ffi::{CStr, OsStr, c_int, c_void},
            os::unix::ffi::OsStrExt,
            slice,
        };

        type Search = (usize, Option<Module>);
        unsafe extern "C" fn visit(
            entry: *mut libc::dl_phdr_info,
            _: usize,
            search: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader passes a valid entry, and the search that it was given below.
            let (entry, (address, found)) = unsafe { (&*entry, &mut *search.cast::<Search>()) };
            // SAFETY: the entry has that many headers.
            let headers =
                unsafe { slice::from_raw_parts(entry.dlpi_phdr, entry.dlpi_phnum.into()) };
            let loaded = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
            let start = loaded.clone().map(|header| header.p_vaddr).min().unwrap_or(0);
            let end = loaded.map(|header| header.p_vaddr + header.p_memsz).max().unwrap_or(0);
            let addresses = (entry.dlpi_addr + start) as usize..(entry.dlpi_addr + end) as usize;
            if addresses.contains(address) {
                // SAFETY: the name is a C string, which is empty for the program.
                let name = unsafe { CStr::from_ptr(entry.dlpi_name) }.to_bytes();
                *found = Some(Module { path: OsStr::from_bytes(name).into(), addresses });
            }
            found.is_some().into()
        }
        let mut search: Search = (address, None);
        // SAFETY: the search outlives the walk.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        let mut module = search.1?;
        if module.path.as_os_str().is_empty() {
            module.path = std::env::current_exe().unwrap_or_default();
        }
        Some(module)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn holding(_: usize) -> Option<Self> {
        None
    }
}
