//! Puts a rank under valgrind, and reads what that has written.
//!
//! Each rank starts valgrind itself. So any launcher will do, and the files stay on the rank's node.

use std::{
    collections::BTreeSet,
    env,
    fs::{self, File},
    io::{self, BufReader, Seek},
    os::fd::AsRawFd,
    path::PathBuf,
    process::{self, Command},
};

use mpiscope_core::label::Label;

use super::{dumps, totals::RankCounts};
use crate::harness::{
    failure::{FAILURE, Fallible},
    target::Target,
};

/// These name valgrind's two files to the rank that runs under it.
const DUMPS_VARIABLE: &str = "CALLGRIND_DUMPS_OF_MPISCOPE";
const LOG_VARIABLE: &str = "CALLGRIND_LOG_OF_MPISCOPE";

/// It tells that rank its job's seed, before `main` can make a hash map.
const SEED_VARIABLE: &str = "CALLGRIND_SEED_OF_MPISCOPE";

const OPTIONS: [&str; 11] = [
    // Options from `.valgrindrc` or `VALGRIND_OPTS` could change the counts or their format.
    "--command-line-only=yes",
    "--tool=callgrind",
    "--quiet",
    "--vgdb=no",
    "--instr-atstart=no",
    "--separate-threads=yes",
    "--separate-recs=1",
    // Enough to get from `memcpy` or a pool's spinning to whoever is behind it.
    "--separate-callers=12",
    "--combine-dumps=yes",
    "--compress-strings=no",
    // By default, a thread that spins can keep the others from running.
    "--fair-sched=try",
];

pub const INSTALL_VALGRIND: &str =
    "install the package `valgrind` (on Fedora also `valgrind-devel`)";

/// Says what is missing, before anything is launched.
pub fn ensure_possible(target: &Target) -> Fallible {
    if let Err(error) = Command::new("valgrind").arg("--version").output() {
        return Err(cannot_start(&error).into());
    }
    match &target.counting_obstacle {
        Some(obstacle) => Err(format!("--instructions {obstacle}").into()),
        None => Ok(()),
    }
}

fn cannot_start(error: &io::Error) -> String {
    format!("--instructions can't start valgrind ({error}): {INSTALL_VALGRIND}")
}

/// Runs this process's command line again, and waits for it.
pub fn rerun_under_valgrind(target: &Target, seed: u64) -> Fallible {
    ensure_possible(target)?;
    // Files without a name leave nothing behind, however the job ends.
    let (dumps, mut log) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let [dumps_path, log_path] =
        [&dumps, &log].map(|file| format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()));
    let status = Command::new("valgrind")
        .args(OPTIONS)
        .args([format!("--callgrind-out-file={dumps_path}"), format!("--log-file={log_path}")])
        .arg(&target.program)
        .args(env::args_os().skip(1))
        .envs([(DUMPS_VARIABLE, dumps_path), (LOG_VARIABLE, log_path)])
        .env(SEED_VARIABLE, seed.to_string())
        // Or MPI's hwloc says on every rank that it can't use that part under valgrind.
        .env("HWLOC_COMPONENTS", env::var_os("HWLOC_COMPONENTS").unwrap_or("-x86".into()))
        .status()
        .map_err(|error| cannot_start(&error))?;
    match status.code() {
        Some(0) => return Ok(()),
        // The rank has told what went wrong.
        Some(code) if code == i32::from(FAILURE) => process::exit(code),
        _ => {}
    }
    log.rewind()?;
    io::copy(&mut log, &mut io::stderr())?;
    Err(format!(
        "a rank failed under valgrind ({status}). If it met an unknown instruction, build without \
         AVX-512 or `target-cpu=native`"
    )
    .into())
}

/// `None` outside a rank that is being counted.
pub fn seed_of_this_process() -> Option<u64> {
    env::var(SEED_VARIABLE).ok()?.parse().ok()
}

/// The kernel's IDs of this process's threads.
pub fn kernel_threads() -> BTreeSet<u32> {
    let tasks = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    tasks.filter_map(|task| task.file_name().to_str()?.parse().ok()).collect()
}

/// The valgrind that this rank runs under.
#[derive(Debug)]
pub struct Callgrind {
    dumps: PathBuf,
    log: PathBuf,
    /// Valgrind's numbers for the threads of MPI and of the profiler.
    foreign_threads: BTreeSet<u32>,
}

impl Callgrind {
    /// `None` in a process that has yet to [rerun](rerun_under_valgrind) itself.
    pub fn around_this_process() -> Option<Self> {
        let [dumps, log] = [DUMPS_VARIABLE, LOG_VARIABLE].map(env::var_os);
        Some(Self { dumps: dumps?.into(), log: log?.into(), foreign_threads: BTreeSet::new() })
    }

    /// Counts nothing on these threads of the kernel's, which wake when they please. Valgrind must
    /// have logged its `v.info scheduler` by now.
    pub fn leave_out(&mut self, kernel_threads: &BTreeSet<u32>) -> Fallible {
        // `Thread 2: status = VgTs_WaitSys syscall 230 (lwpid 4109)`
        let numbers = |line: &str| -> Option<(u32, u32)> {
            let (own, rest) = line.strip_prefix("Thread ")?.split_once(':')?;
            let kernel = rest.split_once("(lwpid ")?.1.strip_suffix(')')?;
            own.parse().ok().zip(kernel.parse().ok())
        };
        let log = fs::read(&self.log)?;
        let threads: Vec<_> = String::from_utf8_lossy(&log).lines().filter_map(numbers).collect();
        if threads.is_empty() {
            return Err("this version of valgrind does not list its threads as expected".into());
        }
        let foreign = threads.into_iter().filter(|(_, kernel)| kernel_threads.contains(kernel));
        self.foreign_threads = foreign.map(|(own, _)| own).collect();
        Ok(())
    }

    /// This rank's counts. `regions` has the labels of each numbered region, and whether it polls.
    pub fn read_counts(
        &self,
        regions: Vec<(Vec<Label>, bool)>,
        iterations: u64,
    ) -> Fallible<RankCounts> {
        let counted = dumps::read(BufReader::new(File::open(&self.dumps)?), &self.foreign_threads)?;
        if counted.iterations != iterations {
            return Err(format!(
                "callgrind saved the counts of {} of {iterations} iterations: is {} full?",
                counted.iterations,
                env::temp_dir().display()
            )
            .into());
        }
        Ok(RankCounts::new(regions, counted))
    }
}
