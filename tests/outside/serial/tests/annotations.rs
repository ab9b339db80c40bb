use std::{path::Path, process::Command};

use serde_json::{Value, json};

/// Under the emulator that runs this test, if one does.
fn program() -> Command {
    let emulator = std::env::var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER");
    let mut command = Command::new("env");
    if let Some(emulator) = emulator.ok().filter(|_| cfg!(target_arch = "aarch64")) {
        command.args(emulator.split_whitespace());
    }
    command.arg(env!("CARGO_BIN_EXE_outside-serial"));
    command
}

#[test]
fn every_annotation_gives_one_call_however_the_program_ends() {
    for ending in ["return", "exit", "unbound"] {
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{ending}.json"));
        let _ = std::fs::remove_file(&file);
        let mut program = program();
        assert!(
            program
                .arg(ending)
                .env("MPISCOPE_REPORT", &file)
                .env("MPISCOPE_DIR", "none")
                .status()
                .unwrap()
                .success()
        );
        let report: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        assert_eq!((&report["ranks"], &report["complete"]), (&json!(1), &json!(true)));

        if cfg!(target_arch = "aarch64") {
            assert_eq!(report["run"]["clock"], "cntvct");
        }

        let rows = report["paths"].as_array().unwrap();
        assert!(rows.iter().all(|row| row["calls"] == 1), "{rows:?}");
        let path = |row: &Value| {
            serde_json::from_value::<Vec<String>>(row["path"].clone()).unwrap().join("/")
        };
        let mut paths: Vec<String> = rows.iter().map(path).collect();
        paths.sort();
        let expected = "Grid<_>::new, MPI_Allreduce, MPI_Comm_split, Mesh::new, by_hand, by_hand/nested, corners, \
            doubled, first_mut, from a macro, level 2, level 2.true  3, level {level} as it stands, \
            load_default, load_default/load, load_default/load/nested, opaque, parse, \
            parse_later, parse_later/parse, parse_later/parse/parsed, phase, taken apart, unwinds";
        assert_eq!(paths.join(", "), expected);

        let bytes = |name: &str| {
            rows.iter()
                .find(|row| path(row) == name)
                .map(|row| json!([row["bytes_in"], row["bytes_out"]]))
        };
        let found = ["MPI_Allreduce", "MPI_Comm_split", "taken apart", "by_hand"].map(bytes);
        assert_eq!(json!(found), json!([[8, 8], [null, null], [null, 3], [4, null]]));
    }
}

#[test]
fn misuse_gives_one_error_at_the_token_at_fault() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
