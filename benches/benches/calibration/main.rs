//! Counts how often the gate cries wolf, and how often it catches a planted fault.
//!
//! `cargo bench --bench calibration -- idle` (or `busy`, for a spinning process alongside) takes
//! minutes, so it runs only when asked for. It goes on where it stopped: `--for SECONDS` runs a
//! slice, and `--restart` forgets the earlier ones. Any other argument goes to the harness.

mod subject;

use std::{
    env, fs,
    path::PathBuf,
    process::{Child, Command, ExitCode, Stdio},
    time::Instant,
};

use mpiscope_analysis::{
    budgets::Budgets,
    compare::{self, Options},
    launches::Design,
    runs::RunFiles,
};
use mpiscope_core::{profile::Profile, store};
use serde_json::{Value, json};

use subject::Fault;

/// The kinds of trial are mixed, so that each meets the machine in all its moods.
const ROUND: [Fault; 7] = [
    Fault::None,
    Fault::None,
    Fault::SlowOnAllRanks,
    Fault::None,
    Fault::None,
    Fault::SlowOnOneRank,
    Fault::ExtraAllreduce,
];
const TRIALS: usize = 10 * ROUND.len();

fn fault_of(trial: usize) -> Fault {
    ROUND[trial % ROUND.len()]
}

fn main() -> ExitCode {
    let mut arguments: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    let is_subject = env::var_os(subject::VARIABLE).is_some() || !mpiscope_benches::is_measuring();
    match arguments.first().map(String::as_str) {
        Some("spin") => spin(),
        _ if is_subject => return subject::run(),
        Some("idle" | "busy") => {}
        _ => {
            eprintln!(
                "calibration: skipped; ask for it with `--bench calibration -- idle` or `busy`"
            );
            return ExitCode::SUCCESS;
        }
    }
    let condition = arguments.remove(0);
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("calibration").join(&condition);
    if arguments.extract_if(.., |word| word == "--restart").count() > 0 && folder.exists() {
        fs::remove_dir_all(&folder).expect("the old results can be removed");
    }
    let slice = arguments.iter().position(|word| word == "--for").map(|at| {
        let seconds = arguments.drain(at..arguments.len().min(at + 2)).nth(1);
        seconds.and_then(|seconds| seconds.parse::<u64>().ok()).expect("--for takes whole seconds")
    });

    let calibration = Calibration { folder, arguments };
    let busy = (condition == "busy").then(Spinner::start);
    let start = Instant::now();
    for trial in (0..TRIALS).filter(|&trial| calibration.report(trial).is_none()) {
        if slice.is_none_or(|seconds| start.elapsed().as_secs() < seconds) {
            calibration.run(trial);
        }
    }
    drop(busy);
    calibration.print_table();
    ExitCode::SUCCESS
}

struct Calibration {
    folder: PathBuf,
    arguments: Vec<String>,
}

impl Calibration {
    fn harness(&self, fault: Fault, arguments: &[&str]) -> Vec<u8> {
        let output = Command::new(env::current_exe().expect("this program's path"))
            .args(["--bench", "--quiet", "--format", "json", "--baseline-dir"])
            .arg(&self.folder)
            .args(&self.arguments)
            .args(arguments)
            .env(subject::VARIABLE, format!("{fault:?}"))
            .stderr(Stdio::inherit())
            .output()
            .expect("this program starts");
        assert!(matches!(output.status.code(), Some(0 | 1)), "the harness failed");
        output.stdout
    }

    fn run(&self, trial: usize) {
        if !self.folder.join("main/programs").exists() {
            self.harness(Fault::None, &["--save-baseline", "main", "--launches", "1"]);
        }
        let (fault, name) = (fault_of(trial), trial.to_string());
        let mut arguments = vec!["--baseline", "main", "--alternate", "--save-baseline", &name];
        if fault == Fault::ExtraAllreduce {
            arguments.extend(["--launches", "1"]);
        }
        let report = self.harness(fault, &arguments);
        store::replace_file(&self.folder.join(format!("{trial}.json")), &report)
            .expect("a saved report");
        let summary = self.report(trial).map(|report| report["comparisons"][0]["summary"].clone());
        eprintln!("trial {} of {TRIALS}, {fault:?}: {}", trial + 1, summary.unwrap_or_default());
    }

    fn report(&self, trial: usize) -> Option<Value> {
        serde_json::from_slice(&fs::read(self.folder.join(format!("{trial}.json"))).ok()?).ok()
    }

    /// The same launches against a baseline from another time: those of an unchanged trial that
    /// is half the calibration away.
    fn report_without_alternating(&self, trial: usize) -> Option<Value> {
        let launches = |trial: usize| -> Option<Vec<Profile>> {
            let runs = RunFiles::all(&self.folder.join(trial.to_string())).ok()?;
            runs.iter().map(|run| store::read(run.path()).ok()).collect()
        };
        let far = (trial + TRIALS / 2..).find(|&other| fault_of(other) == Fault::None)? % TRIALS;
        let options =
            Options { design: Design::Separate, force: false, budgets: &Budgets::default() };
        Some(json!(compare::compare(&launches(far)?, &launches(trial)?, options).ok()?))
    }

    fn print_table(&self) {
        println!(
            "| Mode | Fault | Comparisons | Regression | with the right path | Inconclusive |"
        );
        println!("|---|---|---:|---:|---:|---:|");
        type Reports = fn(&Calibration, usize) -> Option<Value>;
        let modes: [(&str, Reports); 2] =
            [("alternated", Self::report), ("saved", Self::report_without_alternating)];
        for (mode, report) in modes {
            for fault in
                [Fault::None, Fault::SlowOnAllRanks, Fault::SlowOnOneRank, Fault::ExtraAllreduce]
            {
                let trials = (0..TRIALS).filter(|&trial| fault_of(trial) == fault);
                let reports: Vec<Value> = trials.filter_map(|trial| report(self, trial)).collect();
                let ending = |outcome: &str| {
                    reports.iter().filter(|report| report["outcome"] == outcome).count()
                };
                let blames = |report: &&Value| {
                    let first = &report["comparisons"][0]["regressions"][0];
                    fault.cause().is_some_and(|cause| first["cause"] == json!(cause))
                };
                let (all, right) = (reports.len(), reports.iter().filter(blames).count());
                let (regressions, inconclusive) = (ending("regression"), ending("inconclusive"));
                println!(
                    "| {mode} | {fault:?} | {all} | {regressions} | {right} | {inconclusive} |"
                );
            }
        }
    }
}

/// A process that keeps one core busy for as long as this one lives.
struct Spinner(Child);

impl Spinner {
    fn start() -> Self {
        let mut command = Command::new(env::current_exe().expect("this program's path"));
        Self(command.arg("spin").stdin(Stdio::piped()).spawn().expect("this program starts"))
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        let _ = self.0.wait();
    }
}

/// Until stdin closes, which it does however the parent ends.
fn spin() -> ! {
    std::thread::spawn(|| {
        loop {
            std::hint::black_box(());
        }
    });
    let _ = std::io::stdin().read_line(&mut String::new());
    std::process::exit(0)
}
