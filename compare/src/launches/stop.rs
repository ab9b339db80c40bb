//! Ends a launch that has taken too long.

use std::{io, process::Child, time::Duration};

/// What ranks get to end themselves, and a launcher to end its ranks.
pub const GRACE: Duration = Duration::from_secs(5);

/// Who gets the signals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Process,
    /// The child must lead a group of its own.
    ProcessGroup,
}

/// SIGTERM comes first, since a launcher passes that on to its ranks.
#[cfg(unix)]
pub fn stop(child: &mut Child, reach: Reach) -> io::Result<()> {
    let is_group = reach == Reach::ProcessGroup;
    let id = child.id() as libc::pid_t;
    // SAFETY: it touches no memory. No other process can have the ID until the child is reaped, and
    // no other group while one of this group lives.
    let reaches = |signal| unsafe { libc::kill(if is_group { -id } else { id }, signal) } == 0;
    let start = std::time::Instant::now();
    reaches(libc::SIGTERM);
    while child.try_wait()?.is_none() || is_group && reaches(0) {
        if start.elapsed() > GRACE {
            reaches(libc::SIGKILL);
            break;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    child.wait().map(drop)
}

#[cfg(not(unix))]
pub fn stop(child: &mut Child, _: Reach) -> io::Result<()> {
    child.kill().and_then(|()| child.wait()).map(drop)
}
