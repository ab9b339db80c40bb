//! Calls made through rsmpi, and the controls that Rust programs have.

use std::path::Path;

use mpiscope_tests::{Job, Outcome, number, outside_cargo, outside_target, succeed};

use crate::programs::{RUST_PROGRAM, shared_library};

/// From, to, count and bytes.
fn messages(outcome: &Outcome) -> Vec<[u64; 4]> {
    let fields = |row| ["from", "to", "count", "bytes"].map(|field| number(row, field));
    outcome.rows("messages").iter().map(fields).collect()
}

fn functions(outcome: &Outcome) -> Vec<&str> {
    let mut names: Vec<&str> =
        outcome.rows("functions").iter().filter_map(|row| row["name"].as_str()).collect();
    names.sort();
    names
}

#[track_caller]
pub fn assert_all_calls_seen(outcome: &Outcome) {
    for (path, traffic) in [
        ("unknown_length/MPI_Send", [1, 0, 56]),
        ("unknown_length/MPI_Mprobe", [1, 0, 0]),
        ("unknown_length/MPI_Mrecv", [1, 56, 0]),
        ("wildcard_in_reversed_ranks/MPI_Comm_split", [3, 0, 0]),
        ("wildcard_in_reversed_ranks/MPI_Isend", [1, 0, 10]),
        ("wildcard_in_reversed_ranks/MPI_Irecv", [1, 10, 0]),
        ("wildcard_in_reversed_ranks/MPI_Wait", [2, 0, 0]),
        ("strided/MPI_Sendrecv", [3, 36, 36]),
        ("collectives/MPI_Bcast", [3, 20, 10]),
        ("collectives/MPI_Gatherv", [3, 28, 28]),
        ("collectives/MPI_Iallreduce", [3, 24, 24]),
    ] {
        assert_eq!(outcome.traffic(path), traffic, "{path}");
    }
    let pairs = [[0, 1, 1, 12], [0, 2, 1, 56], [1, 2, 1, 12], [2, 0, 1, 12], [2, 1, 1, 10]];
    assert_eq!(messages(outcome), pairs);
}

fn assert_intercepts(program: &Path) {
    assert_all_calls_seen(&Job::new(program, 3).run());
    let outcome = Job::new(program, 2).arg("plugin").arg(shared_library("plugin")).run();
    assert_eq!(outcome.traffic("plugin/MPI_Exscan"), [2, 40, 80]);
}

#[test]
fn rsmpi_and_a_dlopened_library_are_seen() {
    assert_intercepts(RUST_PROGRAM.as_ref());
}

#[test]
#[ignore = "makes a release build of its own, which takes minutes from cold"]
fn so_they_are_on_mpi_0_7_with_fat_lto_and_panic_abort() {
    succeed(outside_cargo("release").args(["build", "--release", "--bin", "outside-release"]));
    assert_intercepts(&outside_target().join("release/outside-release"));
}

#[test]
fn what_is_reset_or_paused_is_left_out() {
    let outcome = Job::new(RUST_PROGRAM, 3).arg("warm-up").run();
    assert_eq!(outcome.traffic("strided/MPI_Sendrecv"), [6, 72, 72]);
    assert_eq!(number(outcome.path("strided"), "calls"), 6);
    let paths = outcome.paths();
    assert!(paths.iter().all(|path| path.starts_with("strided")), "{paths:?}");
    assert_eq!(messages(&outcome), [[0, 1, 2, 24], [1, 2, 2, 24], [2, 0, 2, 24]]);
}

#[test]
fn functions_are_chosen_by_name_or_class() {
    let chosen = Job::new(RUST_PROGRAM, 3).arg("chosen").run();
    assert_eq!(functions(&chosen), ["MPI_Gatherv", "MPI_Iallreduce"]);

    let run = |list| Job::new(RUST_PROGRAM, 3).env("MPISCOPE_FUNCTIONS", list).run();
    let named = run("MPI_Irecv,mrecv,Comm_rank");
    assert_eq!(functions(&named), ["MPI_Comm_rank", "MPI_Irecv", "MPI_Mrecv"]);
    // The wait and the probe are not timed, and still tell these their bytes and peers.
    assert_eq!(named.traffic("wildcard_in_reversed_ranks/MPI_Irecv"), [1, 10, 0]);
    assert_eq!(named.traffic("unknown_length/MPI_Mrecv"), [1, 56, 0]);

    let fewer = run("-collective,+MPI_Bcast");
    let has = |name| functions(&fewer).contains(&name);
    assert_eq!(["MPI_Bcast", "MPI_Send", "MPI_Gatherv"].map(has), [true, true, false]);

    let mistyped = run("MPI_Sned");
    assert_eq!(mistyped.warnings_with("MPI_Sned").len(), 1);
    assert_all_calls_seen(&mistyped);
}
