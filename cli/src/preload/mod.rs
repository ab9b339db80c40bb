//! The preload libraries on this machine, one for each MPI, and which fits a program.

mod choice;
mod linkage;
mod places;

pub use choice::library_for;
pub use linkage::{Linkage, why_unseen};
pub use places::{LIBRARY, built_folder};

pub fn ensure_supported() -> anyhow::Result<()> {
    anyhow::ensure!(
        cfg!(target_os = "linux"),
        "preloading needs Linux; here, link the mpiscope crate into the program"
    );
    Ok(())
}
