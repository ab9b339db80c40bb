//! `mpiscope build-preload`

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};

use crate::preload::{LIBRARY, Linkage, built_folder, ensure_supported};

/// Build the preload library for an MPI, and keep it where `mpiscope run` finds it
#[derive(Debug, clap::Args)]
#[command(after_help = "\
It needs cargo and libclang, and prints the library's path. Run it once for each MPI.

Examples:
  mpiscope build-preload
  mpiscope build-preload --mpicc /opt/mpich/bin/mpicc")]
pub struct BuildPreloadArgs {
    /// The MPI's C compiler
    #[arg(long, value_name = "COMMAND", env = "MPICC", default_value = "mpicc")]
    mpicc: PathBuf,

    /// The `preload` folder of mpiscope's source, if it has moved since this command was installed
    #[arg(long, value_name = "FOLDER")]
    source: Option<PathBuf>,
}

impl BuildPreloadArgs {
    pub fn run(self) -> anyhow::Result<()> {
        ensure_supported()?;
        let mpicc = which::which(&self.mpicc).with_context(|| {
            format!("can't find the MPI compiler {}; name it with --mpicc", self.mpicc.display())
        })?;
        let project = tempfile::tempdir().context("can't make a folder to build in")?;
        self.write_project(project.path())?;
        let target = project.path().join("target");
        let status = Command::new("cargo")
            .args(["build", "--release", "--package", "mpiscope-preload", "--target-dir"])
            .arg(&target)
            .current_dir(project.path())
            .env("MPICC", &mpicc)
            .status()
            .context("can't run cargo")?;
        ensure!(status.success(), "the library did not build with {}", mpicc.display());

        let library = target.join("release").join(LIBRARY);
        let mpi = Linkage::of(&library)
            .with_context(|| format!("{} links no shared MPI library", mpicc.display()))?
            .mpi;
        let folder = built_folder()?.join(
            mpi.to_string_lossy()
                .replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "-")
                .trim_matches('-'),
        );
        keep(&library, &folder)
            .with_context(|| format!("can't keep the library in {}", folder.display()))?;
        println!("{}", folder.join(LIBRARY).display());
        Ok(())
    }

    /// A package of nothing but a dependency on the library's, so that cargo fetches and builds that.
    fn write_project(&self, folder: &Path) -> anyhow::Result<()> {
        let beside_ours = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("preload");
        let source = self.source.clone().or_else(|| beside_ours.is_dir().then_some(beside_ours));
        let mut dependency = format!("version = \"={}\"", env!("CARGO_PKG_VERSION"));
        if let Some(source) = source {
            let source = source
                .canonicalize()
                .with_context(|| format!("can't use the source in {}", source.display()))?;
            // A JSON string is a TOML string too.
            dependency += &format!(", path = {}", serde_json::to_string(&source)?);
            let _ = fs::copy(source.with_file_name("Cargo.lock"), folder.join("Cargo.lock"));
        }
        let manifest = format!(
            "[package]\nname = \"build-preload\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n\
             [dependencies]\nmpiscope-preload = {{ {dependency} }}\n[workspace]\n"
        );
        fs::write(folder.join("lib.rs"), "")?;
        Ok(fs::write(folder.join("Cargo.toml"), manifest)?)
    }
}

/// A job that is running may have the last build mapped, so that is replaced and not overwritten.
fn keep(library: &Path, folder: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    fs::copy(library, &draft)?;
    draft.persist(folder.join(LIBRARY))?;
    Ok(())
}
