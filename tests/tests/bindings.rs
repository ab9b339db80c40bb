//! Programs whose binding to MPI is not the newest rsmpi from the registry.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use mpiscope_tests::{
    Job, build_tool, is_open_mpi, number, outside_cargo, outside_target, succeed,
};
use serde_json::Value;

/// A repository laid out like rsmpi's, from the packages that the crate in `rsmpi_0_8_0` resolves to.
fn rsmpi_repository() -> PathBuf {
    let metadata = succeed(outside_cargo("rsmpi_0_8_0").args(["metadata", "--format-version=1"]));
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    let repository = outside_target().join("rsmpi");
    let _ = fs::remove_dir_all(&repository);
    fs::create_dir_all(outside_target()).unwrap();
    for (name, into) in [("mpi", repository.clone()), ("mpi-sys", repository.join("mpi-sys"))] {
        let packages = metadata["packages"].as_array().unwrap().iter();
        let named: Vec<_> = packages.filter(|package| package["name"] == name).collect();
        let [package] = named[..] else { panic!("mpiscope must share the program's {name}") };
        let source = Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
        succeed(Command::new("cp").arg("-R").arg(source).arg(into));
    }
    let manifest = fs::read_to_string(repository.join("Cargo.toml")).unwrap();
    let table = "[dependencies.mpi-sys]\n";
    assert!(manifest.contains("version = \"0.8.0\"") && manifest.contains(table));
    let manifest = manifest.replace(table, &format!("{table}path = \"mpi-sys\"\n"));
    fs::write(repository.join("Cargo.toml"), manifest).unwrap();

    // With fixed dates the commit is always the same, so cargo builds it only once.
    let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2024-01-01T00:00Z"));
    for step in ["init", "add --all", "-c user.name=test -c user.email= commit -m rsmpi"] {
        let mut git = mpiscope_tests::isolated("git");
        git.current_dir(&repository).env_remove("HOME").envs(dates);
        succeed(git.args(step.split(' ')));
    }
    repository
}

#[test]
fn rsmpi_0_8_0_from_git_works_with_the_manuals_patch() {
    let url = format!("file://{}", rsmpi_repository().display());
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = outside_target().join("rsmpi-from-git");
    fs::create_dir_all(&folder).unwrap();
    let build = |manifest: &str| {
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        // As in a project that has never had the registry's rsmpi.
        let entries = include_str!("../../Cargo.lock").split_inclusive("\n\n");
        let lock: String = entries.filter(|entry| !entry.contains("name = \"mpi\"")).collect();
        fs::write(folder.join("Cargo.lock"), lock).unwrap();
        let mut cargo = outside_cargo("rsmpi_0_8_0");
        cargo.current_dir(&folder).arg("build");
        cargo
    };
    let unpatched = include_str!("../outside/rsmpi_0_8_0/Cargo.toml")
        .replace("version = \"=0.8.0\"", &format!("git = \"{url}\""))
        .replace("path = \"", &format!("path = \"{}/outside/rsmpi_0_8_0/", tests.display()));
    let refusal = build(&unpatched).output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&refusal).contains("links to the native library `mpi`"));

    let patch = "[patch.crates-io]\nmpi = { git = \"URL\" }\n";
    assert!(include_str!("../../docs/bindings.md").contains(patch));
    succeed(&mut build(&(unpatched + &patch.replace("URL", &url))));
    let program = outside_target().join("debug/rsmpi-0-8-0");
    let outcome = Job::new(program, 3).arg("phases").env("MPISCOPE_LEVEL", "2").run();
    assert_eq!(number(outcome.path("store (barrier)"), "calls"), 3);
}

/// The order on the link line decides which library gets the calls, and whether the other is loaded at all.
#[test]
fn a_binding_on_another_mpi_is_stopped_with_both_names() {
    let (ours, theirs, compiler, library) = match is_open_mpi() {
        true => ("Open MPI", "MPICH", "mpicc.mpich", "mpich"),
        false => ("MPICH", "Open MPI", "mpicc.openmpi", "mpi"),
    };
    let binding = Path::new(env!("CARGO_TARGET_TMPDIR")).join("binding.o");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/outside/two_mpis/src/binding.c");
    succeed(build_tool(compiler).args(["-fPIC", "-c", source, "-o"]).arg(&binding));

    for library in [format!("-l{library}"), format!("-Clink-arg=-l{library}")] {
        let binding = format!("-Clink-arg={}", binding.display());
        succeed(outside_cargo("two_mpis").args(["rustc", "--", &binding, &library]));
        let program = outside_target().join("debug/outside-two-mpis");
        let outcome = Job::without_launcher(program).start().wait();
        assert_eq!(outcome.status.code(), Some(1), "{library}: {outcome}");
        for part in [&format!("was built for {ours}"), &format!("uses {theirs}"), "MPICC="] {
            assert!(outcome.stderr.contains(part), "{library}: {outcome}");
        }
    }
}
