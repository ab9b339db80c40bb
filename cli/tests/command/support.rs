//! Runs the command in a folder of its own.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use mpiscope_core::{profile::Profile, store};
use serde_json::Value;

pub const MPISCOPE: &str = env!("CARGO_BIN_EXE_mpiscope");

/// A program under test. Of the user's variables it gets only `PATH`, so that none of the others
/// can change a test's result.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
    command
}

/// Its name has a space and an accent, so every test covers those.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("my résumé ").tempdir().unwrap())
    }

    /// With the profile saved as `run.mpiscope`.
    pub fn with(profile: &Profile) -> Self {
        let sandbox = Self::new();
        sandbox.save("run.mpiscope", profile);
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn save(&self, name: &str, profile: &Profile) {
        store::write(&self.path(name), profile).unwrap();
    }

    /// `line` holds the arguments, split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = isolated(MPISCOPE);
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn stdout(&self, line: &str) -> String {
        succeeded(self.command(line).output().unwrap())
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.stdout(&format!("{line} --format json"))).unwrap()
    }

    /// The message of a command that must exit with 2.
    pub fn error(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "mpiscope {line}: {message}");
        assert!(output.stdout.is_empty());
        message
    }
}

pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// The program that `variable` names, else the first of `names` that succeeds with `probe`.
/// Without one the test is skipped, except in CI or where the variable is set.
pub fn tool(variable: &str, names: &[&str], probe: &[&str], needed: &str) -> Option<String> {
    let named = env::var(variable).ok();
    let candidates = named.as_deref().map_or(names.to_vec(), |name| vec![name]);
    let works =
        |name: &&str| Command::new(name).args(probe).output().is_ok_and(|run| run.status.success());
    let found = candidates.into_iter().find(works).map(String::from);
    if found.is_none() {
        let advice = format!("this test needs {needed}, on PATH or named in {variable}");
        assert!(named.is_none() && !env::var("CI").is_ok_and(|ci| ci == "true"), "{advice}");
        eprintln!("skipped: {advice}");
    }
    found
}
