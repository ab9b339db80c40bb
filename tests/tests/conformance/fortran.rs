//! Programs and libraries in Fortran.

use std::{
    fs,
    path::{Path, PathBuf},
};

use mpiscope_tests::{Job, Outcome, mpi_tool, number};

use crate::{
    programs::{RUST_PROGRAM, compile, linked, preload_library, preload_list, preloaded},
    suite::assert_as_expected,
};

/// Each program has a folder of its own for the modules that the compiler writes.
fn module_folder(program: &str) -> String {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{program}-modules"));
    fs::create_dir_all(&folder).unwrap();
    format!("-J{}", folder.display())
}

#[test]
fn each_binding_has_its_calls_counted_once_with_their_bytes_and_lines() {
    let source = include_str!("../../c/fortran/calls.F90");
    let line = 1 + source.lines().position(|line| line.ends_with("! @allreduce")).unwrap();
    for binding in ["HEADER", "MODULE", "F08"] {
        let name = format!("fortran-{binding}");
        let options =
            [&module_folder(&name), &format!("-D{binding}"), "-fallow-argument-mismatch", "-w"];
        let sources = ["../../preload/include/mpiscope.f90", "fortran/calls.F90"];
        let program = linked("mpifort", &name, &[&options[..], &sources].concat());
        for job in [Job::new(&program, 2), preloaded(&program, 2)] {
            let outcome = job.env("MPISCOPE_FUNCTIONS", "+MPI_Comm_size").run();
            assert_as_expected(&outcome);
            assert!(outcome.warnings_with("missing").is_empty(), "{binding}: {outcome}");
            assert!(
                !outcome.paths().iter().any(|path| path.ends_with("MPI_Comm_size")),
                "{binding}: the bindings' own query"
            );
            let site = outcome
                .rows("sites")
                .iter()
                .find(|site| site["path"][1] == "MPI_Allreduce")
                .unwrap();
            assert_eq!(site["line"], line, "{binding}: {site}");
        }
    }
}

fn kernel() -> PathBuf {
    compile(&mpi_tool("mpifort"), "libkernel.so", &["-shared", "-fPIC", "fortran/kernel.f90"])
}

#[test]
fn a_rust_program_sees_its_fortran_library_or_says_why_not() {
    let job = || Job::new(RUST_PROGRAM, 2).arg("plugin").arg(kernel());
    let outcome = job().env("LD_PRELOAD", kernel()).run();
    assert_eq!(
        ["Irecv", "Send", "Wait"].map(|call| outcome.traffic(&format!("plugin/MPI_{call}"))),
        [[2, 8, 0], [2, 0, 8], [2, 0, 0]]
    );
    assert!(outcome.warnings_with("Fortran").is_empty());
    assert_eq!(job().run().warnings_with("Fortran").len(), 1);
}

#[test]
fn a_rust_library_in_a_fortran_program_joins_one_report_or_says_what_to_preload() {
    let library = preload_library().with_file_name("libmpiscope_test_library.so");
    let [library_name, mpi] = [library.display().to_string(), crate::exports::mpi_library()];
    let assert_one_report = |outcome: Outcome| {
        assert_eq!(
            (number(outcome.report(), "ranks"), outcome.traffic("solve/MPI_Barrier")),
            (2, [2, 0, 0])
        );
    };
    let in_order =
        compile(&mpi_tool("mpifort"), "fortran-host", &["fortran/host.f90", &library_name]);
    assert_one_report(Job::new(&in_order, 2).run());

    let behind_mpi = compile(
        &mpi_tool("mpifort"),
        "fortran-host-late",
        &["fortran/host.f90", "-Wl,--no-as-needed", &mpi, &library_name],
    );
    for job in [Job::new(&behind_mpi, 2), preloaded(&in_order, 2)] {
        let outcome = job.run();
        assert_eq!(
            outcome.stderr.matches(&format!("LD_PRELOAD={library_name}")).count(),
            1,
            "{outcome}"
        );
    }
    assert_one_report(Job::new(&behind_mpi, 2).env("LD_PRELOAD", &library).run());
    assert_one_report(
        Job::new(&behind_mpi, 2)
            .env("LD_PRELOAD", preload_list(&[library, preload_library()]))
            .run(),
    );
}

#[test]
#[ignore = "needs Debian's scalapack-mpi-test"]
fn scalapack_passes_its_own_test_and_receives_what_it_sends() {
    let mpi = if mpiscope_tests::is_open_mpi() { "openmpi" } else { "mpich" };
    let folder = PathBuf::from(format!(
        "/usr/lib/{}-linux-gnu/scalapack/{mpi}-tests",
        std::env::consts::ARCH
    ));
    let job = preloaded(folder.join("xdlu"), 4);
    fs::copy(folder.join("LU.dat"), job.folder().join("LU.dat")).expect("the package is installed");
    let outcome = job.run();
    assert!(
        outcome.stdout.contains(" 0 tests completed and failed")
            && !outcome.stdout.contains(" 0 tests completed and passed"),
        "{outcome}"
    );
    let pairs = outcome.rows("messages");
    assert!(
        pairs.len() >= 8
            && pairs.iter().all(|pair| pair["bytes"] == pair["received_bytes"]
                && pair["count"] == pair["received_count"]),
        "{pairs:?}"
    );
}
