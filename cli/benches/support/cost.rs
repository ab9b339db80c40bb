//! What one run of the command takes.

use std::{fs, path::Path, process::Command, time::Instant};

pub const REPEATS: usize = 3;
pub const MIB: f64 = 1024.0 * 1024.0;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub peak_bytes: f64,
    pub output_bytes: f64,
}

/// The output goes beside `file`, with this extension.
pub fn median_cost(words: &[&str], file: &Path, extension: &str) -> Cost {
    let mut costs = [(); REPEATS].map(|()| cost(words, file, extension));
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    costs[REPEATS / 2]
}

fn cost(words: &[&str], file: &Path, extension: &str) -> Cost {
    let output = file.with_extension(extension);
    let mut command = Command::new(env!("CARGO_BIN_EXE_mpiscope"));
    command.args(words).arg(file).arg("-o").arg(&output);
    let started = Instant::now();
    let process_id = command.spawn().map(|child| child.id()).unwrap() as libc::pid_t;
    // SAFETY: `rusage` is plain integers, and `wait4` gets valid pointers and our own child's ID.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (-1, std::mem::zeroed::<libc::rusage>());
        libc::wait4(process_id, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0, "{command:?} failed");
    Cost {
        seconds: started.elapsed().as_secs_f64(),
        peak_bytes: 1024.0 * usage.ru_maxrss as f64,
        output_bytes: fs::metadata(output).unwrap().len() as f64,
    }
}
