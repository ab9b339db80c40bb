//! The time limit of a launch: how it is written, and how a launch that exceeds it is ended.

use std::{io, process::Child, time::Duration};

/// A bare number is in seconds, as criterion has it.
pub fn parse_time(text: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
    let seconds = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let time = seconds().or_else(|| humantime::parse_duration(text).ok());
    time.filter(|time| !time.is_zero() && *time <= LONGEST)
        .ok_or("expected a time such as 500ms or 30s")
}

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
