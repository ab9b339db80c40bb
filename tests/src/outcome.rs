//! What a job left behind.

use std::{fmt, fs, path::Path, process::ExitStatus, sync::OnceLock};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    command::{isolated, mpiscope_command},
    outside::succeed,
};

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    folder: TempDir,
    report: OnceLock<Value>,
}

/// A field that must be a whole number.
#[track_caller]
pub fn number(row: &Value, field: &str) -> u64 {
    row[field].as_u64().unwrap_or_else(|| panic!("`{field}` is no whole number in {row}"))
}

#[track_caller]
pub fn assert_sites_add_up(report: &Value) {
    for path in report["paths"].as_array().unwrap().iter().filter(|path| path["kind"] == "mpi") {
        for field in ["calls", "total_ns", "idle_ns", "bytes_in", "bytes_out"] {
            let sites = report["sites"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|site| site["path"] == path["path"]);
            let sum: Option<u64> = sites.map(|site| site[field].as_u64()).sum();
            assert_eq!(sum, path[field].as_u64(), "{field} of {}", path["path"]);
        }
    }
}

impl Outcome {
    pub(crate) fn new(status: ExitStatus, stdout: String, stderr: String, folder: TempDir) -> Self {
        Self { status, stdout, stderr, folder, report: OnceLock::new() }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    #[track_caller]
    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder().join(name))
            .unwrap_or_else(|error| panic!("{name}: {error}\n{self}"))
    }

    /// The JSON summary in `report.json`.
    #[track_caller]
    pub fn report(&self) -> &Value {
        self.report
            .get_or_init(|| serde_json::from_str(&self.file("report.json")).expect("valid JSON"))
    }

    #[track_caller]
    pub fn rows(&self, table: &str) -> &[Value] {
        self.report()[table].as_array().unwrap_or_else(|| panic!("no table `{table}`"))
    }

    /// Every path, with its steps joined by `/`, sorted.
    pub fn paths(&self) -> Vec<String> {
        let steps = |row: &Value| {
            serde_json::from_value::<Vec<String>>(row["path"].clone()).expect("a path")
        };
        let mut paths: Vec<String> =
            self.rows("paths").iter().map(|row| steps(row).join("/")).collect();
        paths.sort();
        paths
    }

    /// The row of a path such as `solve/MPI_Send`.
    #[track_caller]
    pub fn path(&self, path: &str) -> &Value {
        let steps = json!(path.split('/').collect::<Vec<_>>());
        let row = self.rows("paths").iter().find(|row| row["path"] == steps);
        row.unwrap_or_else(|| panic!("no path {path} among {:?}", self.paths()))
    }

    #[track_caller]
    pub fn function(&self, name: &str) -> &Value {
        let row = self.rows("functions").iter().find(|row| row["name"] == name);
        row.unwrap_or_else(|| panic!("no {name} among {:?}", self.paths()))
    }

    /// The calls, bytes in and bytes out of a path.
    #[track_caller]
    pub fn traffic(&self, path: &str) -> [u64; 3] {
        ["calls", "bytes_in", "bytes_out"].map(|field| number(self.path(path), field))
    }

    /// The JSON that the `mpiscope` command gives for the saved run, as in `what-if --ideal-network`.
    #[track_caller]
    pub fn ask(&self, words: &str) -> Value {
        let mut command = isolated(mpiscope_command());
        command.current_dir(self.folder()).args(words.split(' '));
        let json = succeed(command.args(["mpiscope-out", "--format", "json"]));
        serde_json::from_str(&json).expect("valid JSON")
    }

    /// The report's warnings that contain `text`.
    pub fn warnings_with(&self, text: &str) -> Vec<&str> {
        self.rows("warnings")
            .iter()
            .filter_map(Value::as_str)
            .filter(|warning| warning.contains(text))
            .collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n--- stdout\n{}--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}
