//! Sampling. The programs use known amounts of CPU time, which a busy machine doesn't change.

use mpiscope_tests::{Job, Outcome, mpi_tool, number, succeed};
use serde_json::json;

use crate::{
    RUST_PROGRAM,
    lines::mark,
    programs::{compile, preloaded},
    stacks::with_perf,
    support::{assert_has, command},
};

fn cpu_ms(outcome: &Outcome, path: &[&str], function: &str) -> u64 {
    let spots = outcome
        .rows("hot_spots")
        .iter()
        .filter(|spot| spot["path"] == json!(path) && spot["function"] == function);
    spots.map(|spot| number(spot, "cpu_ns")).sum::<u64>() / 1_000_000
}

#[test]
fn every_threads_time_goes_to_its_function_and_region() {
    let outcome = Job::new(RUST_PROGRAM, 2).arg("sampled").env("MPISCOPE_SAMPLE", "on").run();
    for (path, function, ms) in [
        (&["new"][..], "sites::smooth", 600),
        (&["shared"], "sites::in_pool", 600),
        (&["shared"], "sites::in_brief_thread", 600),
        (&["outer", "shared"], "sites::relax", 1200),
    ] {
        let found_ms = cpu_ms(&outcome, path, function);
        assert!(
            found_ms.abs_diff(ms) < ms / 3,
            "{found_ms} ms in {function}: {:#}",
            outcome.report()["hot_spots"]
        );
    }
    // One was reset, and the other paused.
    assert!(
        cpu_ms(&outcome, &["warm-up"], "sites::relax") + cpu_ms(&outcome, &[], "sites::smooth")
            < 20
    );
    let in_mpi = outcome
        .rows("hot_spots")
        .iter()
        .filter(|spot| spot["path"] == json!(["outer", "shared", "MPI_Barrier"]));
    let mut functions = Vec::from_iter(in_mpi.map(|spot| &spot["function"]));
    functions.dedup();
    assert_eq!(functions, ["MPI_Barrier"]);

    let finding = outcome
        .rows("findings")
        .iter()
        .find(|finding| finding["path"] == json!(["outer", "shared"]));
    match finding {
        Some(finding) => {
            assert_eq!(
                (&finding["rank"], &finding["hot_spot"]["function"]),
                (&json!(1), &json!("sites::relax"))
            );
            assert_has(finding["text"].as_str().unwrap(), "relax (sites.rs:");
            assert_eq!(mark(&finding["source"]), "second-shared");
        }
        // On a busy machine the lack of cores rightly outweighs it.
        None => {
            assert_eq!(outcome.report()["findings"][0]["cause"], "no_core");
            assert_has(&outcome.report()["caveats"].to_string(), "held back");
        }
    }
    let sources = ["new", "shared", "outer/shared"].map(|path| mark(&outcome.path(path)["source"]));
    assert_eq!(sources, ["method", "first-shared", "second-shared"]);
    let text = succeed(&mut command(outcome.folder(), "report mpiscope-out"));
    ["Hot spot", "sites::in_pool", "\nGrid::new "].iter().for_each(|part| assert_has(&text, part));
    let stacks = succeed(&mut command(outcome.folder(), "export mpiscope-out --format folded"));
    [
        "\nnew;sites::main;sites::sampled;sites::Grid::new;sites::smooth;",
        "\n(worker threads);shared;sites::main;sites::in_pool;",
    ]
    .iter()
    .for_each(|part| assert_has(&stacks, part));
}

#[test]
fn a_program_without_mpi_is_sampled_too_unless_that_is_off() {
    let job = || Job::without_launcher(RUST_PROGRAM).arg("serial");
    assert!(
        cpu_ms(&job().env("MPISCOPE_SAMPLE", "2ms").run(), &[], "sites::relax").abs_diff(300) < 100
    );
    assert!(job().env("MPISCOPE_SAMPLE", "off").run().rows("hot_spots").is_empty());
}

fn with_signals(mode: &str) -> Outcome {
    let program = compile(&mpi_tool("mpicc"), "signals", &["-O1", "sites/signals.c"]);
    with_perf(preloaded(program, 1), "forbidden").arg(mode).env("MPISCOPE_SAMPLE", "1ms").run()
}

#[test]
fn no_sleep_or_poll_is_interrupted() {
    let outcome = with_signals("plain");
    assert_eq!(outcome.stdout, "interrupted 0, urgent 0, default 1, ticked 0\n");
    assert!(
        cpu_ms(&outcome, &[], "work") > 0 && outcome.warnings_with("SIGURG").is_empty(),
        "{:#}",
        outcome.report()
    );
}

#[test]
fn by_default_no_signal_is_used() {
    let program = compile(&mpi_tool("mpicc"), "signals", &["-O1", "sites/signals.c"]);
    let outcome = preloaded(program, 1).arg("blocked").run();
    assert!(
        outcome.stdout.starts_with("interrupted 0,") && outcome.warnings_with("SIGURG").is_empty(),
        "{outcome}"
    );
}

#[test]
fn the_programs_own_signals_are_left_alone() {
    for mode in ["early", "late"] {
        let outcome = with_signals(mode);
        assert_eq!(outcome.stdout, "interrupted 0, urgent 1, default 1, ticked 0\n");
        assert_eq!(outcome.warnings_with("its own use for SIGURG").len(), 1);
    }
    let outcome = with_signals("profiled");
    assert!(
        outcome.stdout.ends_with("ticked 1\n") && cpu_ms(&outcome, &[], "work") > 0,
        "{outcome}"
    );
}

#[test]
fn a_thread_that_starts_to_block_signals_is_given_up() {
    let outcome = with_signals("blocked");
    assert!(
        ["interrupted 0,", "interrupted 1,"].iter().any(|start| outcome.stdout.starts_with(start)),
        "{outcome}"
    );
    assert_eq!(outcome.warnings_with("threads that block SIGURG").len(), 1);
}
