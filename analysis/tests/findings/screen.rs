//! One screen says whether something is wrong, where, and what to do next.

use mpiscope_analysis::{
    report::{Length, text},
    summary::{Summary, summarise},
};

use crate::simulation::{MS, one, rounds};

/// Rank 1 takes `late_ms` in `assemble`, where rank 0 takes 10.
fn run(late_ms: u64, other_regions: usize) -> Summary {
    let job = rounds(2, 20, |job, _| {
        job.work("assemble", one(1, late_ms * MS, 10 * MS));
        (0..other_regions).for_each(|region| job.work(&format!("part {region}"), |_| MS / 10));
    });
    summarise(&job.finish())
}

/// The paragraph after the headline figures.
fn verdict(summary: &Summary) -> String {
    text(summary, Length::Screen).split("\n\n").nth(1).unwrap().into()
}

#[test]
fn a_healthy_run_says_so() {
    let verdict = verdict(&run(10, 0));
    assert!(verdict.starts_with("No findings") && verdict.contains("\nnext: "), "{verdict}");
}

#[test]
fn the_next_step_follows_the_findings_and_fits_what_was_measured() {
    let mut summary = run(30, 0);
    let assert_next = |summary: &Summary, words: &str| {
        let verdict = verdict(summary);
        let (findings, next) = verdict.split_once("\nnext: ").expect("a next step");
        assert!(findings.contains("1. Rank 1") && next.contains(words), "{verdict}");
    };
    assert_next(&summary, "MPISCOPE_SAMPLE=on");
    summary.complete = false;
    assert_next(&summary, "mpiscope stuck");
}

#[test]
fn a_long_report_gives_up_tables_and_rows_to_keep_its_findings_in_sight() {
    let mut summary = run(30, 40);
    summary.warnings = vec!["something to know".into(); 6];
    let [screen, full] = [Length::Screen, Length::Full].map(|length| text(&summary, length));
    assert!(screen.lines().count() <= 48, "{screen}");
    assert!(screen.contains("Call tree") && !screen.contains("Waiting in"), "{screen}");
    assert!(screen.ends_with("`mpiscope report --all` adds: waiting.\n"), "{screen}");
    assert!(full.contains("Waiting in") && !full.contains("--all"), "{full}");
}
