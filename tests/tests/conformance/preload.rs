//! `libmpiscope_preload.so`, as users of C, C++, Python and Rust meet it.

use std::{env, fs, path::PathBuf, process::Command};

use mpiscope::Profile;
use mpiscope_tests::{Job, Outcome, is_open_mpi, number};

use crate::{
    exports::mpi_library,
    programs::{RUST_PROGRAM, linked, preload_library, preloaded},
    rust::assert_all_calls_seen,
};

/// Debian's, which has its mpi4py.
const PYTHON: &str = "/usr/bin/python3";
const SCRIPT: &str = "
from array import array
from mpi4py import MPI
world = MPI.COMM_WORLD
world.Allreduce(MPI.IN_PLACE, array('d', [1.0] * 4))
world.send('x' * 1000, dest=1) if world.rank == 0 else world.recv()
";

fn c_program() -> PathBuf {
    linked("mpicc", "regions", &["regions.c"])
}

fn saved_runs(outcome: &Outcome) -> usize {
    fs::read_dir(outcome.folder().join("mpiscope-out")).map_or(0, Iterator::count)
}

#[track_caller]
fn assert_left_no_trace(outcome: &Outcome) {
    assert_eq!(outcome.stderr, "");
    assert!(!outcome.folder().join("report.json").exists() && saved_runs(outcome) == 0);
}

#[test]
fn a_linked_c_program_has_regions_and_reports_once_if_also_preloaded() {
    for job in [Job::new(c_program(), 2), preloaded(c_program(), 2)] {
        let outcome = job.run();
        let paths = ["main", "main/MPI_Barrier", "main/step", "main/step/MPI_Allreduce"];
        assert_eq!(outcome.paths(), paths);
        assert_eq!(outcome.traffic("main/step/MPI_Allreduce"), [6, 48, 48]);
        assert_eq!(number(outcome.path("main"), "calls"), 2);
        assert_eq!(outcome.report()["run"].get("build"), Some(&serde_json::Value::Null));
        assert_eq!((outcome.stderr.as_str(), saved_runs(&outcome)), ("", 1));
    }
}

#[test]
fn c_regions_follow_the_settings() {
    let outcome = Job::new(c_program(), 2).env("MPISCOPE_LEVEL", "0").run();
    assert_eq!(outcome.paths(), ["MPI_Allreduce", "MPI_Barrier"]);
    assert_left_no_trace(&Job::new(c_program(), 2).arg("mismatched").env("MPISCOPE", "off").run());
}

#[test]
fn a_mismatched_end_warns_once_and_profiling_goes_on() {
    let outcome = Job::new(c_program(), 2).arg("mismatched").run();
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    assert!(outcome.stderr.contains("\"never begun\" was ended, but was not open"), "{outcome}");
    assert_eq!(number(outcome.path("main/outer"), "calls"), 2);
    assert!(outcome.paths().contains(&"main/outer/inner \u{fffd}".into()));
    assert_eq!(outcome.traffic("main/MPI_Barrier"), [2, 0, 0]);
}

#[test]
fn a_flush_outlives_the_job() {
    let outcome = Job::new(c_program(), 2).arg("flush-and-die").start().wait();
    assert!(!outcome.status.success() && outcome.stdout.contains("flush returned 0"), "{outcome}");
    let summary = Profile::open(outcome.folder().join("mpiscope-out")).unwrap().summary();
    assert!(!summary.complete && summary.missing_ranks.is_empty());
    let allreduce = summary.functions.iter().find(|row| row.name == "MPI_Allreduce").unwrap();
    assert_eq!(allreduce.figures.calls, 6);
}

#[test]
fn linking_it_after_mpi_gets_a_warning() {
    let outcome = Job::new(linked("mpicc", "misordered", &["regions.c", &mpi_library()]), 1).run();
    assert!(outcome.stderr.contains("put -lmpiscope_preload first"), "{outcome}");
}

#[test]
fn a_process_that_never_starts_mpi_is_left_alone() {
    let shell = Job::without_launcher("sh").args(["-c", "echo one | cat"]);
    let outcome = shell.env("LD_PRELOAD", preload_library()).env("MPISCOPE_LEVEL", "bad").run();
    assert_eq!(outcome.stdout, "one\n");
    assert_left_no_trace(&outcome);
    assert_left_no_trace(&Job::without_launcher(c_program()).arg("no-mpi").run());
}

#[test]
fn a_cpp_exception_passes_through_a_wrapper() {
    let outcome = Job::new(linked("mpicxx", "exceptions", &["exceptions.cpp"]), 2).run();
    assert_eq!(outcome.stdout.matches("caught: refused").count(), 4);
    assert_eq!(outcome.traffic("attempt/MPI_Send"), [4, 0, 0]);
    assert_eq!(outcome.traffic("MPI_Bcast"), [2, 16, 16]);
}

#[test]
fn a_rust_program_that_links_the_crate_reports_once() {
    let outcome = preloaded(RUST_PROGRAM, 3).run();
    assert_all_calls_seen(&outcome);
    assert!(outcome.report()["run"]["build"].is_string());
    assert_eq!(saved_runs(&outcome), 1);

    let unasked = preloaded(RUST_PROGRAM, 3).arg("unasked").env("MPISCOPE_REPORT", "stdout").run();
    assert_eq!(unasked.stdout.matches("3 ranks on").count(), 1, "{unasked}");
}

#[test]
fn c_regions_join_those_of_a_rust_program() {
    let library = linked("mpicc", "libregions.so", &["-shared", "-fPIC", "-DREGION", "plugin.c"]);
    let outcome = preloaded(RUST_PROGRAM, 2).arg("plugin").arg(library).run();
    assert_eq!(outcome.traffic("plugin/in C/MPI_Exscan"), [2, 40, 80]);
}

/// CI installs every tool, so there a missing one is a fault.
fn skip_without(tool: &str) {
    assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{tool} is not installed");
    eprintln!("skipped: {tool} is not installed");
}

fn has_mpi4py() -> bool {
    Command::new(PYTHON)
        .args(["-c", "import mpi4py"])
        .output()
        .is_ok_and(|run| run.status.success())
}

#[track_caller]
fn assert_stopped_naming_both(job: Job) {
    let outcome = job.start().wait();
    assert_eq!(outcome.status.code(), Some(1), "{outcome}");
    let (ours, theirs) = if is_open_mpi() { ("Open MPI", "MPICH") } else { ("MPICH", "Open MPI") };
    for part in [format!("was built for {ours}"), format!("this program uses {theirs}")] {
        assert!(outcome.stderr.contains(&part), "{outcome}");
    }
}

/// Debian builds mpi4py on Open MPI, and Python loads it with `dlopen`.
#[test]
fn an_mpi4py_script() {
    if !has_mpi4py() {
        return skip_without("python3-mpi4py");
    }
    let job = preloaded(PYTHON, 2).args(["-c", SCRIPT]);
    if !is_open_mpi() {
        return assert_stopped_naming_both(job);
    }
    let outcome = job.run();
    assert_eq!(outcome.traffic("MPI_Allreduce"), [2, 64, 64]);
    // Pickle's protocols 4 and 5 add 18 bytes to a string of this length.
    assert_eq!(outcome.traffic("MPI_Send"), [1, 0, 1018]);
    assert_eq!(outcome.traffic("MPI_Mrecv"), [1, 1018, 0]);
}

#[test]
fn a_program_on_the_other_mpi_is_stopped() {
    let compiler = if is_open_mpi() { "mpicc.mpich" } else { "mpicc.openmpi" };
    if Command::new(compiler).arg("--version").output().is_err() {
        return skip_without(compiler);
    }
    let program = crate::programs::suite(compiler, "suite-on-the-other-mpi", &[]);
    let mut job = Job::without_launcher(program).arg("control");
    // Each MPI may bring a UCX of its own, and the loader must not mix the two.
    if let Some((prefix, _)) = mpiscope_tests::mpi_tool("mpicc").rsplit_once("/bin/") {
        job = job.env("LD_LIBRARY_PATH", format!("{prefix}/lib"));
    }
    assert_stopped_naming_both(job.env("LD_PRELOAD", preload_library()));
}

#[test]
fn an_idle_team_of_openmp_is_a_pool_and_helper_threads_are_none() {
    for (case, option, pool) in [("team", "-fopenmp", 4), ("helpers", "-pthread", 1)] {
        let program = crate::programs::compile(
            &mpiscope_tests::mpi_tool("mpicc"),
            &format!("pools-{case}"),
            &["pools.c", option],
        );
        let outcome = preloaded(program, 1).arg(case).env("OMP_WAIT_POLICY", "passive").run();
        assert_eq!(
            outcome.rows("per_rank")[0]["pool_threads"],
            pool,
            "{}",
            outcome.report()["threads"]
        );
        let efficiency = outcome.report()["efficiency"]["threads"].as_f64();
        assert_eq!(efficiency.map(|efficiency| efficiency < 0.3), (pool > 1).then_some(true));
    }
}
