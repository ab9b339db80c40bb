//! Runs a command, and ends all its processes if it takes too long.

use std::{
    io,
    process::{Command, ExitStatus},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use mpiscope_compare::launches::{Reach, stop};

const LONGEST_NAP: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub enum LaunchEnd {
    Exited(ExitStatus),
    TimedOut(Duration),
    Interrupted,
}

pub struct TimeLimit {
    limit: Duration,
    is_interrupted: Arc<AtomicBool>,
}

impl TimeLimit {
    /// A command gets a process group of its own, which the terminal's signals don't reach. So from
    /// now on this process takes them, and stops the command.
    pub fn new(limit: Duration) -> io::Result<Self> {
        let is_interrupted = Arc::default();
        #[cfg(unix)]
        for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            signal_hook::flag::register(number, Arc::clone(&is_interrupted))?;
        }
        Ok(Self { limit, is_interrupted })
    }

    pub fn run(&self, command: &mut Command) -> io::Result<LaunchEnd> {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let (mut child, start) = (command.spawn()?, Instant::now());
        let ending = loop {
            match child.try_wait()? {
                Some(status) => return Ok(LaunchEnd::Exited(status)),
                None if self.is_interrupted.load(Relaxed) => break LaunchEnd::Interrupted,
                None if start.elapsed() > self.limit => break LaunchEnd::TimedOut(self.limit),
                // Waking seldom keeps this process off the ranks' cores.
                None => thread::sleep((start.elapsed() / 10).min(LONGEST_NAP)),
            }
        };
        stop(&mut child, Reach::ProcessGroup)?;
        Ok(ending)
    }
}
