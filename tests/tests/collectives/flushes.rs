use mpiscope_tests::{RANK_COUNTS, number};
use serde_json::json;

use crate::{job, written, wrote_nothing};

#[test]
fn aggregates_disturb_neither_the_messages_nor_the_final_report() {
    for ranks in RANK_COUNTS {
        let outcome = job("aggregates", ranks).run();
        assert_eq!(number(outcome.path("work"), "calls"), 7 * ranks * (ranks + 1) / 2);
        let messages = outcome.rows("messages").iter().map(|row| number(row, "count"));
        assert_eq!(messages.sum::<u64>(), ranks);
        assert_eq!(outcome.traffic("MPI_Iallreduce"), [ranks, 4 * ranks, 4 * ranks]);
        assert!(outcome.paths().iter().all(|path| !path.contains("mpiscope::flush/")));
    }
}

#[test]
fn each_window_covers_all_since_its_own_last_flush() {
    for ranks in [1, 3] {
        let outcome = job("windows", ranks).run();
        let (first, second) = (written(&outcome, "first"), written(&outcome, "second"));
        let calls = first.iter().map(|table| number(&table["rows"][0], "sum_calls"));
        assert_eq!(calls.collect::<Vec<_>>(), [ranks, 2 * ranks, 3 * ranks]);
        assert_eq!(first, second);
    }
}

#[test]
fn queries_give_exact_figures_in_every_format() {
    let outcome = job("queries", 5).run();
    assert_eq!(
        written(&outcome, "calls"),
        [json!({
            "version": 1,
            "ranks": 5,
            "keys": {"last": "true", "mesh": "of rank 0", "name": "calls"},
            "rows": [{
                "path": ["work"], "count_calls": 5, "sum_calls": 15, "min_calls": 1,
                "mean_calls": 3, "max_calls": 5, "stddev_calls": 2f64.sqrt(), "p50_calls": 3,
                "rank_of_max_calls": 4,
            }],
        })]
    );
    assert_eq!(
        outcome.file("threads.0"),
        "thread,sum_calls,sum_bytes_out,key_last,key_mesh,key_name\n\
         0,15,150,true,of rank 0,threads\n\
         1,500,500,true,of rank 0,threads\n"
    );
    assert_eq!(
        outcome.file("ranks.0"),
        "5 ranks, last = true, mesh = of rank 0, name = ranks\n\
         rank  sum calls\n\
         4           105\n\
         3           104\n"
    );

    let (waits, reported) =
        (&written(&outcome, "waits")[0]["rows"], outcome.path("solve/MPI_Allgather"));
    assert_eq!((waits.as_array().unwrap().len(), &waits[0]["class"]), (1, &json!("collective")));
    assert_eq!(number(&waits[0], "sum_bytes_in"), 5 * 5 * 8);
    assert_eq!(number(&waits[0], "max_duration_ns"), number(reported, "max_ns"));
    assert_eq!(number(&waits[0], "p100_duration_ns"), number(reported, "max_ns"));
    assert!((1..=number(reported, "total_ns")).contains(&number(&waits[0], "sum_idle_time_ns")));

    assert!(outcome.file("default.0").contains("solve/MPI_Allgather"));
    assert!((1..5).all(|rank| outcome.file(&format!("default.{rank}")).is_empty()));
    assert_eq!(outcome.report()["run"]["keys"], json!({"last": "true", "mesh": "of rank 0"}));
}

#[test]
fn a_fault_on_one_rank_is_an_error_on_all() {
    for ranks in [2, 5] {
        assert_eq!(job("faults", ranks).run().report()["complete"], true);
    }
    let outcome = job("writer-panics", 3).run();
    assert_eq!(outcome.file("outcome.0"), "panicked");
    assert!(outcome.file("outcome.2").ends_with("its writer panicked"));
}

#[test]
fn waiting_in_a_flush_is_not_taken_for_work() {
    let outcome = job("late-to-flush", 2).run();
    assert!(number(outcome.path("mpiscope::flush (barrier)"), "idle_ns") > 100_000_000);
    let finding = &outcome.rows("findings")[0];
    assert_eq!((&finding["rank"], &finding["path"]), (&json!(1), &json!(["work"])));
}

#[test]
fn a_flush_writes_nothing_when_off_and_one_rank_when_local() {
    let off = job("steps", 3).env("MPISCOPE", "off").run();
    assert!(off.file("steps.0").is_empty() && wrote_nothing(&off));
    assert!(!off.folder().join("aggregate.0").exists());

    let local = job("steps", 3).env("MPISCOPE", "local").run();
    let second = &written(&local, "steps")[1];
    assert_eq!([number(second, "ranks"), number(&second["rows"][0], "sum_bytes_out")], [1, 16_000]);
    assert!(!local.folder().join("aggregate.1").exists());
}
