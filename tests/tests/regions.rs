//! Annotations, layers, the reduce and the report, on real ranks.

use mpiscope_tests::{Job, Outcome, RANK_COUNTS, number};
use serde_json::{Value, json};

const MS: u64 = 1_000_000;

fn job(ranks: u64, scenario: &str, install: &str) -> Job {
    Job::new(env!("CARGO_BIN_EXE_regions"), ranks).args([scenario, install])
}

fn calls(outcome: &Outcome, path: &str) -> u64 {
    number(outcome.path(path), "calls")
}

#[track_caller]
fn assert_self_times_add_up(outcome: &Outcome) {
    let report = outcome.report();
    let in_paths: u64 =
        outcome.rows("paths").iter().map(|row| number(row, "main_thread_self_ns")).sum();
    let all = in_paths + number(report, "outside_regions_ns") + number(report, "finalize_wait_ns");
    assert_eq!(all, number(report, "ranks") * number(report, "wall_ns"));
}

#[test]
fn counts_and_bytes_are_exact_at_any_rank_count() {
    for (ranks, install) in RANK_COUNTS.into_iter().zip(["init", "layer", "twice", "init"]) {
        let outcome = job(ranks, "arithmetic", install).run();
        assert_eq!(
            (number(outcome.report(), "ranks"), &outcome.report()["complete"]),
            (ranks, &json!(true))
        );
        assert_eq!(calls(&outcome, "main"), ranks);
        for k in 0..ranks - 1 {
            let (row, visitors) = (outcome.path(&format!("main/region {k}")), ranks - 1 - k);
            assert_eq!(
                [number(row, "calls"), number(row, "ranks")],
                [(k + 1) * visitors, visitors]
            );
            assert!(number(row, "slowest_rank") > k);
            assert_eq!((&row["bytes_in"], &row["idle_ns"]), (&Value::Null, &Value::Null));
        }
        assert_eq!(outcome.traffic("main/talk/MPI_Allreduce"), [7 * ranks, 56 * ranks, 56 * ranks]);
        assert_eq!(outcome.traffic("main/talk/MPI_Bcast"), [ranks, 100 * (ranks - 1), 100]);
        assert_eq!(number(outcome.function("MPI_Allreduce"), "id"), 65);
        if ranks > 1 {
            let bytes = 2 * ranks * (ranks - 1);
            assert_eq!(outcome.traffic("main/talk/MPI_Send"), [ranks - 1, 0, bytes]);
            assert_eq!(outcome.traffic("main/talk/MPI_Recv"), [ranks - 1, bytes, 0]);
        }
        assert!(
            !outcome.paths().iter().any(|path| path.contains("MPI_Comm_")),
            "{:?}",
            outcome.paths()
        );
        assert_self_times_add_up(&outcome);
    }
}

#[test]
fn ended_and_parked_threads_lose_nothing() {
    let outcome = job(2, "threads", "init").run();
    let counts = ["ended", "in destructor", "in destructor/inner", "parked", "parked/before"]
        .map(|path| calls(&outcome, path));
    assert_eq!(counts, [2 * 20 * 50, 2 * 40, 2 * 40, 2 * 2, 2 * 2 * 30]);
    let parked = outcome.path("parked");
    assert!(
        number(parked, "worker_threads_ns") >= 4 * 20 * MS && number(parked, "main_thread_ns") == 0
    );
    assert!(outcome.rows("per_rank").iter().all(|rank| number(rank, "threads") <= 4));
    assert_self_times_add_up(&outcome);
}

#[test]
fn recursion_counts_once_in_flat_totals() {
    let outcome = job(2, "recursion", "init").run();
    let flat = outcome.rows("regions").iter().find(|row| row["name"] == "recurse").unwrap();
    assert_eq!(number(flat, "calls"), 10);
    assert_eq!(flat["total_ns"], outcome.path("main/recurse")["total_ns"]);
    assert_eq!(flat["rank_max_ns"], outcome.path("main/recurse")["rank_max_ns"]);
}

#[test]
fn async_and_foreign_spans_are_one_call_each() {
    for install in ["init", "layer", "twice"] {
        let outcome = job(1, "spans", install).run();
        let expected = [
            ("main", 1),
            ("main/outer", 1),
            ("main/outer/foreign", 3),
            ("main/outer/foreign/inside", 3),
            ("main/outer/foreign_task", 1),
            ("main/outer/foreign_task/step", 2),
            ("main/outer/never_closed", 1),
            ("main/outer/on worker", 1),
            ("main/outer/own_task", 1),
            ("main/outer/own_task/step", 2),
        ];
        let found: Vec<_> =
            outcome.paths().into_iter().map(|path| (calls(&outcome, &path), path)).collect();
        assert_eq!(found, expected.map(|(path, calls)| (calls, path.to_owned())), "{install}");
        for (path, least_ms) in [("own_task", 10), ("foreign_task", 10), ("never_closed", 2)] {
            let row = outcome.path(&format!("main/outer/{path}"));
            assert!(
                row["max_ns"] == row["total_ns"] && number(row, "total_ns") >= least_ms * MS,
                "{row}"
            );
        }
        assert_eq!(number(outcome.path("main/outer/own_task"), "bytes_in"), 40);
        assert_self_times_add_up(&outcome);
    }
}

#[test]
fn an_operation_is_counted_once() {
    let outcome = job(3, "operations", "init").run();
    assert_eq!(outcome.paths(), ["main", "main/MPI_Allreduce", "main/MPI_Bcast"]);
    assert_eq!(outcome.traffic("main/MPI_Allreduce"), [12, 96, 96]);
    assert_eq!(outcome.traffic("main/MPI_Bcast"), [12, 8, 4]);
    assert_eq!(
        outcome.rows("messages").iter().map(|link| number(link, "bytes")).collect::<Vec<_>>(),
        [4, 4]
    );
}

#[test]
fn other_layers_see_mpi_calls_inside_instrument_mpi() {
    let outcome = job(2, "traced", "log-filter").env("RUST_LOG", "info").env("NO_COLOR", "1").run();
    for span in [
        "traced:MPI_Send{mpi_id=0 peer=1 tag=9 bytes_in=0 bytes_out=12}",
        "traced:MPI_Recv{mpi_id=1 peer=0 tag=9 bytes_in=12 bytes_out=0}",
    ] {
        assert!(outcome.stdout.contains(span), "{outcome}");
    }
    assert_eq!(
        outcome.paths(),
        ["main", "main/traced", "main/traced/MPI_Recv", "main/traced/MPI_Send"]
    );
}

#[test]
fn the_layer_changes_nothing_that_a_log_shows() {
    for (filter, lines) in [("info", 10), ("warn", 0)] {
        let [alone, beside] = ["log-only", "log-filter"]
            .map(|install| job(1, "recursion", install).env("RUST_LOG", filter).run());
        assert_eq!((&alone.stdout, alone.stdout.lines().count()), (&beside.stdout, lines));
        assert_eq!((calls(&beside, "main/recurse"), beside.rows("warnings").len()), (1, 0));
    }
}

#[test]
fn what_removes_the_regions_is_named_and_mpi_calls_remain() {
    for (install, cause, remedy) in [
        ("global-filter", "filter", "with_filter"),
        ("own-filter", "filter", "with_filter"),
        ("taken", "subscriber in place", "mpiscope::layer()"),
    ] {
        let outcome = job(2, "recursion", install).env("RUST_LOG", "warn").run();
        assert!(
            matches!(outcome.warnings_with(cause)[..], [warning] if warning.contains(remedy)),
            "{outcome}"
        );
        assert_eq!(calls(&outcome, "main/MPI_Barrier"), 2);
    }
    assert_eq!(
        job(1, "recursion", "global-filter").env("RUST_LOG", "info").run().rows("warnings").len(),
        0
    );
}

#[test]
fn there_is_one_report_if_any_rank_asks_and_none_otherwise() {
    for (install, reports) in [
        ("init", 1),
        ("late", 1),
        ("leaked", 1),
        ("last-rank", 1),
        ("supervised", 1),
        ("nobody", 0),
    ] {
        let outcome = job(3, "arithmetic", install).env("MPISCOPE_REPORT", "stderr").run();
        assert_eq!(outcome.stderr.matches("mpiscope: ").count(), reports, "{install}: {outcome}");
        assert_eq!(
            outcome.folder().join("mpiscope-out").read_dir().map_or(0, Iterator::count),
            reports
        );
    }
}

#[test]
fn startup_is_left_out_and_the_wait_in_finalize_counts() {
    let outcome = job(2, "startup", "init").run();
    let (report, input, work) =
        (outcome.report(), outcome.path("main/read input"), outcome.path("main/work"));
    assert!(number(input, "startup_ns") >= 200 * MS && number(input, "self_ns") == 0);
    assert_eq!(outcome.path("main")["rank_max_ns"], report["wall_ns"]);
    assert!(number(work, "rank_min_ns") >= 100 * MS && number(work, "rank_max_ns") >= 400 * MS);
    // 0.625, but for how far the sleeps overran.
    let times: Vec<f64> =
        outcome.rows("per_rank").iter().map(|rank| number(rank, "compute_ns") as f64).collect();
    let balance = times[0].midpoint(times[1]) / times[0].max(times[1]);
    assert!((report["efficiency"]["load_balance"].as_f64().unwrap() - balance).abs() < 1e-9);
    assert_eq!(report["efficiency"]["communication"], 1.0);
    assert_self_times_add_up(&outcome);
}

#[test]
fn awkward_programs_end_and_keep_their_figures() {
    let outcome = job(2, "awkward", "init").env("MPISCOPE_REPORT", "stderr").run();
    assert!(outcome.stderr.contains("(paused)"), "{outcome}");
    let summary = mpiscope::Profile::open(outcome.folder().join("mpiscope-out")).unwrap().summary();
    let figures = |path: &[&str]| &summary.path(path).unwrap().figures;
    assert_eq!(figures(&["main", "open"]).calls, 2);
    assert_eq!(figures(&["main", "open", "MPI_Iallgather"]).bytes_in, Some(8));
    assert!(summary.paused_ns > 0);
}

#[test]
fn past_each_limit_time_folds_into_overflow() {
    let outcome = job(1, "limits", "init").env("MPISCOPE_DIR", "none").run();
    for limit in ["65536 call paths", "256 deep", "1024 bytes"] {
        assert_eq!(outcome.warnings_with(limit).len(), 1, "{limit}");
    }
    assert!((65_536..65_540).contains(&outcome.rows("paths").len()));
    let regions = outcome.rows("regions").iter().map(|row| number(row, "calls"));
    assert_eq!(regions.sum::<u64>(), 1 + 1_000 + 1 + 70_000);
    assert_eq!(
        (
            number(outcome.function("MPI_Barrier"), "calls"),
            calls(&outcome, "main/[overflow]/MPI_Barrier")
        ),
        (8, 1)
    );
    assert_self_times_add_up(&outcome);
}

#[test]
fn names_stay_apart_and_stay_text() {
    let json = job(1, "names", "init").run();
    assert_eq!([calls(&json, "main/first::type"), calls(&json, "main/second::type")], [1, 2]);
    assert_eq!([calls(&json, "main/two\nlines"), calls(&json, "main/\u{1b}[31mred")], [1, 1]);

    let text = job(1, "names", "init").env("MPISCOPE_REPORT", "stdout").run().stdout;
    assert!(
        text.contains(r"two\nlines") && text.contains(r"\u{1b}[31mred") && !text.contains('\u{1b}'),
        "{text}"
    );
    let width = |line: &str| {
        line.chars().map(|character| if character == '宽' { 2 } else { 1 }).sum::<usize>()
    };
    assert!(text.lines().all(|line| width(line) <= 100), "{text}");

    let csv = job(1, "names", "init").env("MPISCOPE_REPORT", "report.csv").run().file("report.csv");
    assert!(csv.contains(",'=SUM(A1),") && csv.contains(r#","say ""hi"", twice","#), "{csv}");
    assert_eq!(csv.lines().count(), 1 + 8);
}

#[test]
fn a_cut_table_says_how_many_rows_it_left_out() {
    // `main`, 40 levels and a barrier, of which as many are shown as fit one screen.
    let outcome = job(1, "deep", "init").env("MPISCOPE_REPORT", "stderr").run();
    let tree = outcome.stderr.lines().skip_while(|line| !line.starts_with("Call tree")).skip(1);
    let shown = tree.take_while(|line| !line.starts_with('(')).count();
    assert!(outcome.stderr.contains(&format!("({} more rows left out)", 42 - shown)), "{outcome}");
    assert!(outcome.stderr.lines().all(|line| line.chars().count() <= 100), "{outcome}");
}

#[test]
fn a_report_that_cannot_be_written_goes_to_stderr() {
    let outcome = job(2, "recursion", "init").env("MPISCOPE_REPORT", "missing/report.json").run();
    for part in ["missing/report.json", "No such file", "MPI_Barrier"] {
        assert!(outcome.stderr.contains(part), "{outcome}");
    }
}

#[test]
fn a_bad_setting_gets_one_warning_and_the_default() {
    let outcome = job(3, "recursion", "init").env("MPISCOPE_LEVEL", "high").run();
    assert_eq!(
        (
            outcome.warnings_with("MPISCOPE_LEVEL").len(),
            outcome.stderr.matches("MPISCOPE_LEVEL").count()
        ),
        (1, 1)
    );
    assert_eq!(calls(&outcome, "main/recurse"), 3);
}
