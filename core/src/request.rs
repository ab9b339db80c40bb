//! How a running job is asked what it is doing.
//!
//! The request is a file in the run's folder, so only someone who may write there can ask. Each rank
//! looks for it once in a *round*, watches itself for the stretch that is asked for, and answers in its
//! own file. Looks and answers are staggered, as a file system that all ranks share must not feel them.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::store::Draft;

/// The time between one rank's look or write and the next rank's.
pub const TURN: Duration = Duration::from_millis(100);
/// By default, no more ranks than this ever write a file of their own.
pub const MOST_WRITERS: u32 = 1024;
const LONGEST_STRETCH: Duration = Duration::from_secs(60);

/// The time between two looks of one rank.
pub fn round(writers: u32) -> Duration {
    (TURN * writers).max(Duration::from_secs(1))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// It also tells this request from others.
    pub asked_unix_ms: u64,
    /// Ranks that see it in time begin their stretches this much later, and so nearly together.
    pub lead: Duration,
    /// Zero asks only for a checkpoint.
    pub stretch: Duration,
}

impl Request {
    pub fn file(run_folder: &Path) -> PathBuf {
        run_folder.join(".request")
    }

    /// How long the last of so many ranks takes to answer.
    pub fn answered_within(self, writers: u32) -> Duration {
        round(writers).max(self.lead + TURN * writers) + self.stretch
    }

    pub fn leave(self, run_folder: &Path) -> io::Result<()> {
        let [lead, stretch] = [self.lead, self.stretch].map(|time| time.as_millis());
        let text = format!("{} {lead} {stretch}\n", self.asked_unix_ms);
        Draft::write(&Self::file(run_folder), text.as_bytes())?.put_in_place()
    }

    pub fn look(run_folder: &Path) -> Option<Self> {
        // NFS remembers for up to a minute that a file is missing, unless its folder is opened.
        File::open(run_folder).ok()?;
        let mut options = File::options();
        let file = options.read(true).custom_flags(libc::O_NONBLOCK).open(Self::file(run_folder));
        let text = io::read_to_string(file.ok()?.take(64)).ok()?;
        let mut numbers = text.split_whitespace().map(|number| number.parse().ok());
        let asked_unix_ms = numbers.next()??;
        let mut time = || Some(Duration::from_millis(numbers.next()??).min(LONGEST_STRETCH));
        Some(Self { asked_unix_ms, lead: time()?, stretch: time()? })
    }

    /// Also removes the folder, if the job has ended and left nothing else there.
    pub fn withdraw(run_folder: &Path) {
        let _ = fs::remove_file(Self::file(run_folder));
        let _ = fs::remove_dir(run_folder);
    }
}
