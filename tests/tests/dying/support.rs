//! Starts the jobs, and looks at their folders with the `mpiscope` command.

use std::{
    ffi::c_int,
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use mpiscope_tests::{Job, Outcome, Running, isolated, mpiscope_command, number, succeed};
use serde_json::{Value, json};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_dying");
/// How many steps each rank makes before anything goes wrong.
pub const STEPS: u64 = 7;

pub fn job(words: &str, ranks: u64) -> Job {
    Job::new(PROGRAM, ranks).args(words.split(' '))
}

/// One rank, whose exit status no launcher hides.
pub fn alone(words: &str) -> Job {
    Job::without_launcher(PROGRAM).args(words.split(' '))
}

pub fn checkpointed(job: Job) -> Job {
    job.env("MPISCOPE_CHECKPOINT", "50ms")
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "never saw {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Waits until the ranks have made their steps, and returns their process IDs.
pub fn ready(running: &Running, ranks: usize) -> Vec<libc::pid_t> {
    eventually("all ranks ready", || {
        let stdout = running.stdout();
        let lines = stdout.split_inclusive('\n');
        let ids = lines.filter_map(|line| {
            line.strip_prefix("ready ")?.strip_suffix('\n')?.split(' ').next()?.parse().ok()
        });
        Some(ids.collect::<Vec<_>>()).filter(|ids| ids.len() == ranks)
    })
}

pub fn send(signal: c_int, process: libc::pid_t) {
    // SAFETY: the process is a rank of a job that this test has started, and is still running.
    assert_eq!(unsafe { libc::kill(process, signal) }, 0);
}

/// Lets a job end that is waiting to, and expects it to succeed.
#[track_caller]
pub fn release(running: Running) -> Outcome {
    fs::write(running.folder().join("release"), "").unwrap();
    let outcome = running.wait();
    assert!(outcome.status.success(), "{outcome}");
    outcome
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// What is in a job's output folder.
pub fn runs(folder: &Path) -> Vec<PathBuf> {
    entries(&folder.join("mpiscope-out"))
}

pub fn rank_files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = runs(folder).iter().flat_map(|run| entries(run)).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "mpiscope"));
    files.sort();
    files
}

pub fn wait_for_files(running: &Running, ranks: usize) {
    eventually("every rank's file", || (rank_files(running.folder()).len() == ranks).then_some(()));
}

#[track_caller]
pub fn assert_only_final_profile(outcome: &Outcome) {
    let runs = runs(outcome.folder());
    assert!(runs.len() == 1 && runs[0].is_file(), "{runs:?}\n{outcome}");
    assert_eq!(outcome.report()["complete"], true);
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// The `mpiscope` command, in a job's folder.
pub fn command(folder: &Path, words: &str) -> Command {
    let mut command = isolated(mpiscope_command());
    command.current_dir(folder).args(words.split(' '));
    command
}

/// What `mpiscope report` makes of a job's folder.
pub struct Saved(pub Value);

impl Saved {
    #[track_caller]
    pub fn of(folder: &Path) -> Self {
        let json = succeed(&mut command(folder, "report mpiscope-out --format json"));
        Self(serde_json::from_str(&json).unwrap())
    }

    /// A figure of a path such as `step/MPI_Allreduce`, or 0 without that path.
    pub fn figure(&self, path: &str, field: &str) -> u64 {
        let steps = json!(path.split('/').collect::<Vec<_>>());
        let row = self.0["paths"].as_array().unwrap().iter().find(|row| row["path"] == steps);
        row.map_or(0, |row| number(row, field))
    }

    #[track_caller]
    pub fn assert_incomplete(&self, missing: &[u64], warning: &str) {
        assert_eq!(self.0["complete"], false);
        assert_eq!(self.0["missing_ranks"], json!(missing));
        assert_has(&self.0["warnings"].to_string(), warning);
    }
}
