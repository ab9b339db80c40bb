//! How a run of benchmarks fails.

/// The exit codes, which are those of the `mpiscope` command.
pub(super) const REGRESSION: u8 = 1;

pub(super) const FAILURE: u8 = 2;

/// Whatever goes wrong is told to the user and ends the run, so no caller tells errors apart.
pub(super) type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;
