//! Asks the loader which MPI libraries the process holds, without starting any.

use std::{
    ffi::{CStr, CString, c_int, c_void},
    mem::{MaybeUninit, transmute},
    ptr::NonNull,
};

use mpiscope::__private::preload::{GetVersion, name_from};

/// What to tell the user, if the process holds an MPI other than the one we were built for.
pub fn mismatch() -> Option<String> {
    let own_file = file_of(mismatch as *const c_void)?;
    let ours = Mpi::used_by(&own_file)?;
    // Our own MPI is always loaded, as a dependency. The program's may have come by `dlopen`.
    let files = loaded_files();
    let mut others = files.iter().filter_map(|file| Mpi::used_by(file)).filter(|&mpi| mpi != ours);
    let theirs = others.find(|mpi| mpi.name() != ours.name())?;
    let remedy = match theirs.name().contains("standard ABI") {
        true => "that ABI can't be profiled, so build the program with mpicc in place of mpicc_abi",
        false => {
            "build it again with the program's MPI: mpiscope build-preload --mpicc <its mpicc>"
        }
    };
    Some(format!(
        "{} was built for {}, but this program uses {}; {remedy}",
        own_file.to_string_lossy(),
        ours.name(),
        theirs.name()
    ))
}

/// Whether calls of `MPI_Init` go straight to the MPI library.
pub fn is_behind_mpi() -> bool {
    // SAFETY: the name is a C string.
    let home = |name: &CStr| file_of(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) });
    home(c"MPI_Init").is_some_and(|file| Some(file) == home(c"PMPI_Init"))
}

/// An MPI library, known by its `PMPI_Get_library_version`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Mpi(NonNull<c_void>);

impl Mpi {
    /// The one that a loaded file is, or depends on.
    fn used_by(file: &CStr) -> Option<Self> {
        // SAFETY: both names are C strings. `RTLD_NOLOAD` runs no code, and the file stays loaded.
        unsafe {
            let handle =
                NonNull::new(libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
            let function = libc::dlsym(handle.as_ptr(), c"PMPI_Get_library_version".as_ptr());
            libc::dlclose(handle.as_ptr());
            NonNull::new(function).map(Self)
        }
    }

    fn name(self) -> String {
        // SAFETY: it is a `PMPI_Get_library_version`.
        let name = name_from(unsafe { transmute::<NonNull<c_void>, GetVersion>(self.0) });
        // MPICH says the same of its two libraries, but their handles differ.
        let is_standard = file_of(self.0.as_ptr())
            .is_some_and(|file| file.to_string_lossy().contains("libmpi_abi."));
        name + if is_standard { " on MPI 5's standard ABI" } else { "" }
    }
}

fn file_of(address: *const c_void) -> Option<CString> {
    let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: all zeros is a valid `Dl_info`, and a name that `dladdr` sets is a C string.
    unsafe {
        libc::dladdr(address, found.as_mut_ptr());
        let name = found.assume_init().dli_fname;
        (!name.is_null()).then(|| CStr::from_ptr(name).into())
    }
}

#[cfg(not(target_os = "linux"))]
fn loaded_files() -> Vec<CString> {
    Vec::new()
}

/// Only lists them: the loader holds a lock during the walk.
#[cfg(target_os = "linux")]
fn loaded_files() -> Vec<CString> {
    unsafe extern "C" fn note(file: *mut libc::dl_phdr_info, _: usize, list: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and the list that it was given below.
        unsafe {
            if !(*file).dlpi_name.is_null() {
                (*list.cast::<Vec<CString>>()).push(CStr::from_ptr((*file).dlpi_name).into());
            }
        }
        0
    }
    let mut files = Vec::<CString>::new();
    // SAFETY: the list outlives the walk.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut files).cast()) };
    files
}
