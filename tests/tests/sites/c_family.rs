//! C and C++ programs that get the library preloaded.

use std::{fs, path::PathBuf, process::Command};

use mpiscope_tests::{Job, mpi_tool, number, succeed};
use serde_json::Value;

use crate::{
    lines::{assert_sites, mark},
    programs::{compile, preloaded},
    support::{Saved, assert_has},
};

fn library(name: &str, option: &str) -> PathBuf {
    compile(&mpi_tool("mpicc"), name, &["-O2", "-shared", "-fPIC", "sites/library.c", option])
}

fn calls(name: &str, options: &[&str]) -> PathBuf {
    let linked = library("libsites.so", "-DLINKED");
    compile(
        &mpi_tool("mpicc"),
        name,
        &[options, &["sites/calls.c", linked.to_str().unwrap(), "-pthread", "-ldl"]].concat(),
    )
}

fn assert_known_sites(report: &Value) {
    assert_sites(
        report,
        "MPI_Allreduce",
        &[
            ("dot first-dot", [12, 192]),
            ("dot second-dot", [6, 144]),
            ("dot bottom recursion", [2, 16]),
            ("dot bottom descend", [10, 80]),
        ],
    );
    assert_sites(
        report,
        "MPI_Barrier",
        &[("varying one-way balancing", [40, 0]), ("varying other-way balancing", [80, 0])],
    );
    assert_sites(
        report,
        "MPI_Scan",
        &[("realigned left", [12, 48]), ("realigned right", [12, 48])],
    );
    assert_sites(report, "MPI_Irecv", &[("posted ?", [2, 48])]);
}

#[test]
fn each_call_has_its_line_however_it_is_compiled() {
    // The second has no build ID. The loader puts each of them where the one before it was.
    let [first, second] = [
        library("libfirst.so", "-DFIRST"),
        compile(
            &mpi_tool("mpicc"),
            "libtwin.so",
            &["-O2", "-shared", "-fPIC", "-DTWIN", "-Wl,--build-id=none", "sites/library.c"],
        ),
    ];
    for (name, options) in [
        ("sites-debug", &["-O0"][..]),
        ("sites-optimised", &["-O2", "-fomit-frame-pointer"]),
        ("sites-fixed", &["-O2", "-fno-omit-frame-pointer", "-no-pie", "-Wl,--build-id=none"]),
        ("sites-zlib", &["-O2", "-Wl,--compress-debug-sections=zlib"]),
        ("sites-zdebug", &["-O2", "-Wl,--compress-debug-sections=zlib-gnu"]),
        ("sites-split", &["-O0", "-gsplit-dwarf"]),
    ] {
        let outcome = preloaded(calls(name, options), 2)
            .args([&first, &second, &second, &first, &second])
            .run();
        assert_known_sites(outcome.report());
        assert_sites(
            outcome.report(),
            "MPI_Bcast",
            &[("library linked", [12, 24]), ("library loaded", [4, 8]), ("twin loaded", [6, 12])],
        );
    }
}

/// binutils 2.40 is the first that writes them.
#[test]
fn debug_sections_may_be_compressed_with_zstd() {
    let program = calls("sites-zstd", &["-O2", "-Wl,--compress-debug-sections=zstd"]);
    assert_known_sites(preloaded(program, 2).run().report());
}

#[test]
fn cpp_names_are_demangled_and_the_standard_library_is_skipped() {
    for level in ["-O0", "-O2"] {
        let program =
            compile(&mpi_tool("mpicxx"), &format!("mesh{level}"), &[level, "sites/mesh.cpp"]);
        let outcome = preloaded(program, 2).run();
        assert_sites(outcome.report(), "MPI_Bcast", &[("lambda each swap", [6, 12])]);
        assert_sites(outcome.report(), "MPI_Allreduce", &[("template total", [2, 16])]);
        let site = |name| outcome.rows("sites").iter().find(|site| mark(site) == name).unwrap();
        assert_eq!(site("lambda")["callers"][0]["function"], "core::Mesh::swap(int)");
        assert_has(site("template")["function"].as_str().unwrap(), "core::total<double>(double)");
    }
}

fn with_own_copy(ranks: u64, name: &str, options: &[&str]) -> Job {
    let job = preloaded("./solver", ranks);
    fs::copy(calls(name, options), job.folder().join("solver")).unwrap();
    job
}

#[track_caller]
fn assert_only_addresses(report: &Value) {
    let sites = report["sites"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|site| site["path"][0] == "MPI_Allreduce");
    let mut calls = Vec::new();
    for site in sites {
        assert!(site["function"].is_null() && site["line"].is_null(), "{site}");
        assert_has(site["address"].as_str().unwrap(), "solver+0x");
        calls.push(number(site, "calls"));
    }
    calls.sort();
    assert_eq!(calls, [2, 6, 10, 12]);
    assert_has(&report["hints"].to_string(), "solver has no symbols here");
}

#[test]
fn a_stripped_program_gives_addresses_and_its_debug_file_their_names() {
    let job = with_own_copy(2, "sites-optimised", &["-O2", "-fomit-frame-pointer"]);
    succeed(Command::new("strip").arg(job.folder().join("solver")));
    let outcome = job.run();
    assert_only_addresses(outcome.report());
    fs::copy(calls("sites-optimised", &[]), outcome.folder().join("solver.debug")).unwrap();
    assert_known_sites(&Saved::of(outcome.folder()).0);
}

#[test]
fn saved_names_need_no_binary() {
    let outcome = with_own_copy(2, "sites-debug", &["-O0"]).run();
    fs::remove_file(outcome.folder().join("solver")).unwrap();
    assert_known_sites(&Saved::of(outcome.folder()).0);
}

#[test]
fn the_ranks_own_files_are_named_only_by_the_same_binary() {
    for (name, options) in
        [("sites-debug", &["-O0"][..]), ("sites-without-id", &["-O0", "-Wl,--build-id=none"])]
    {
        let outcome = with_own_copy(2, name, options).env("MPISCOPE", "local").run();
        assert_known_sites(&Saved::of(outcome.folder()).0);
        let solver = outcome.folder().join("solver");
        fs::copy(calls("sites-rebuilt", &["-O1"]), &solver).unwrap();
        assert_only_addresses(&Saved::of(outcome.folder()).0);
        fs::remove_file(solver).unwrap();
        assert_only_addresses(&Saved::of(outcome.folder()).0);
    }
}

fn branches(case: &str, ranks: u64) -> mpiscope_tests::Outcome {
    preloaded(compile(&mpi_tool("mpicc"), "branches", &["sites/branches.c"]), ranks).arg(case).run()
}

#[test]
fn work_is_compared_although_ranks_end_it_with_different_calls() {
    let assert_blames = |case, expected: &[&str]| {
        let outcome = branches(case, 2);
        let findings = outcome.rows("findings").iter().take(expected.len());
        let mut blamed: Vec<_> = findings
            .map(|finding| format!("{} {}", finding["rank"], mark(&finding["site"])))
            .collect();
        blamed.sort();
        assert_eq!(blamed, expected, "{:#}", outcome.report()["findings"]);
    };
    assert_blames("equal", &["1 late"]);
    assert_blames("turns", &["0 root", "1 send"]);
}

#[test]
fn counts_stay_exact_beyond_the_bound_on_layouts() {
    let outcome = branches("deep", 1);
    assert_sites(
        outcome.report(),
        "MPI_Barrier",
        &[
            ("level deep", [2, 0]),
            ("level descend deep", [2, 0]),
            ("level descend descend", [67_996, 0]),
        ],
    );
    assert_eq!(outcome.warnings_with("very many depths").len(), 1);
}
