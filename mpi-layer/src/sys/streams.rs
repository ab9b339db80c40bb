//! Our own lines on standard error and output.
//!
//! A program that closes one of them may get its number back for a file of its own. So we write
//! only to what was there at the start.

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

use super::thread::{DISK_PATIENCE, within};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct FileId(libc::dev_t, libc::ino_t);

struct Originals {
    /// By [`Stream`].
    files: [Option<FileId>; 2],
    error_copy: RawFd,
}

static ORIGINALS: OnceLock<Originals> = OnceLock::new();

fn file_behind(descriptor: RawFd) -> Option<FileId> {
    // SAFETY: the facts are plain data, and any number will do as a descriptor.
    unsafe {
        let mut facts: libc::stat = zeroed();
        (libc::fstat(descriptor, &mut facts) == 0).then_some(FileId(facts.st_dev, facts.st_ino))
    }
}

/// Called at the start.
pub fn remember() {
    /// High enough to leave the program the numbers that it would have got.
    const LOWEST_COPY: RawFd = 200;
    ORIGINALS.get_or_init(|| Originals {
        files: [Stream::Output, Stream::Error].map(|stream| file_behind(stream.descriptor())),
        // SAFETY: it only makes a descriptor.
        error_copy: unsafe { libc::fcntl(libc::STDERR_FILENO, libc::F_DUPFD_CLOEXEC, LOWEST_COPY) },
    });
}

fn error_copy() -> Option<RawFd> {
    let originals = ORIGINALS.get()?;
    let original = originals.files[Stream::Error as usize]?;
    Some(originals.error_copy).filter(|&copy| file_behind(copy) == Some(original))
}

/// A launcher waits for all who hold its pipe, and a child may outlive the job.
pub fn let_go_in_forked_child() {
    // SAFETY: the descriptor is still the one that we made.
    error_copy().map(|copy| unsafe { libc::close(copy) });
}

impl Stream {
    fn descriptor(self) -> RawFd {
        match self {
            Self::Output => libc::STDOUT_FILENO,
            Self::Error => libc::STDERR_FILENO,
        }
    }

    pub fn has_changed(self) -> bool {
        ORIGINALS.get().is_some_and(|it| it.files[self as usize] != file_behind(self.descriptor()))
    }

    /// Passes by std's lock on the stream, which another thread may hold for good.
    pub fn print(self, text: String) {
        let descriptor = match self {
            _ if !self.has_changed() => self.descriptor(),
            Self::Output => return Self::Error.print(text),
            Self::Error => match error_copy() {
                Some(copy) => copy,
                None => return,
            },
        };
        // SAFETY: the file is never dropped, so it only borrows the stream. A closed one gives an error.
        let mut stream = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        within(DISK_PATIENCE, 0, move || stream.write_all(text.as_bytes()));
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
