use mpiscope_tests::{RANK_COUNTS, number};

use crate::{job, wrote_nothing};

#[test]
fn reductions_are_right_on_any_communicator_and_show_in_the_profile() {
    for ranks in RANK_COUNTS {
        let outcome = job("reductions", ranks).run();
        assert_eq!(outcome.traffic("counted/MPI_Allreduce"), [ranks, 24 * ranks, 24 * ranks]);
        assert_eq!(outcome.traffic("counted/MPI_Barrier"), [ranks, 0, 0]);
        assert_eq!(number(outcome.path("on a raw handle (barrier)"), "calls"), ranks);
    }
}

#[test]
fn reductions_do_not_depend_on_the_profiler() {
    assert!(wrote_nothing(&job("reductions", 3).env("MPISCOPE", "off").run()));
    assert!(wrote_nothing(&job("reductions", 3).env("SUBSCRIBER", "none").run()));
    job("reductions", 3).env("MPISCOPE", "local").run();
}

#[test]
fn a_panic_in_a_reduction_aborts_the_job() {
    let outcome = job("reduction-panics", 2).start().wait();
    let message = "the reduction collectives::reductions::CheckedSum panicked: the sum fits";
    assert!(outcome.stderr.contains(message) && !outcome.stdout.contains("survived"), "{outcome}");
    assert!(!outcome.status.success());
}

#[test]
fn a_failed_assertion_names_its_place_and_ends_all_ranks() {
    for (mode, regions) in [("on", " (in solve/step)"), ("local", " (in solve/step)"), ("off", "")]
    {
        let outcome = job("assertion", 3).env("MPISCOPE", mode).start().wait();
        let place = outcome.file("place");
        let line = format!(
            "mpiscope: rank 2: assertion `residual < 1.0` failed at {place}: it is NaN{regions}\n"
        );
        assert!(outcome.stderr.contains(&line), "{outcome}");
        assert_eq!(outcome.status.code(), Some(101), "{outcome}");
    }
}
