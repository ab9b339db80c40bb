//! How a run of benchmarks fails.

/// The exit code for bad usage or a benchmark that failed.
pub const FAILURE: u8 = 2;

/// Whatever goes wrong is told to the user and ends the run, so no caller tells errors apart.
pub type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;
