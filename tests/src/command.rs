//! Builds the `mpiscope` command, which belongs to another package.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use crate::outside::{outside_target, succeed};

pub fn mpiscope_command() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        // Built for its own tests, it has the features of `cargo test --workspace`, and is built once.
        let arguments = ["build", "--quiet", "--workspace", "--test", "command"];
        succeed(Command::new(env!("CARGO")).args(arguments));
        outside_target().with_file_name("debug/mpiscope")
    });
    &BUILT
}
