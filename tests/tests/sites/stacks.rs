//! Sampled stacks of a C program, whose known amounts of CPU time a busy machine doesn't change.
//!
//! Most checks are made with both methods. Where this machine has no perf events, both are the timer.

use std::{fs, path::PathBuf, process::Command};

use mpiscope_tests::{Job, Outcome, mpi_tool, number, succeed};
use serde_json::{Value, json};

use crate::{
    lines::mark,
    programs::{compile, preload_library, preload_list, preloaded, shared_library},
    support::{Saved, assert_has, command},
};

fn built(name: &str, options: &[&str]) -> PathBuf {
    let common = ["-O2", "-fomit-frame-pointer", "sites/stacks.c", "-pthread", "-lm", "-ldl"];
    compile(&mpi_tool("mpicc"), name, &[&common, options].concat())
}

fn job(case: &str, ranks: u64) -> Job {
    preloaded(built("stacks", &[]), ranks).arg(case).env("OMPI_MCA_mpi_yield_when_idle", "0")
}

fn filtered() -> PathBuf {
    compile("cc", "filtered", &["filtered.c"])
}

fn has_perf_events() -> bool {
    Command::new(filtered()).status().unwrap().success()
}

fn has_no_filter() -> bool {
    fs::read_to_string("/proc/self/status").unwrap().contains("Seccomp:\t0")
}

/// See `c/perf_events.c`.
pub fn with_perf(job: Job, how: &str) -> Job {
    let libraries = [preload_library(), shared_library("perf_events")];
    job.env("LD_PRELOAD", preload_list(&libraries)).env("PERF", how)
}

fn by_both_methods(job: impl Fn() -> Job) -> [Outcome; 2] {
    let jobs = [job(), with_perf(job(), "forbidden")];
    let outcomes = jobs.map(|job| job.env("MPISCOPE_SAMPLE", "on").run());
    let first = if has_perf_events() { "perf_events" } else { "timer" };
    assert_eq!(outcomes.each_ref().map(|it| &it.report()["sampling"]["method"]), [first, "timer"]);
    outcomes
}

#[track_caller]
fn function<'a>(report: &'a Value, name: &str) -> &'a Value {
    let rows = &report["sampled_functions"];
    rows.as_array()
        .unwrap()
        .iter()
        .find(|row| row["function"] == name)
        .unwrap_or_else(|| panic!("no {name}: {rows:#}"))
}

fn spots_ms(outcome: &Outcome, is_wanted: impl Fn(&Value) -> bool) -> u64 {
    let spots = outcome.rows("hot_spots").iter().filter(|spot| is_wanted(spot));
    spots.map(|spot| number(spot, "cpu_ns")).sum::<u64>() / 1_000_000
}

#[track_caller]
fn assert_about(row: &Value, field: &str, ms: u64) {
    assert!(
        (number(row, field) / 1_000_000).abs_diff(ms) <= ms / 3,
        "{field} is not {ms} ms: {row:#}"
    );
}

#[test]
fn functions_have_their_callers_libraries_and_ranks() {
    for outcome in by_both_methods(|| job("callers", 2)) {
        let report = outcome.report();
        let [shared, assemble, opacity] =
            ["shared", "assemble", "opacity"].map(|it| function(report, it));
        assert_about(shared, "self_ns", 1600);
        assert_about(function(report, "solve"), "inclusive_ns", 1200);
        for (field, ms) in [("rank_min_ns", 300), ("rank_mean_ns", 600), ("rank_max_ns", 900)] {
            assert_about(assemble, field, ms);
        }
        assert_eq!(
            (&assemble["slowest_rank"], &report["sampling"]["cut_ns"]),
            (&json!(1), &json!(0))
        );
        assert_about(opacity, "inclusive_ns", 800);
        assert_eq!((mark(opacity), &opacity["library"]), ("pow".into(), &json!("pow")));
        assert_eq!(
            (&opacity["is_library"], &function(report, "pow")["is_library"]),
            (&json!(false), &json!(true))
        );
        let callers =
            |spot: &Value| Vec::from_iter(spot["callers"].as_array().unwrap().iter().map(mark));
        let from_solve =
            spots_ms(&outcome, |it| it["function"] == "shared" && callers(it) == ["solve", "main"]);
        assert!(from_solve.abs_diff(400) < 130, "{from_solve} ms");

        let ask = |words| succeed(&mut command(outcome.folder(), words));
        assert_has(&ask("report mpiscope-out"), "\nopacity ");
        assert_has(&ask("report mpiscope-out --callers pow"), " < opacity (stacks.c:");
        assert_has(
            &ask("export mpiscope-out --format folded"),
            ";main;solve;opacity;opacity (stacks.c:",
        );
        let rows = outcome.ask("query --group-by sampled_function --select sum_time,sum_self_time");
        let row = rows["rows"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["sampled_function"] == "opacity")
            .unwrap();
        assert_eq!(
            [&row["sum_time_ns"], &row["sum_self_time_ns"]],
            [&opacity["inclusive_ns"], &opacity["self_ns"]]
        );
    }
}

#[test]
fn by_default_there_are_stacks_or_the_report_says_how_to_get_them() {
    let says_how = |outcome: Outcome, why: &str| {
        assert!(outcome.report()["sampling"].is_null() && outcome.rows("hot_spots").is_empty());
        let text = succeed(&mut command(outcome.folder(), "report mpiscope-out"));
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        ["next: there are no call stacks, as ", why, "MPISCOPE_SAMPLE=on"]
            .iter()
            .for_each(|it| assert_has(&text, it));
    };
    let under_filter = preloaded(filtered(), 1).arg(built("stacks", &[])).arg("deep");
    says_how(under_filter.run(), "a seccomp filter");
    let plain = job("deep", 1).run();
    if has_perf_events() {
        assert_eq!(plain.report()["sampling"]["method"], "perf_events");
        says_how(with_perf(job("deep", 1), "forbidden").run(), "perf_event_paranoid");
    } else {
        says_how(plain, "perf events");
    }
}

#[test]
fn each_sample_is_in_its_very_region() {
    for case in ["regions", "worker"] {
        for outcome in by_both_methods(|| job(case, 1)) {
            for name in ["brief", "longer"] {
                let of = |is_in_own: bool| {
                    let spots =
                        outcome.rows("hot_spots").iter().filter(|it| it["function"] == name);
                    spots
                        .filter(|it| (it["path"] == json!([name])) == is_in_own)
                        .map(|it| number(it, "samples"))
                        .sum::<u64>()
                };
                // A new thread's ring is unknown to the main thread for a moment.
                let most_astray = if case == "worker" { 2 } else { 0 };
                assert!(
                    of(true) >= 10 && of(false) <= most_astray,
                    "{case}, {name}: {:#}",
                    outcome.report()["hot_spots"]
                );
            }
        }
    }
}

#[test]
fn the_kernels_time_is_not_smeared_over_the_arithmetic() {
    for outcome in by_both_methods(|| job("kernel", 1)) {
        let in_region = |name: &str| spots_ms(&outcome, |spot| spot["path"] == json!([name]));
        let spots = &outcome.report()["hot_spots"];
        assert!(
            in_region("mixed").abs_diff(1000) < 300 && in_region("input").abs_diff(430) < 140,
            "{spots:#}"
        );
        assert_about(function(outcome.report(), "shared"), "inclusive_ns", 200);
        let arithmetic = function(outcome.report(), "brief");
        assert_eq!(arithmetic["inclusive_ns"], arithmetic["self_ns"]);
        assert!(number(arithmetic, "self_ns") < 850_000_000, "{spots:#}");
    }
}

#[test]
fn the_kernels_time_is_in_its_own_region_and_not_that_of_a_pause() {
    for outcome in by_both_methods(|| job("turns", 1)) {
        let in_region = |name: &str| spots_ms(&outcome, |spot| spot["path"] == json!([name]));
        let found = [in_region("input"), in_region("arithmetic"), spots_ms(&outcome, |_| true)];
        let is_near =
            found.iter().zip([460, 1080, 1540]).all(|(found, ms)| found.abs_diff(ms) < 200);
        assert!(is_near, "{found:?}: {:#}", outcome.report()["hot_spots"]);
    }
}

#[test]
fn a_filter_that_comes_late_kills_nobody() {
    assert_eq!(job("late-filter", 1).run().report()["complete"], true);
}

#[test]
fn a_stack_beyond_the_copy_keeps_its_inner_frames_and_says_so() {
    for outcome in by_both_methods(|| job("deep", 1)) {
        let report = outcome.report();
        // The callers of a large frame are read later, where no filter stands in the way.
        let beyond_ms = if has_no_filter() { 200 } else { 0 };
        for (name, ms) in [("descend", 400), ("with_large_frame", 200), ("main", 200 + beyond_ms)] {
            assert_about(function(report, name), "inclusive_ns", ms);
        }
        assert_about(&report["sampling"], "cut_ns", 400 - beyond_ms);
        assert_has(&succeed(&mut command(outcome.folder(), "report mpiscope-out")), "unseen");
    }
}

#[test]
fn a_deep_recursion_is_not_given_the_callers_of_a_shallower_one() {
    for outcome in by_both_methods(|| job("deeper", 1)) {
        assert!(
            number(&outcome.report()["sampling"], "cut_ns") > 130_000_000,
            "{:#}",
            outcome.report()["hot_spots"]
        );
    }
}

#[test]
fn a_realigned_frame_and_a_linkers_stub_have_their_callers() {
    for outcome in by_both_methods(|| job("unusual", 1)) {
        let report = outcome.report();
        assert_eq!(report["sampling"]["cut_ns"], 0, "{:#}", report["hot_spots"]);
        for (name, ms) in [("realigned", 300), ("through_stub", 600), ("main", 900)] {
            assert_about(function(report, name), "inclusive_ns", ms);
        }
    }
}

#[test]
fn a_sample_in_an_untimed_poll_is_the_polls_and_our_own_frames_are_no_hot_spots() {
    for outcome in by_both_methods(|| job("polls", 1)) {
        let report = outcome.report();
        let is_poll = |spot: &Value| {
            spot["path"] == json!(["MPI_Iprobe"])
                && spot["callers"][0]["function"] == "wait_for_news"
        };
        let profiler_ms = number(&report["sampling"], "profiler_ns") / 1_000_000;
        assert!(spots_ms(&outcome, is_poll) > 0 && profiler_ms > 0, "{report:#}");
        let rest_ms = spots_ms(&outcome, |spot| spot["in_mpi"] == false);
        assert!(rest_ms < 100, "{:#}", report["hot_spots"]);
        assert_eq!(outcome.function("MPI_Iprobe")["is_estimated"], true);
    }
}

#[test]
fn a_library_that_is_loaded_late_is_unwound() {
    let library = built("libstacks.so", &["-shared", "-fPIC", "-DLIBRARY"]);
    for outcome in by_both_methods(|| job("loaded", 1).arg(&library)) {
        assert_about(function(outcome.report(), "in_library"), "self_ns", 300);
        assert_about(function(outcome.report(), "main"), "inclusive_ns", 300);
    }
}

#[test]
fn a_job_that_dies_has_its_stacks() {
    let outcome = job("killed", 1).env("MPISCOPE_SAMPLE", "on").start().wait();
    assert_about(function(&Saved::of(outcome.folder()).0, "shared"), "self_ns", 400);
}

#[test]
fn a_child_that_lacks_the_rings_does_not_read_them() {
    assert_eq!(job("forked", 1).run().stdout, "child 0\n");
}

#[test]
fn counters_are_read_on_request_or_the_report_says_why_not() {
    let counted = |how| {
        with_perf(job("callers", 1), how)
            .env("MPISCOPE_SAMPLE", "on")
            .env("MPISCOPE_COUNTERS", "on")
            .run()
    };
    let refused = counted("no-counters");
    assert_eq!(refused.warnings_with("instructions and cycles were not counted").len(), 1);
    assert!(
        refused.rows("per_rank")[0]["cycles"].is_null()
            && function(refused.report(), "shared")["instructions"].is_null()
    );
    let unsampled = job("callers", 1).env("MPISCOPE_SAMPLE", "off").env("MPISCOPE_COUNTERS", "on");
    assert_eq!(unsampled.run().warnings_with("they are read with the samples").len(), 1);
    if has_perf_events() {
        let outcome = counted("clock-counters");
        for field in ["instructions", "cycles"] {
            assert_about(function(outcome.report(), "shared"), field, 500);
            assert_about(&outcome.rows("per_rank")[0], field, 900);
        }
    }
}

#[test]
fn names_are_found_by_a_debug_link_and_through_the_loader() {
    for (name, options) in [("stacks", &[][..]), ("stacks-without-id", &["-Wl,--build-id=none"])] {
        let interpreter = succeed(Command::new("readelf").arg("-l").arg(built(name, options)));
        let loader = interpreter.split_once("interpreter: ").unwrap().1.split(']').next().unwrap();
        let job = preloaded(loader, 1).args(["./solver", "deep"]).env("MPISCOPE_SAMPLE", "on");
        fs::create_dir(job.folder().join(".debug")).unwrap();
        let objcopy = |words: [&str; 2], output: &str| {
            succeed(
                Command::new("objcopy")
                    .current_dir(job.folder())
                    .args(words)
                    .arg(built(name, options))
                    .arg(output),
            )
        };
        objcopy(["--only-keep-debug", "-p"], ".debug/lines");
        objcopy(["--strip-all", "--add-gnu-debuglink=.debug/lines"], "solver");
        assert_eq!(mark(function(job.run().report(), "opacity")), "pow");
    }
}

#[test]
fn diff_names_the_function_that_changed() {
    let [base, new] =
        ["deep", "callers"].map(|case| job(case, 1).env("MPISCOPE_SAMPLE", "1ms").run());
    let mut diff = command(base.folder(), "diff mpiscope-out --force --format json");
    let report: Value = serde_json::from_slice(
        &diff.arg(new.folder().join("mpiscope-out")).output().unwrap().stdout,
    )
    .unwrap();
    let first = &report["comparisons"][0]["functions"][0];
    assert!(
        first["function"] == "opacity" && first["new_ns"].as_f64() > first["base_ns"].as_f64(),
        "{report:#}"
    );
    assert_has(&report["comparisons"][0]["notes"].to_string(), "Functions that changed");
}
