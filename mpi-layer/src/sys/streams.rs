//! Our own lines on standard error and output.

use std::{
    fmt,
    fs::File,
    io::Write,
    mem::ManuallyDrop,
    os::fd::{FromRawFd, RawFd},
    path::Path,
};

use mpiscope_analysis::display::escape::printable;

use super::masks::without_write_signals;

/// One line on standard error, in one write so that the ranks' lines don't mix. It never fails.
pub fn say(message: fmt::Arguments) {
    print(libc::STDERR_FILENO, &format!("mpiscope: {}\n", printable(&message.to_string())));
}

/// Passes by std's lock on the stream, which another thread may hold for good.
pub fn print(stream: RawFd, text: &str) {
    // SAFETY: the file is never dropped, so it only borrows the stream. A closed one gives an error.
    let mut stream = ManuallyDrop::new(unsafe { File::from_raw_fd(stream) });
    without_write_signals(|| _ = stream.write_all(text.as_bytes()));
}

/// Relative to the working folder, if it lies in there.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    printable(&path.strip_prefix(here).unwrap_or(path).to_string_lossy()).into()
}
