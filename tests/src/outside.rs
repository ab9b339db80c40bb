//! Builds the crates in `tests/outside`. Cargo unifies features across a workspace, so other
//! feature sets and build profiles can only be tested from outside it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// All share one target folder, inside the workspace's own.
pub fn outside_target() -> PathBuf {
    let test_program = env::current_exe().expect("the test's own path");
    test_program.ancestors().nth(3).expect("<target>/<profile>/deps/<test>").join("outside")
}

/// `cargo` in the named crate, with the dependency versions of the workspace.
pub fn outside_cargo(name: &str) -> Command {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = tests.join("outside").join(name);
    if !folder.join("Cargo.lock").exists() {
        fs::copy(tests.join("../Cargo.lock"), folder.join("Cargo.lock"))
            .expect("the workspace's lock file");
    }
    let mut cargo = crate::command::build_tool(env!("CARGO"));
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", outside_target());
    // Such an MPI may lie outside the loader's path.
    if let Some((prefix, _)) =
        env::var("MPICC").ok().as_ref().and_then(|compiler| compiler.rsplit_once("/bin/"))
    {
        cargo.env("RUSTFLAGS", format!("-Clink-arg=-Wl,-rpath,{prefix}/lib"));
    }
    cargo
}

/// Runs a command that must succeed, and returns its standard output, untranslated.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    command.env("LC_ALL", "C");
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{command:?}\n{stdout}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    stdout
}
