//! Ranks that don't understand each other say why, and the program goes on.

use mpiscope_tests::{Job, Outcome};
use serde_json::json;

use crate::programs::shared_library;

fn garbled(ranks: u64, start: &str, offset: &str) -> Outcome {
    let job = Job::new(env!("CARGO_BIN_EXE_regions"), ranks).args(["arithmetic", "init"]);
    let job = job.env("LD_PRELOAD", shared_library("garbling"));
    job.env("GARBLE", start).env("GARBLE_OFFSET", offset).run()
}

#[test]
fn ranks_of_different_versions_name_both_once() {
    let outcome = garbled(3, "mpiscope ", "0");
    let ours = env!("CARGO_PKG_VERSION");
    let theirs = format!("{}{}", char::from(ours.as_bytes()[0] ^ 8), &ours[1..]);
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    for part in ["profiling is off", &format!("rank 0 has {theirs}"), &format!("rank 1 has {ours}")]
    {
        assert!(outcome.stderr.contains(part), "{outcome}");
    }
    assert!(!outcome.folder().join("report.json").exists());
}

#[test]
fn a_profile_that_is_damaged_in_the_reduce_is_reported_with_the_cause() {
    let outcome = garbled(4, "MPISCOPE", "100");
    assert_eq!(outcome.report()["complete"], false);
    assert_eq!(outcome.report()["missing_ranks"], json!([1, 2, 3]));
    let losses = outcome.warnings_with("its checksum doesn't match");
    assert_eq!(losses.len(), 3, "{losses:?}");
    assert!(losses[2].starts_with("rank 2 could not merge the profiles from rank 3"), "{losses:?}");
}
