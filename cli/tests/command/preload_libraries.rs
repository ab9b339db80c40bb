//! `mpiscope build-preload`, and which library `mpiscope run` then picks. The MPIs are empty
//! libraries with the real ones' names, and a script stands in for cargo.

use std::{
    env, fs,
    process::{Command, Output},
};

use crate::{
    run::installed,
    support::{Sandbox, assert_has, succeeded},
};

/// `$MPICC` lies in its MPI's folder, and the last argument is the target folder.
const CARGO: &str = r#"#!/bin/sh
for target; do :; done
mpi=$(dirname "$MPICC")
cp Cargo.toml "$mpi" && mkdir -p "$target/release" &&
    cc -shared -o "$target/release/libmpiscope_preload.so" -Wl,--no-as-needed,-rpath,"$mpi" "$mpi"/lib*.so
"#;

const PROGRAM: &str = r#"#include <stdio.h>
#include <stdlib.h>
int main(void) { return puts(realpath(getenv("LD_PRELOAD"), NULL)) < 0; }
"#;

/// A machine with the command, two MPIs named `open` and `hydra`, and a program for each.
struct Machine {
    sandbox: Sandbox,
    mpiscope: Box<dyn Fn() -> Command>,
}

impl Machine {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let machine = Self { mpiscope: Box::new(installed(&sandbox.path(""))), sandbox };
        fs::write(machine.sandbox.path("cargo.sh"), CARGO).unwrap();
        fs::write(machine.sandbox.path("app.c"), PROGRAM).unwrap();
        machine.shell(
            r#"install cargo.sh bin/cargo
            mkdir open hydra broken
            for library in open/libmpi.so open/libopen-pal.so hydra/libmpich.so; do
                cc -shared -x c /dev/null -Wl,-soname,"${library#*/}" -o $library
            done
            for mpi in open hydra broken; do install /dev/null $mpi/mpicc; done
            for mpi in open hydra; do cc app.c -Wl,--no-as-needed,-rpath,"$PWD/$mpi" $mpi/lib*.so -o $mpi/app; done
            cc app.c -o interpreter"#,
        );
        machine
    }

    fn shell(&self, script: &str) {
        let mut shell = Command::new("sh");
        succeeded(shell.args(["-ec", script]).current_dir(self.sandbox.path("")).output().unwrap());
    }

    fn command(&self, words: &str) -> Command {
        let path = format!("{}:{}", self.sandbox.path("bin").display(), env::var("PATH").unwrap());
        let mut command = (self.mpiscope)();
        command.args(words.split(' ')).current_dir(self.sandbox.path("")).env("PATH", path);
        command
    }

    fn output(&self, words: &str) -> Output {
        self.command(words).output().unwrap()
    }

    /// The line that names the library.
    fn build(&self, mpi: &str) -> String {
        succeeded(self.output(&format!("build-preload --mpicc {mpi}/mpicc")))
    }

    #[track_caller]
    fn error(&self, words: &str) -> String {
        let output = self.output(words);
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        String::from_utf8_lossy(&output.stderr).into_owned()
    }
}

#[test]
fn each_program_gets_the_library_that_was_built_for_its_mpi() {
    let machine = Machine::new();
    let open = machine.build("open");
    let missing = machine.error("run hydra/app");
    assert_has(&missing, "hydra/libmpich.so");
    assert_has(&missing, "mpiscope build-preload --mpicc");

    let hydra = machine.build("hydra");
    assert_ne!(open, hydra);
    assert_eq!(machine.build("open"), open);
    assert_eq!(succeeded(machine.output("run open/app")), open);
    assert_eq!(succeeded(machine.output("run hydra/app")), hydra);

    let manifest = fs::read_to_string(machine.sandbox.path("open/Cargo.toml")).unwrap();
    assert_has(&manifest, concat!("version = \"=", env!("CARGO_PKG_VERSION"), "\", path = "));
}

#[test]
fn the_launcher_decides_for_a_program_that_links_no_mpi() {
    let machine = Machine::new();
    let [open, hydra] = ["open", "hydra"].map(|mpi| machine.build(mpi));
    for (variable, library) in [("OMPI_COMM_WORLD_SIZE", &open), ("MPI_LOCALNRANKS", &hydra)] {
        let output = machine.command("run ./interpreter").env(variable, "2").output().unwrap();
        assert_eq!(&succeeded(output), library);
    }
    let undecided = machine
        .command("run ./interpreter")
        .env("PATH", path_with_only_ldd(&machine))
        .output()
        .unwrap();
    for part in ["--preload", &open, &hydra] {
        assert_has(&String::from_utf8_lossy(&undecided.stderr), part);
    }
}

/// An `mpirun` on the path would decide.
fn path_with_only_ldd(machine: &Machine) -> std::path::PathBuf {
    machine.shell(r#"ln -s "$(command -v ldd)" bin/ldd"#);
    machine.sandbox.path("bin")
}

#[test]
fn a_build_that_fails_names_its_cause_and_keeps_nothing() {
    let machine = Machine::new();
    assert_has(
        &machine.error("build-preload --mpicc absent"),
        "can't find the MPI compiler absent",
    );
    assert_has(&machine.error("build-preload --mpicc open/mpicc --source gone"), "source in gone");
    assert_has(&machine.error("build-preload --mpicc broken/mpicc"), "did not build with");
    assert!(!machine.sandbox.path("bin/data").exists());
}

#[test]
fn static_linking_gets_a_warning_and_the_program_still_runs() {
    let machine = Machine::new();
    let library = machine.build("open");
    machine.shell(
        "cc -static app.c -o static
        echo 'int PMPI_Init(void) { return 0; }' > mpi.c && cc app.c mpi.c -o own-mpi",
    );
    for (program, warning) in [
        ("./static", "./static is linked statically"),
        ("./own-mpi", "./own-mpi has its MPI linked statically"),
    ] {
        let output = machine.output(&format!("run {program}"));
        assert_has(&String::from_utf8_lossy(&output.stderr), warning);
        assert_eq!(succeeded(output), library);
    }
    assert!(machine.output("run open/app").stderr.is_empty());
}
