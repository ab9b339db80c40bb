//! `mpiscope-annotations`, in the library of `tests/outside/annotated`.

use std::{
    collections::BTreeSet,
    env,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::Command,
    sync::Once,
};

use mpiscope::Profile;
use mpiscope_tests::{Job, Outcome, number, outside_cargo, outside_target, succeed};

fn built(file: &str) -> PathBuf {
    static BUILD: Once = Once::new();
    BUILD.call_once(|| _ = succeed(outside_cargo("annotated").args(["build", "--workspace"])));
    outside_target().join("debug").join(file)
}

fn preloaded(job: Job) -> Job {
    job.env("LD_PRELOAD", env::current_exe().unwrap().with_file_name("libmpiscope_preload.so"))
}

fn exports(library: &Path) -> Vec<String> {
    let listing = succeed(Command::new("nm").args(["-D", "--defined-only"]).arg(library));
    listing.lines().filter_map(|line| Some(line.rsplit_once(' ')?.1.into())).collect()
}

/// Each of the ranks has called the library's `kernel` once, inside the region `outer`.
#[track_caller]
fn assert_kernel_is_recorded(outcome: &Outcome, outer: &str, ranks: u64) {
    let row = |path: &str| outcome.path(&format!("{outer}/kernel/{path}"));
    let paths = ["step 0", "step 0/square", "step 1/square", "store", "MPI_Gather", "fetch"];
    assert_eq!(paths.map(|path| number(row(path), "calls")), [2, 2, 1, 1, 1, 1].map(|n| n * ranks));
    assert_eq!(number(row("store"), "bytes_out"), 100 * ranks);
    assert_eq!(number(row("MPI_Gather"), "bytes_in"), 24 * ranks);
}

#[test]
fn a_library_builds_at_most_12_packages() {
    let tree = ["tree", "--package", "annotated", "--edges", "normal,build", "--prefix", "none"];
    let listing = succeed(outside_cargo("annotated").args(tree));
    let packages: BTreeSet<_> = listing.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    assert!(listing.contains("mpiscope-annotations ") && packages.len() <= 12, "{packages:#?}");
}

#[test]
fn a_shared_library_exports_only_its_own_functions() {
    assert_eq!(exports(&built("libannotated.so")), ["kernel"]);
    assert_eq!(exports(&built("libserial_library.so")), ["kernel", "profile_kernel"]);
}

#[test]
fn its_regions_count_under_init_and_under_the_layer() {
    for scenario in ["init", "layer"] {
        let outcome = Job::without_launcher(built("annotated-serial")).arg(scenario).run();
        assert_kernel_is_recorded(&outcome, "main", 1);
        assert!(!outcome.paths().contains(&"main/kernel/detail".into()));
    }
}

#[test]
fn a_serial_program_still_saves_on_a_signal_unseen() {
    let program = built("annotated-serial");
    assert!(exports(&program).contains(&"sigaction".into()), "libraries must reach it too");
    let outcome = Job::without_launcher(program).arg("terminated").start().wait();
    assert_eq!(outcome.status.signal(), Some(libc::SIGTERM), "{outcome}");
    let summary = Profile::open(outcome.folder().join("mpiscope-out")).unwrap().summary();
    let square = summary.regions.iter().find(|row| row.name == "square").unwrap();
    assert_eq!((summary.complete, square.figures.calls), (false, 3));
}

#[test]
fn another_subscriber_gets_plain_spans_whether_or_not_we_are_preloaded() {
    let job = || Job::new(built("annotated-preloaded"), 1).env("PRINT_SPANS", "1");
    let (alone, profiled) = (job().run(), preloaded(job()).run());
    let spans = "all kernel scope square scope square scope square store gather fetch ";
    assert_eq!([&alone.stdout, &profiled.stdout], [spans, spans]);
    assert!(alone.stderr.is_empty() && !alone.folder().join("mpiscope-out").exists(), "{alone}");
    assert_kernel_is_recorded(&profiled, "all", 1);
}

#[test]
fn the_preload_library_times_its_regions_at_the_level_of_rank_0() {
    let program = built("annotated-preloaded");
    let first = Job::new("env", 1).arg("MPISCOPE_LEVEL=2").arg(&program);
    let outcome = preloaded(first.args([":", "-n", "2"]).arg(&program)).run();
    assert_kernel_is_recorded(&outcome, "all", 3);
    for path in ["all/kernel/detail", "all/phase (barrier)", "all/phase/MPI_Barrier"] {
        assert_eq!(number(outcome.path(path), "calls"), 3, "{path}");
    }
}

#[test]
fn its_regions_outlive_a_library_that_is_unloaded() {
    let job = Job::new(built("annotated-preloaded"), 2).arg(built("libannotated.so"));
    let outcome = preloaded(job).run();
    assert_kernel_is_recorded(&outcome, "all", 2);
    assert_eq!(outcome.path("all/kernel")["source"]["file"], "src/lib.rs");
}

#[test]
fn regions_that_miss_a_programs_own_mpiscope_get_a_warning() {
    let preload = env::current_exe().unwrap().with_file_name("libmpiscope_preload.so");
    let both = env::join_paths([preload, built("libannotated.so")]).unwrap();
    let outcome = Job::new(env!("CARGO_BIN_EXE_conformance"), 3).env("LD_PRELOAD", both).run();
    assert_eq!(outcome.warnings_with("only mpiscope-annotations").len(), 1, "{outcome}");
}
