//! `mpiscope run`, with a copy of a system library standing in for the preload library.

use std::{fs, path::Path, process::Command};

use crate::support::{MPISCOPE, Sandbox, assert_has, isolated, succeeded};

const LIBRARY: &str = "libmpiscope_preload.so";

fn place_library(path: &Path) {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let loaded = maps.split_whitespace().find(|word| word.contains("/libgcc_s.so")).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::copy(loaded, path).unwrap();
}

/// The command, installed as `bin/mpiscope` in a folder that has no library yet.
pub fn installed(folder: &Path) -> impl Fn() -> Command + use<> {
    let binary = folder.join("bin/mpiscope");
    fs::create_dir(folder.join("bin")).unwrap();
    // A copy written by this process could be inherited open by another test's child, and be busy.
    succeeded(Command::new("cp").arg(MPISCOPE).arg(&binary).output().unwrap());
    move || {
        let mut command = isolated(&binary);
        command.env("XDG_DATA_HOME", binary.with_file_name("data"));
        command
    }
}

#[test]
fn the_library_is_found_and_loaded_also_from_a_path_with_spaces() {
    let sandbox = Sandbox::new();
    let mpiscope = installed(&sandbox.path(""));
    let missing = mpiscope().args(["run", "true"]).output().unwrap();
    assert_eq!(missing.status.code(), Some(2));
    assert_has(&String::from_utf8_lossy(&missing.stderr), "mpiscope build-preload");

    // Each place wins over those before it. The library must reach the program's children too.
    for place in ["listed", "lib", "bin", "a:b$LIB"] {
        let library = sandbox.path(place).join(LIBRARY);
        place_library(&library);
        let mut command = mpiscope();
        command.arg("run").env("LD_LIBRARY_PATH", sandbox.path("listed"));
        if place.contains(':') {
            command.env("MPISCOPE_PRELOAD", &library);
        }
        let output =
            command.args(["--", "sh", "-c", "cd / && cat /proc/self/maps; true"]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert_has(&succeeded(output), library.to_str().unwrap());
    }
}

#[test]
fn other_preloads_arguments_and_the_exit_code_are_kept() {
    let sandbox = Sandbox::new();
    place_library(&sandbox.path(LIBRARY));
    let mut command = sandbox.command(&format!("run --preload {LIBRARY} sh -c"));
    command
        .args([r#"echo "$LD_PRELOAD|$1"; exit 7"#, "sh", "--help me"])
        .env("LD_PRELOAD", "libm.so.6");
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    assert_has(&String::from_utf8_lossy(&output.stdout), ":libm.so.6|--help me\n");

    assert_has(
        &sandbox.error(&format!("run --preload {LIBRARY} -- ./absent")),
        "can't run ./absent",
    );
    assert_has(
        &sandbox.error("run --preload absent.so -- true"),
        "preload library absent.so: No such file",
    );
}
