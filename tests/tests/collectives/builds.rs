use mpiscope_tests::{Job, number, outside_cargo, outside_target, succeed};

use crate::wrote_nothing;

/// One test, as all builds put their programs in the same place.
#[test]
fn one_source_works_with_and_without_mpi_and_the_profiler() {
    for (features, ranks) in [("", 1), ("off", 1), ("mpi", 3), ("mpi,off", 3)] {
        succeed(outside_cargo("both_ways").args(["build", "--features", features]));
        let job = |name: &str| {
            let program = outside_target().join("debug").join(name);
            if ranks == 1 { Job::without_launcher(program) } else { Job::new(program, ranks) }
        };
        let is_on = !features.contains("off");

        let outcome = job("quadrature").run();
        assert!(outcome.stdout.contains("1000000 intervals: 3.141592653590\n"), "{outcome}");
        let flushes = outcome.stdout.matches("rule = midpoint\npath ").count();
        if is_on {
            assert_eq!((flushes, number(outcome.path("integrate"), "calls")), (3, 3 * ranks));
        } else {
            assert!(flushes == 0 && wrote_nothing(&outcome), "{outcome}");
        }

        let outcome = job("diverge").start().wait();
        let line = format!(
            "mpiscope: rank {}: assertion `world.rank() + 1 < world.sum(1)` failed at src/diverge.rs:8{}\n",
            ranks - 1,
            if is_on { " (in solve)" } else { "" }
        );
        assert!(outcome.stderr.contains(&line) && outcome.status.code() == Some(101), "{outcome}");
    }
}

/// The scenarios check their own results.
#[test]
fn the_same_programs_work_on_the_communicators_of_rsmpi_0_7() {
    succeed(outside_cargo("older_rsmpi").arg("build"));
    let job = |scenario| Job::new(outside_target().join("debug/older-rsmpi"), 3).arg(scenario);
    for scenario in ["reductions", "aggregates", "queries", "faults", "windows"] {
        assert_eq!(job(scenario).run().report()["complete"], true, "{scenario}");
    }
    let phases = job("phases").env("MPISCOPE_LEVEL", "2").run();
    assert_eq!(
        (number(phases.path("store (barrier)"), "calls"), &*phases.file("held")),
        (3, "true")
    );
}
