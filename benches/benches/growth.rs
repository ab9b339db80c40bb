//! Programs that make too many of something, at one size and at ten times that, under a cap on memory.
//!
//! `cargo bench --bench growth [-- WORD...]` runs the cases whose names have one of the words.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::Barrier,
    thread,
    time::Duration,
};

use mpiscope::{Comm, Flush, query::Query, scope};
use mpiscope_core::{
    profile::{Rank, RankBuilder},
    store,
};
use mpiscope_tests::{Job, mpi_tool, succeed};

/// The address space that a process may add to what it has at its start.
const ROOM_MIB: u64 = 2048;

struct Case {
    name: &'static str,
    /// For `tests/c/harm/growth.c`, or after `child` for this program. `N` stands for the size.
    words: &'static str,
    size: u64,
    ranks: u64,
    /// What the program itself needs for each of the size, in bytes.
    own_bytes: u64,
}

const fn case(
    name: &'static str,
    words: &'static str,
    size: u64,
    ranks: u64,
    own_bytes: u64,
) -> Case {
    Case { name, words, size, ranks, own_bytes }
}

const CASES: [Case; 9] = [
    case("2,000 polls of N requests", "requests N 2000", 10_000, 1, 0),
    case("one wait for N requests", "requests N", 1_000_000, 1, 1000),
    case("N steps named by rank, on 64 ranks", "steps N", 1000, 64, 0),
    case("N threads with 1,000 regions", "threads N 1000", 500, 1, 200_000),
    case("N names", "names N", 10_000_000, 1, 0),
    case("N copies of the world, on 16 ranks", "copies N", 200, 16, 0),
    case("a million entries on N workers", "child workers N", 500, 1, 200_000),
    case("N flushes with a new name each", "child flushes N", 2000, 1, 0),
    case("a merge of N ranks with a name each", "child merge N", 10_000, 1, 0),
];

fn workers(count: usize) {
    let _solve = scope!("solve");
    let (context, all) = (tracing::Span::current(), Barrier::new(count));
    thread::scope(|threads| {
        for _ in 0..count {
            let work = || {
                all.wait();
                (0..1_000_000 / count).for_each(|_| context.in_scope(|| drop(scope!("row"))));
                all.wait();
            };
            thread::Builder::new().stack_size(128 << 10).spawn_scoped(threads, work).unwrap();
        }
    });
}

fn flushes(count: usize) {
    for step in 0..count {
        drop(scope!(format!("step {step}")));
        Flush::new()
            .since_last()
            .write(io::sink(), &Query::new(), &Query::new(), &Comm::world())
            .unwrap();
    }
}

fn write_rank_files(ranks: u32, folder: &Path) {
    fs::create_dir_all(store::rank_folder(folder, "run")).unwrap();
    for rank in (0..ranks).map(Rank) {
        let mut builder = RankBuilder::new(rank, ranks, 1_000_000);
        let measures = builder.path(&format!("block {rank}"));
        (measures.sums.calls, measures.sums.total_ns, measures.sums.main_ns) = (1, 1000, 1000);
        measures.durations.record(1000, 1);
        let bytes = mpiscope_core::format::encode(&builder.finish()).unwrap();
        fs::write(store::rank_file(folder, "run", rank, 1), bytes).unwrap();
    }
}

fn cpu_seconds() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut now) };
    now.tv_sec as f64 + now.tv_nsec as f64 / 1e9
}

fn status_kib(field: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// Prints what `growth.c` does.
fn child(kind: &str, size: usize) {
    let room_mib: u64 = env::var("ROOM_MIB").unwrap().parse().unwrap();
    let cap = libc::rlimit {
        rlim_cur: (status_kib("VmSize:") << 10) + (room_mib << 20),
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::setrlimit(libc::RLIMIT_AS, &cap) };
    if kind == "merge" {
        write_rank_files(size as u32, "ranks".as_ref());
    }
    let (profile, start) = (mpiscope::init(), cpu_seconds());
    match kind {
        "workers" => workers(size),
        "flushes" => flushes(size),
        _ => assert_eq!(
            mpiscope_analysis::runs::open("ranks".as_ref()).unwrap().ranks.count() as usize,
            size
        ),
    }
    let seconds = cpu_seconds() - start;
    drop(profile);
    println!("done {seconds} {}", status_kib("VmHWM:"));
}

/// The C program, and the preload library.
fn build() -> (PathBuf, PathBuf) {
    let (here, own) = (env!("CARGO_MANIFEST_DIR"), env::current_exe().unwrap());
    let built = own.ancestors().nth(2).expect("<profile>/deps/<name>");
    succeed(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "-p", "mpiscope-preload"])
            .current_dir(here),
    );
    let compile = ["-O2", "-pthread", "../tests/c/harm/growth.c", "-o"];
    succeed(
        Command::new(mpi_tool("mpicc")).args(compile).arg(built.join("growth")).current_dir(here),
    );
    (built.join("growth"), built.join("libmpiscope_preload.so"))
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [word, kind, size] = &arguments[..]
        && word == "child"
    {
        return child(kind, size.parse().unwrap());
    } else if !mpiscope_benches::is_measuring() {
        return;
    }
    let (program, library) = build();
    let words: Vec<_> = arguments.iter().filter(|word| !word.starts_with('-')).collect();
    for case in CASES
        .iter()
        .filter(|case| words.is_empty() || words.iter().any(|&word| case.name.contains(word)))
    {
        println!("{}", case.name);
        for size in [case.size, 10 * case.size] {
            let run = |job: Job| {
                let job = job.args(case.words.replace('N', &size.to_string()).split(' '));
                let job =
                    job.env("ROOM_MIB", (ROOM_MIB + ((case.own_bytes * size) >> 20)).to_string());
                let outcome =
                    job.env("MPISCOPE_REPORT", "stderr").limit(Duration::from_secs(900)).run();
                let figures: Vec<f64> = outcome
                    .stdout
                    .split_whitespace()
                    .filter_map(|word| word.parse().ok())
                    .collect();
                format!("{:7.3} s, {:5.0} MiB", figures[0], figures[1] / 1024.0)
            };
            let result = match case.words.starts_with("child") {
                true => run(Job::without_launcher(env::current_exe().unwrap())),
                false => {
                    let job = || Job::new(&program, case.ranks);
                    format!("{}; bare {}", run(job().env("LD_PRELOAD", &library)), run(job()))
                }
            };
            println!("  N = {size:<9} {result}");
        }
    }
}
