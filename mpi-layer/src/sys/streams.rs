//! Our own lines on standard error and output.
//!
//! A program that closes one of them may get its number back for a file of its own. So we write
//! only to what was there at the start, of which the resident thread keeps standard error.

use std::{
    fmt,
    fs::File,
    io::Write,
    mem::{ManuallyDrop, zeroed},
    os::fd::{FromRawFd, RawFd},
    path::Path,
    sync::OnceLock,
};

use mpiscope_analysis::display::escape::printable;

use super::thread::{DISK_PATIENCE, Task, resident};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct FileId(libc::dev_t, libc::ino_t);

/// By [`Stream`].
static ORIGINALS: OnceLock<[Option<FileId>; 2]> = OnceLock::new();

fn file_behind(descriptor: RawFd) -> Option<FileId> {
    // SAFETY: the facts are plain data, and any number will do as a descriptor.
    unsafe {
        let mut facts: libc::stat = zeroed();
        (libc::fstat(descriptor, &mut facts) == 0).then_some(FileId(facts.st_dev, facts.st_ino))
    }
}

/// Called at the start.
pub fn remember() {
    ORIGINALS
        .get_or_init(|| [Stream::Output, Stream::Error].map(|it| file_behind(it.descriptor())));
}

impl Stream {
    fn descriptor(self) -> RawFd {
        match self {
            Self::Output => libc::STDOUT_FILENO,
            Self::Error => libc::STDERR_FILENO,
        }
    }

    /// As the calling thread sees it.
    pub fn has_changed(self) -> bool {
        ORIGINALS.get().is_some_and(|it| it[self as usize] != file_behind(self.descriptor()))
    }

    /// Passes by std's lock on the stream, which another thread may hold for good.
    pub fn print(self, text: String) {
        let write = move |text: String| {
            // SAFETY: the file is never dropped, so it only borrows the stream. A closed one gives an error.
            let mut stream = ManuallyDrop::new(unsafe { File::from_raw_fd(self.descriptor()) });
            (!self.has_changed()).then(|| stream.write_all(text.as_bytes()))
        };
        let task = match self {
            Self::Output if self.has_changed() => return Self::Error.print(text),
            Self::Error if resident::is_there() => resident::errand(move || write(text)),
            _ => Task::start_as_program(move || write(text)),
        };
        task.wait(DISK_PATIENCE);
    }
}

/// One line on standard error, in one write so that the ranks' lines don't mix. It never fails.
pub fn say(message: fmt::Arguments) {
    Stream::Error.print(format!("mpiscope: {}\n", printable(&message.to_string())));
}

/// Relative to the working folder, if it lies in there.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    printable(&path.strip_prefix(here).unwrap_or(path).to_string_lossy()).into()
}
