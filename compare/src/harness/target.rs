//! The benchmark program itself.

use std::{env, io, path::PathBuf};

/// This program, as cargo built it.
pub struct Target {
    pub program: PathBuf,
    /// Without cargo's hash, which differs between two builds that are to be compared.
    pub name: String,
    /// What the MPI library says of itself. `None` in a build without MPI.
    pub mpi_library: Option<String>,
    /// What this build lacks in order to count instructions.
    pub counting_obstacle: Option<String>,
}

impl Target {
    pub fn current(
        mpi_library: Option<String>,
        counting_obstacle: Option<String>,
    ) -> io::Result<Self> {
        let program = env::current_exe()?;
        let file = program.file_name().unwrap_or_default().to_string_lossy();
        let is_hash =
            |(_, hash): &(&str, &str)| hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok();
        let name = file.rsplit_once('-').filter(is_hash).map_or(&*file, |(name, _)| name).into();
        Ok(Self { program, name, mpi_library, counting_obstacle })
    }

    /// `mpiscope` in cargo's target folder.
    pub fn baseline_root(&self) -> PathBuf {
        let built_in =
            self.program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").is_file());
        let named = || env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()).into();
        built_in.map_or_else(named, PathBuf::from).join("mpiscope")
    }
}
