//! Notices a rank that MPI has not joined to the job that the launcher started.

use std::process;

use super::preload::Election;
use crate::{
    ffi::library,
    state::session,
    sys::{launcher, modules::LoadedModule, say},
};

/// A program that loads its MPI at run time, as Python does, adopts the one that the preload library
/// has brought. It would go on as many jobs of one rank, with wrong results, so it is stopped.
pub fn compare(world_size: u32, election: Option<Election>) {
    let Some((_, launched)) = launcher::place()
        .filter(|&(_, launched)| launched > world_size && !launcher::is_interactive())
    else {
        return;
    };
    let (ours, theirs) = (library::library_version(), launcher::name());
    let mismatch = format!(
        "{theirs} started {launched} ranks, but {ours} has joined only {world_size} of them in MPI_COMM_WORLD"
    );
    if election == Some(Election::ProfileAsLibrary) && !program_links_mpi() {
        say(format_args!(
            "{mismatch}. The preload library was built for {ours}, and the program has adopted that MPI; \
             build it for the launcher's: mpiscope build-preload --mpicc <its mpicc>"
        ));
        process::exit(1);
    }
    session::lock().warn(&format!("{mismatch}, so this report covers only a part of the job; launch it with its own MPI's mpirun"));
}

fn program_links_mpi() -> bool {
    let is_mpi =
        |name: &str| ["mpi_", "pmpi_"].iter().any(|start| name.to_lowercase().starts_with(start));
    LoadedModule::all()
        .iter()
        .filter(|module| module.is_program())
        .flat_map(LoadedModule::got_entries)
        .any(|import| is_mpi(&import.name))
}
