//! Jobs that start in unusual ways.

use std::{fs, process::Command};

use mpiscope::Profile;
use mpiscope_tests::{Job, is_open_mpi, mpi_tool, mpiscope_command, succeed};
use serde_json::{Value, json};

use crate::{
    programs::{compile, plain_suite, preload_library, preloaded},
    suite::assert_as_expected,
};

#[test]
fn sessions_are_profiled_with_mpi_init_and_without() {
    let program = compile(&mpi_tool("mpicc"), "sessions", &["sessions.c"]);
    for arguments in [&[][..], &["init"]] {
        let outcome = preloaded(&program, 2).args(arguments).start().wait();
        if outcome.status.code() == Some(77) {
            return assert!(!crate::exports::of_mpi().contains("MPI_Session_init"));
        }
        assert!(outcome.status.success(), "{outcome}");
        let summary = serde_json::to_value(
            Profile::open(outcome.folder().join("mpiscope-out")).unwrap().summary(),
        )
        .unwrap();
        assert_eq!(
            (&summary["ranks"], &summary["complete"]),
            (&json!(2), &json!(true)),
            "{outcome}"
        );
        assert_eq!(
            summary["messages"],
            json!([{"from": 1, "to": 0, "count": 2, "bytes": 40, "received_count": 2, "received_bytes": 40}])
        );
        let is_reduce = |row: &Value| {
            row["name"] == "MPI_Allreduce" && row["calls"] == 4 && row["bytes_in"] == 32
        };
        assert!(summary["functions"].as_array().unwrap().iter().any(is_reduce), "{summary}");
    }
}

#[test]
fn a_script_around_each_rank_leaves_one_run() {
    let script = format!(
        "LD_PRELOAD='{}' '{}' control; true",
        preload_library().display(),
        plain_suite().display()
    );
    let outcome = Job::new("sh", 2).args(["-c", &script]).env("MPISCOPE", "local").run();
    assert_eq!(
        fs::read_dir(outcome.folder().join("mpiscope-out")).unwrap().count(),
        1,
        "{outcome}"
    );
    assert!(Profile::open(outcome.folder().join("mpiscope-out")).unwrap().summary().complete);
}

#[test]
fn the_library_finds_its_mpi_without_help() {
    let listing = succeed(Command::new("readelf").arg("-d").arg(preload_library()));
    let folder = succeed(Command::new(mpi_tool("mpicc")).arg("-show"));
    let folder = folder
        .split_whitespace()
        .find_map(|word| word.strip_prefix("-L"))
        .expect("the MPI's folder");
    assert!(
        listing.lines().any(|line| line.contains("RUNPATH") && line.contains(folder)),
        "{listing}"
    );
    succeed(
        Command::new("true").env("LD_PRELOAD", preload_library()).env_remove("LD_LIBRARY_PATH"),
    );
}

#[test]
#[ignore = "makes a release build of its own, which takes minutes"]
fn one_command_builds_the_library_and_run_finds_it() {
    let data = tempfile::tempdir().unwrap();
    succeed(
        mpiscope_tests::build_tool(mpiscope_command())
            .arg("build-preload")
            .env("XDG_DATA_HOME", data.path()),
    );
    let job = Job::new(mpiscope_command(), 2).arg("run").arg(plain_suite()).arg("control");
    // Cargo's search path holds the library of these tests.
    assert_as_expected(&job.env("XDG_DATA_HOME", data.path()).env("LD_LIBRARY_PATH", "").run());
}

#[test]
fn a_program_that_adopts_our_mpi_under_another_launcher_is_warned() {
    let launcher = if is_open_mpi() { "mpirun.mpich" } else { "mpirun.openmpi" };
    let (loader, preload) = (
        compile("cc", "loader", &["loader.c", "-ldl"]),
        format!("LD_PRELOAD={}", preload_library().display()),
    );
    let outcome = Job::without_launcher(launcher)
        .args(["-n", "2", "env", &preload])
        .arg(&loader)
        .start()
        .wait();
    // MPICH 5 refuses such a launcher itself.
    if !outcome.stderr.contains("unsupported PMI version") {
        assert_eq!(outcome.stdout.matches("went on").count(), 2, "{outcome}");
        assert!(outcome.stderr.contains("has joined only 1 of them"), "{outcome}");
    }
    assert_eq!(preloaded(&loader, 2).run().stdout.matches("went on").count(), 2);
}

#[test]
fn a_program_on_the_standard_abi_is_refused() {
    let compiler = mpi_tool("mpicc_abi");
    if Command::new(&compiler).arg("-show").output().is_err() {
        return assert!(
            !crate::exports::of_mpi().contains("MPI_Abi_get_version"),
            "{compiler} is missing"
        );
    }

    let program = compile(&compiler, "on-the-standard-abi", &["sessions.c"]);
    let outcome =
        Job::without_launcher(program).env("LD_PRELOAD", preload_library()).start().wait();
    assert!(
        outcome.status.code() == Some(1) && outcome.stderr.contains("standard ABI"),
        "{outcome}"
    );
}
