//! What to say when this copy of mpiscope has missed the start of MPI.

use crate::{ffi::library, sys::modules::LoadedModule};

/// `None` if MPI has not started.
pub fn start() -> Option<String> {
    library::has_started().then(|| match own_library() {
        Some(path) => format!(
            "MPI calls are missing, as MPI was started past the mpiscope in {path}; for one report of all ranks, \
             put that library first: LD_PRELOAD={path}"
        ),
        None => "MPI calls are missing, as MPI was started past mpiscope's MPI_Init: by another tool that \
            comes first, through a private handle, or by Fortran bindings that are linked statically; put mpiscope \
            first in LD_PRELOAD or on the link line, and link MPI's bindings as shared libraries".into(),
    })
}

/// For a copy that wants a profile, and has left the profiling to one before it.
pub fn stood_down() -> Option<String> {
    let path = own_library()?;
    Some(format!(
        "the regions of {path} are missing from the report, as another copy of mpiscope comes before it; \
         put that library first: LD_PRELOAD={path}"
    ))
}

/// The shared library of the user's that holds this copy, if one does.
fn own_library() -> Option<String> {
    let own =
        LoadedModule::holding(own_library as *const () as usize).filter(|own| !own.is_program())?;
    Some(own.path().display().to_string())
        .filter(|path| !path.contains("libmpiscope_preload.") && !path.starts_with("/proc/"))
}
