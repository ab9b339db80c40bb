//! Output folders, and the folders of jobs that died or still run.

use std::fs;

use mpiscope_analysis::runs;
use mpiscope_core::{
    profile::{Ending, Profile, Rank},
    store,
};
use serde_json::json;

use crate::{
    profiles::{self, ended, solver_rank},
    support::{Sandbox, assert_has},
};

fn save_rank(sandbox: &Sandbox, rank: u32, ending: Ending, detail: &str) {
    let file = store::rank_file(&sandbox.path("out"), "solver-4", Rank(rank), 7);
    store::write(&file, &ended(solver_rank(rank), ending, detail)).unwrap();
}

fn renamed(mut profile: Profile, id: &str, started_unix_ms: u64) -> Profile {
    (profile.run.id, profile.run.started_unix_ms) = (id.into(), started_unix_ms);
    profile
}

#[test]
fn files_of_all_ranks_give_the_figures_of_a_reduce() {
    let sandbox = Sandbox::with(&profiles::solver());
    (0..4).for_each(|rank| save_rank(&sandbox, rank, Ending::Finished, ""));
    sandbox.stdout("merge out -o merged.mpiscope");
    let reduced = sandbox.json("report run.mpiscope");
    for path in ["out", "out/solver-4/", "merged.mpiscope"] {
        assert_eq!(sandbox.json(&format!("report {path}")), reduced, "{path}");
    }
}

#[test]
fn a_dead_job_is_incomplete_and_tells_what_became_of_each_rank() {
    let sandbox = Sandbox::new();
    save_rank(&sandbox, 0, Ending::Checkpoint, "");
    save_rank(&sandbox, 1, Ending::Panic, "index out of bounds");
    fs::write(sandbox.path("out/solver-4/rank-00002-7.mpiscope"), "MPISCOPE").unwrap();
    fs::write(sandbox.path("out/solver-4/rank-00003-7.mpiscope.7-0.tmp"), "MPI").unwrap();

    let summary = sandbox.json("report out");
    assert_eq!((&summary["complete"], &summary["missing_ranks"]), (&json!(false), &json!([2, 3])));
    let warnings = json!([
        "can't read rank-00002-7.mpiscope: the file is cut short: it has 8 of 32 bytes",
        "rank 0: still running at the last checkpoint; figures end there",
        "rank 1: panicked (index out of bounds)",
    ]);
    assert_eq!(summary["warnings"], warnings);
    assert_has(&sandbox.stdout("report out"), "INCOMPLETE");

    assert_has(
        &sandbox.error("merge out -o merged.mpiscope"),
        "rank-00002-7.mpiscope: the file is cut",
    );
    sandbox.stdout("merge out --skip-unreadable -o merged.mpiscope");
    assert_eq!(sandbox.json("report merged.mpiscope"), summary);
}

#[test]
fn a_file_that_vanishes_counts_as_missing_unless_the_run_has_finished() {
    let sandbox = Sandbox::new();
    (0..4).for_each(|rank| save_rank(&sandbox, rank, Ending::Checkpoint, ""));
    let source = runs::RunFiles::find(&sandbox.path("out")).unwrap();
    let mut remove_last = |_| drop(fs::remove_file(&source.files()[3]));
    assert_eq!(source.load(&mut remove_last).unwrap().missing_ranks().to_string(), "3");

    sandbox.save("out/solver-4.mpiscope", &profiles::solver());
    assert!(source.load(&mut |_| {}).unwrap().is_complete());
    for path in ["out", "out/solver-4"] {
        assert_eq!(sandbox.json(&format!("report {path}"))["complete"], true);
    }
}

#[test]
fn a_folder_means_the_run_that_started_last() {
    let sandbox = Sandbox::new();
    sandbox.save("out/a.mpiscope", &renamed(profiles::solver(), "a", 3000));
    sandbox.save("out/b.mpiscope", &renamed(profiles::solver(), "b", 2000));
    assert_eq!(sandbox.json("report out")["run"]["id"], "a");

    save_rank(&sandbox, 0, Ending::Checkpoint, "");
    assert_eq!(sandbox.json("report out")["run"]["id"], "solver-4");

    fs::write(sandbox.path("out/damaged.mpiscope"), "").unwrap();
    assert_has(&sandbox.error("report out"), "damaged.mpiscope: the file is empty");
}

#[test]
fn runs_that_share_an_id_are_told_apart_by_their_ranks() {
    let sandbox = Sandbox::new();
    for (ranks, process_id, started) in [(0..4, 9, 1000), (0..3, 8, 2000)] {
        for rank in ranks {
            let file = format!("out/local/rank-{rank}-{process_id}.mpiscope");
            sandbox.save(&file, &renamed(solver_rank(rank), "local", started + u64::from(rank)));
        }
    }
    assert_eq!(runs::RunFiles::all(&sandbox.path("out")).unwrap().len(), 2);
    for path in ["out", "out/local"] {
        assert_eq!(sandbox.json(&format!("report {path}"))["missing_ranks"], json!([3]));
    }
}

#[test]
fn files_of_different_runs_merge_only_on_request() {
    let sandbox = Sandbox::new();
    sandbox.save("x/rank-00000-1.mpiscope", &renamed(solver_rank(0), "first", 1));
    sandbox.save("x/rank-00001-2.mpiscope", &renamed(solver_rank(1), "second", 2));
    assert_has(
        &sandbox.error("report x"),
        "of run second, but x/rank-00000-1.mpiscope is of run first",
    );
    assert_has(&sandbox.error("merge x -o all"), "--ignore-run-ids");
    sandbox.stdout("merge x --ignore-run-ids -o all");
    assert_eq!(
        sandbox.json("report all")["warnings"],
        json!(["merged from files with different run IDs"])
    );

    assert_has(&sandbox.error("merge x x --ignore-run-ids -o twice"), "both profiles hold rank 0");
}

#[test]
fn a_merge_says_when_it_drops_a_section_of_a_newer_version() {
    let sandbox = Sandbox::new();
    (0..4).for_each(|rank| save_rank(&sandbox, rank, Ending::Finished, ""));
    let file = sandbox.path("out/solver-4/rank-00002-7.mpiscope");
    let mut bytes = [&fs::read(&file).unwrap()[..], b"NEWS\x01\0\0\0!"].concat();
    mpiscope_core::format::seal(&mut bytes);
    fs::write(file, bytes).unwrap();
    assert_has(&sandbox.json("report out")["warnings"].to_string(), "NEWS");

    let merge = sandbox.command("merge out -o merged.mpiscope").output().unwrap();
    let dropped = "dropped what a newer mpiscope had saved in the sections NEWS";
    assert_has(&String::from_utf8_lossy(&merge.stderr), dropped);
    let merged = sandbox.json("report merged.mpiscope");
    assert_has(&merged["warnings"].to_string(), dropped);
    assert_eq!(merged["ranks"], 4);
}
