//! Idle time and findings with real ranks. The last rank sleeps 8 times for 80 ms.

use mpiscope_tests::{Job, Outcome, number};
use serde_json::json;

/// Half of the sleeps: a busy machine may delay the waiting rank too.
const LEAST_IDLE_NS: u64 = 320_000_000;

fn job(scenario: &str, ranks: u64) -> Job {
    Job::new(env!("CARGO_BIN_EXE_waiting"), ranks).arg(scenario)
}

#[track_caller]
fn assert_blames_the_last_rank(outcome: &Outcome) {
    let (report, first) = (outcome.report(), &outcome.report()["findings"][0]);
    assert_eq!(first["rank"], number(report, "ranks") - 1, "{}", report["findings"]);
    assert_eq!(first["path"], json!(["solve", "assemble"]), "{first}");
}

#[track_caller]
fn assert_idle(outcome: &Outcome, path: &str, waiting_ranks: u64) {
    let row = outcome.path(path);
    let expected = waiting_ranks * LEAST_IDLE_NS..=number(row, "total_ns");
    assert!(expected.contains(&number(row, "idle_ns")), "{row}");
}

#[test]
fn each_kind_of_blocking_call_shows_its_wait_and_the_cause() {
    for (scenario, call, kind) in [
        ("receive", "MPI_Recv", "late_sender"),
        ("probe", "MPI_Mprobe", "late_sender"),
        ("wait", "MPI_Wait", "late_sender"),
        ("late-receiver", "MPI_Send", "load_imbalance"),
        ("allreduce", "MPI_Allreduce", "load_imbalance"),
    ] {
        let outcome = job(scenario, 2).run();
        assert_idle(&outcome, &format!("solve/{call}"), 1);
        assert_blames_the_last_rank(&outcome);
        assert_eq!(outcome.rows("findings")[0]["kind"], kind, "{scenario}");
        assert_eq!(outcome.report()["idle_method"], "estimated");
    }
}

#[test]
fn polling_for_a_late_rank_blames_that_rank() {
    assert_blames_the_last_rank(&job("poll", 2).env("OMPI_MCA_mpi_yield_when_idle", "0").run());
    if mpiscope_tests::is_open_mpi() {
        assert_blames_the_last_rank(&job("poll", 2).env("OMPI_MCA_mpi_yield_when_idle", "1").run());
    }
}

#[test]
fn sync_measures_the_wait_and_who_came_last() {
    let outcome = job("allreduce", 3).env("MPISCOPE_SYNC", "on").run();
    assert_idle(&outcome, "solve/MPI_Allreduce", 2);
    assert_blames_the_last_rank(&outcome);
    assert_eq!(outcome.report()["idle_method"], "synchronised");
    assert_eq!(outcome.paths(), ["solve", "solve/MPI_Allreduce", "solve/assemble"]);
    let last = &outcome.path("solve/MPI_Allreduce")["last_to_arrive"];
    assert_eq!([number(last, "rank"), number(last, "calls")], [2, 8]);
    assert!(number(last, "times") >= 5, "{last}");
}

#[test]
fn the_text_says_that_sync_perturbs_the_run() {
    let outcome =
        job("allreduce", 2).env("MPISCOPE_SYNC", "on").env("MPISCOPE_REPORT", "stdout").run();
    assert!(
        outcome.stdout.contains("most often last") && outcome.stdout.contains("perturbs"),
        "{outcome}"
    );
}

#[cfg(target_os = "linux")]
fn on_one_core(scenario: &str) -> Outcome {
    let allowed = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = allowed.split("Cpus_allowed_list:").nth(1).unwrap().trim_start();
    let core: String = allowed.chars().take_while(char::is_ascii_digit).collect();
    Job::new("taskset", 2).args(["-c", &core, env!("CARGO_BIN_EXE_waiting"), scenario]).run()
}

#[cfg(target_os = "linux")]
#[test]
fn polls_that_yield_the_core_to_the_late_rank_still_blame_it() {
    let outcome = on_one_core("poll-for-work");
    let (first, late) = (&outcome.rows("findings")[0], &outcome.rows("per_rank")[1]);
    // On a busy machine other programs take the core, and that is then rightly the first cause.
    let lacks_a_core = number(late, "descheduled_ns") > number(late, "compute_ns") / 10;
    if lacks_a_core && first["kind"] == "crowded_cores" {
        assert_eq!(first["rank"], 1, "{first}");
    } else {
        assert_blames_the_last_rank(&outcome);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn ranks_on_one_core_get_a_warning() {
    let outcome = on_one_core("receive");
    assert_eq!(outcome.warnings_with("2 ranks share 1 core").len(), 1, "{}", outcome.report());
    assert_blames_the_last_rank(&outcome);
}
