//! Random programs give the same output, files and exit status with the profiler as without.

use std::{fs, ops::Range};

use mpiscope_tests::{Job, Outcome};

use crate::{on_disk, program, support::entries};

/// All but the profiler's own files, and the launcher's.
fn traces(outcome: &Outcome) -> impl PartialEq + std::fmt::Debug + use<> {
    let mut files = entries(outcome.folder());
    files.retain(|file| file.is_file() && !file.ends_with("report.json"));
    let named =
        files.iter().map(|file| (file.file_name().unwrap().to_string_lossy().into_owned(), file));
    let read = named
        .filter(|(name, _)| !name.starts_with('.'))
        .map(|(name, file)| (name, fs::read_to_string(file).unwrap()));
    let mut files: Vec<_> = read.collect();
    files.sort();
    assert!(
        files.iter().all(|(_, log)| log.lines().count() >= 40) && !files.is_empty(),
        "{outcome}"
    );
    (outcome.status, outcome.stdout.clone(), files)
}

fn compare(seeds: Range<u64>) {
    for seed in seeds {
        let job = || match seed % 4 {
            0 => Job::new(program("random"), 2 + seed % 8 / 4),
            _ => Job::without_launcher(program("random")),
        };
        let disk = ["0", "full", "1"][seed as usize % 3];
        let checkpoints = ["auto", "1ms", "auto", "never", "10ms"][seed as usize % 5];
        let profiled = on_disk(job(), disk).env("MPISCOPE_CHECKPOINT", checkpoints);
        let [with, without] =
            [profiled, job()].map(|job| job.arg(seed.to_string()).start()).map(|job| job.wait());
        assert_eq!(traces(&with), traces(&without), "seed {seed}\n{with}\n{without}");
    }
}

#[test]
fn thirty_random_programs_behave_alike() {
    compare(0..30);
}

#[test]
#[ignore = "runs 1,000 jobs"]
fn five_hundred_random_programs_behave_alike() {
    compare(30..530);
}
