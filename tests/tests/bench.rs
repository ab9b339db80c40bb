//! The benchmark harness, on real ranks.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, thread::sleep, time::Duration};

use mpi::traits::*;
use mpiscope::{
    Profile,
    bench::{Benchmark, Budgets},
    summary::Summary,
};
use mpiscope_tests::{Job, Outcome, mpi_tool};
use serde_json::{Value, json};
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_bench");

fn command(job: Job, baselines: &Path, fault: &str, arguments: &str) -> Outcome {
    let job = job.env("FAULT", fault).args(["--launches", "1", "--measurement-time", "20ms"]);
    job.arg("--baseline-dir").arg(baselines).args(arguments.split_whitespace()).start().wait()
}

/// As cargo runs a target, and with this exit code.
#[track_caller]
fn cargo(baselines: &TempDir, fault: &str, arguments: &str, code: i32) -> Outcome {
    let outcome = command(Job::without_launcher(PROGRAM), baselines.path(), fault, arguments);
    assert_eq!(outcome.status.code(), Some(code), "{outcome}");
    outcome
}

fn saved(baselines: &TempDir, file: &str) -> Summary {
    Profile::open(baselines.path().join(format!("{file}.mpiscope"))).unwrap().summary()
}

fn key(summary: &Summary, name: &str) -> f64 {
    summary.run.keys[&format!("mpiscope.bench.{name}")].parse().unwrap()
}

fn first_regression(outcome: &Outcome) -> Value {
    serde_json::from_str::<Value>(&outcome.stdout).unwrap()["comparisons"][0]["regressions"][0]
        .take()
}

#[test]
fn it_lists_filters_and_makes_one_quick_pass_as_a_test() {
    let baselines = &TempDir::new().unwrap();
    let listed =
        |arguments| cargo(baselines, "", &format!("--list --format terse {arguments}"), 0).stdout;
    assert_eq!(listed(""), "step: benchmark\nset-up/only: benchmark\n");
    assert_eq!(
        [listed("ep"), listed("--skip only"), listed("--exact step")],
        ["step: benchmark\n"; 3]
    );
    assert_eq!([listed("--exact ste"), listed("--ignored")], [""; 2]);
    assert_eq!(
        cargo(baselines, "", "--nocapture", 0).stdout,
        "test step (2 ranks) ... ok\ntest set-up/only (1 rank) ... ok\ntest set-up/only (3 ranks) ... ok\n"
    );
    assert_eq!(fs::read_dir(baselines).unwrap().count(), 0);
}

#[test]
fn a_result_is_the_slowest_ranks_time_and_a_profile_of_the_routine_alone() {
    let baselines = &TempDir::new().unwrap();
    cargo(baselines, "", "--bench --ranks 3", 0);
    let step = saved(baselines, "base/bench.step.3.001");
    let calls = 3 * (key(&step, "samples") * key(&step, "batch")) as u128;
    let mut paths: Vec<_> =
        step.paths.iter().map(|row| (row.path.join("/"), row.figures.calls)).collect();
    paths.sort();
    assert_eq!(paths, [("MPI_Allreduce".into(), 2 * calls), ("work".into(), calls)]);
    assert!(key(&step, "median_ns") >= 4e6, "rank 2 sleeps that long, and rank 0 not at all");
    assert!(key(&step, "reference_kernel_ns") > 0.0 && key(&step, "reference_barrier_ns") > 0.0);

    let prepared = saved(baselines, "base/bench.set-up%2Fonly.3.001");
    assert_eq!(key(&prepared, "samples") * key(&prepared, "batch"), 5.0);
    assert!(key(&prepared, "median_ns") < 30e6, "the set-up alone takes that long");
}

#[test]
fn a_baseline_gates_on_counts_and_budgets() {
    let baselines = &TempDir::new().unwrap();
    assert!(
        cargo(baselines, "", "--bench --baseline main", 2).stderr.contains("no baseline \"main\"")
    );
    cargo(baselines, "", "--bench step --save-baseline main", 0);
    assert!(
        cargo(baselines, "", "--bench step --baseline main", 0).stdout.contains("Inconclusive")
    );
    let chatty = cargo(baselines, "chatty", "--bench step --baseline main --format json", 1);
    assert_eq!(
        first_regression(&chatty)["text"],
        "MPI_Allreduce: calls went from 4 to 6 an iteration, over all ranks"
    );
    let unlike = cargo(baselines, "", "--bench step --baseline main --ranks 1", 2);
    assert!(unlike.stderr.contains("the rank counts differ"), "{unlike}");

    let tracked = cargo(
        baselines,
        "chatty",
        "--bench step --baseline main --format github-action-benchmark",
        1,
    );
    let entries: Value = serde_json::from_str(&tracked.stdout).unwrap();
    assert!(
        entries[0]["name"] == "bench/step (2 ranks)"
            && entries[0]["value"].as_f64().unwrap() >= 2e6
    );
    assert!(tracked.stderr.contains("REGRESSION"), "{tracked}");

    let file = baselines.path().join("budgets.toml");
    fs::write(&file, "[[budget]]\npath = 'MPI_Allreduce'\nmax_calls = 2").unwrap();
    let over = cargo(baselines, "chatty", &format!("--bench step --budgets {}", file.display()), 1);
    assert!(over.stdout.contains("MPI_Allreduce has 3 an iteration, and max_calls is 2"), "{over}");
}

#[test]
fn a_gate_that_compared_nothing_fails_and_an_empty_filter_says_so() {
    let baselines = &TempDir::new().unwrap();
    cargo(baselines, "", "--bench only --ranks 1 --save-baseline main", 0);
    let other = cargo(baselines, "", "--bench step --baseline main", 2);
    assert!(other.stdout.contains("Failed: nothing was compared"), "{other}");
    let none = cargo(baselines, "", "--bench absent --baseline main", 0);
    assert!(none.stderr.contains("the filter \"absent\" matches nothing"), "{none}");
}

#[test]
fn an_accepted_regression_is_shown_and_passes() {
    let baselines = &TempDir::new().unwrap();
    cargo(baselines, "", "--bench step --save-baseline main", 0);
    let gate = "--bench step --baseline main --no-alternate";
    let job = Job::without_launcher(PROGRAM).env("MPISCOPE_ACCEPT", "halo\r\n `st*` \r\n");
    let accepted = command(job, baselines.path(), "chatty", gate);
    let told = ["Accepted: MPI_Allreduce: calls went from 4 to 6", "not among these: halo"];
    assert!(
        accepted.status.success() && told.iter().all(|it| accepted.stdout.contains(it)),
        "{accepted}"
    );
    cargo(baselines, "chatty", &format!("{gate} --accept ste"), 1);
}

#[test]
fn an_inconclusive_time_gets_more_launches() {
    let baselines = &TempDir::new().unwrap();
    cargo(baselines, "", "--bench step --ranks 1 --save-baseline main", 0);
    // One launch a side decides nothing, and this threshold lets the first test of times decide.
    let file = baselines.path().join("budgets.toml");
    fs::write(&file, "[[threshold]]\nmedian = '1e200%'\ntime = '1e200%'\np99 = 'off'").unwrap();
    let gate = "--bench step --ranks 1 --baseline main --max-time 100s --format json --budgets";
    let outcome = cargo(baselines, "", &format!("{gate} {}", file.display()), 0);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(
        (&report["outcome"], &report["comparisons"][0]["new_launches"]),
        (&json!("fine"), &json!(4))
    );
}

#[test]
fn alternating_launches_the_kept_program_in_place_of_its_saved_results() {
    let baselines = &TempDir::new().unwrap();
    // These saved results hold the fault, so only launches of the kept program can show it.
    cargo(baselines, "chatty", "--bench step --save-baseline main", 0);
    let outcome = cargo(baselines, "chatty", "--bench step --baseline main --launches 2", 1);
    assert!(outcome.stdout.contains("2 against 2 launches, alternated"), "{outcome}");
    let saved = cargo(baselines, "chatty", "--bench step --baseline main --no-alternate", 0);
    assert!(saved.stdout.contains("Compared with saved times: --no-alternate"), "{saved}");
}

#[test]
fn without_a_program_that_can_run_the_saved_results_gate_and_it_says_why() {
    let baselines = &TempDir::new().unwrap();
    cargo(baselines, "", "--bench step --save-baseline main", 0);
    let check = |reason: &str| {
        let outcome = cargo(baselines, "chatty", "--bench step --baseline main", 1);
        assert!(
            outcome.stdout.contains(reason) && !outcome.stdout.contains(", alternated"),
            "{outcome}"
        );
    };
    let program = baselines.path().join("main/programs/bench");
    fs::set_permissions(&program, PermissionsExt::from_mode(0o644)).unwrap();
    check("the baseline's program can't run");
    cargo(baselines, "", "--bench step --baseline main --alternate", 2);
    fs::write(&program, "another build").unwrap();
    check("a later run has replaced the baseline's program");
    fs::remove_file(&program).unwrap();
    check("the baseline keeps no program");
}

#[test]
fn a_baseline_of_each_released_format_still_gates() {
    for released in ["version-1/baseline", "version-2/recorded/baseline"] {
        let baselines = &TempDir::new().unwrap();
        let old = baselines.path().join("old");
        fs::create_dir(&old).unwrap();
        for file in fs::read_dir(Path::new("../core/tests/formats").join(released)).unwrap() {
            let file = file.unwrap();
            fs::copy(file.path(), old.join(file.file_name())).unwrap();
        }
        let outcome = cargo(baselines, "chatty", "--bench step --baseline old --force", 1);
        assert!(outcome.stdout.contains("MPI_Allreduce: calls went from 4 to 6"), "{outcome}");
    }
}

#[test]
fn the_variables_of_a_shell_on_a_cluster_make_no_rank() {
    let baselines = &TempDir::new().unwrap();
    let in_shell = |variables: &[(&str, &str)]| {
        let job = variables
            .iter()
            .fold(Job::without_launcher(PROGRAM), |job, (name, value)| job.env(name, value));
        command(job, baselines.path(), "", "--bench step --ranks 3")
    };
    let one_task = [("PMI_RANK", "0"), ("PMI_SIZE", "1"), ("SLURM_STEP_NUM_TASKS", "1")];
    for variables in [&one_task[..], &[("PMI_RANK", "0")], &[("SLURM_STEP_NUM_TASKS", "4")]] {
        let outcome = in_shell(variables);
        assert!(outcome.status.success() && outcome.stdout.contains("step (3 ranks)"), "{outcome}");
    }
    let outcome = in_shell(&[("SLURM_STEP_NUM_TASKS", "4"), ("SLURM_PROCID", "1")]);
    assert!(
        outcome.status.code() == Some(2) && outcome.stderr.contains("finds no other"),
        "{outcome}"
    );
    assert!(!baselines.path().join("base/bench.step.1.001.mpiscope").exists());
}

#[test]
fn a_slow_region_is_named() {
    // A machine that stalls for long enough leaves a comparison inconclusive, but never fine.
    let attempt = |_| {
        let baselines = &TempDir::new().unwrap();
        cargo(baselines, "", "--bench step --save-baseline main", 0);
        let arguments = "--bench step --baseline main --launches 6 --format json";
        let outcome = command(Job::without_launcher(PROGRAM), baselines.path(), "slow", arguments);
        if outcome.status.code() == Some(1) {
            return Some(first_regression(&outcome));
        }
        let verdict: Value = serde_json::from_str(&outcome.stdout).unwrap();
        assert!(outcome.status.success() && verdict["outcome"] == "inconclusive", "{outcome}");
        None
    };
    assert_eq!((0..5).find_map(attempt).expect("a verdict")["cause"], json!(["work"]));
}

#[test]
fn under_a_launcher_it_runs_in_place_and_can_add_to_a_baseline() {
    let baselines = &TempDir::new().unwrap();
    let in_place = |arguments| command(Job::new(PROGRAM, 2), baselines.path(), "", arguments);
    for launches in ["(1 launch of", "in 2 launches of"] {
        let outcome = in_place("--bench --save-baseline main --append");
        assert!(
            outcome.status.success() && outcome.stdout.matches(launches).count() == 2,
            "{outcome}"
        );
    }
    let [first, second] =
        ["001", "002"].map(|at| saved(baselines, &format!("main/bench.step.2.{at}")));
    assert_eq!(key(&first, "warm_up"), key(&second, "warm_up"));
    assert!(saved(baselines, "main/bench.set-up%2Fonly.2.002").paths.is_empty());
    assert!(!in_place("--bench --baseline absent").status.success());
    assert!(in_place("--bench --ranks 3").stderr.contains("part of a job of 2 ranks already"));
}

#[test]
fn a_benchmark_that_hangs_or_panics_is_stopped_and_leaves_no_process() {
    let baselines = &TempDir::new().unwrap();
    for (fault, limit, message) in [
        ("hangs", 3, "made no progress for 3s"),
        ("panics", 60, "step (2 ranks) panicked on rank 1"),
    ] {
        let outcome = cargo(baselines, fault, &format!("--bench step --timeout {limit}"), 2);
        assert!(outcome.stderr.contains(message), "{outcome}");
        for entry in fs::read_dir(outcome.folder()).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let Some(id) = name.strip_suffix(".pid") else { continue };
            let lives = || fs::read_link(format!("/proc/{id}/exe")).is_ok();
            assert!(
                (0..100).any(|_| !lives() || {
                    sleep(Duration::from_millis(50));
                    false
                }),
                "{id} lives on"
            );
        }
    }
}

#[test]
fn the_launcher_is_a_setting() {
    let baselines = &TempDir::new().unwrap();
    let with = |launcher: &str, arguments| {
        command(
            Job::without_launcher(PROGRAM).env("MPISCOPE_LAUNCHER", launcher),
            baselines.path(),
            "",
            arguments,
        )
    };
    assert!(
        with(&format!("env 'A=b c' {} -np {{ranks}}", mpi_tool("mpirun")), "step").status.success()
    );
    assert!(with("absent-launcher", "step").stderr.contains("can't start `absent-launcher`"));
    assert!(with("env N={ranks}", "step").stderr.contains("found itself in a job of 1"));
    assert!(
        with("sh -c 'exec sleep 600'", "step --timeout 1ms").stderr.contains("made no progress")
    );
}

#[test]
fn in_lockstep_all_ranks_follow_rank_0() {
    Job::new(PROGRAM, 3).arg("lockstep").run();
}

fn two_barriers() -> Benchmark<'static> {
    let benchmark = Benchmark::new("barriers", |bencher| {
        let world = bencher.world();
        bencher.iter(|| [world.barrier(), world.barrier()]);
    });
    benchmark.iterations(10)
}

#[test]
fn a_test_can_assert_a_budget() {
    let rules = "[[budget]]\npath = 'MPI_Barrier'\nmax_calls = 2\n[[budget]]\nbenchmark = 'other'\nmax_time = '1ns'";
    Budgets::from_toml(rules).assert_benchmark(two_barriers().ranks([1, 2]));
}

#[test]
#[should_panic = "barriers (2 ranks): MPI_Barrier has 2 an iteration, and max_calls is 1"]
fn an_exceeded_budget_fails_its_test() {
    Budgets::from_toml("[[budget]]\npath = 'MPI_Barrier'\nmax_calls = 1")
        .assert_benchmark(two_barriers());
}

#[test]
#[should_panic = "MPI_Allreduce has 2 an iteration, and max_calls is 1.5"]
fn a_test_can_hold_a_profile_against_a_budget() {
    let baselines = &TempDir::new().unwrap();
    cargo(baselines, "", "--bench step --ranks 1", 0);
    let profile = Profile::open(baselines.path().join("base")).unwrap();
    let file = baselines.path().join("budgets.toml");
    std::fs::write(&file, "[[budget]]\npath = 'MPI_Allreduce'\nmax_calls = 1.5").unwrap();
    Budgets::from_file(file).assert_profile(&profile);
}
