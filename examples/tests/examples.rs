//! Each example checks its own result; these check its profile.

#![cfg(feature = "mpi")]

use mpiscope_tests::{Job, RANK_COUNTS, number};
use serde_json::Value;

#[test]
fn cg_exchanges_two_rows_for_each_pair_of_neighbours() {
    const SIDE: u64 = 24;
    for ranks in RANK_COUNTS {
        let outcome = Job::new(env!("CARGO_BIN_EXE_cg"), ranks)
            .args(["--uneven", "--side", &SIDE.to_string()])
            .run();
        let iterations: u64 = outcome.stdout.split_whitespace().nth(4).unwrap().parse().unwrap();
        assert_eq!(outcome.traffic("solve/dot/MPI_Allreduce")[0], ranks * (2 * iterations + 1));
        if ranks > 1 {
            let messages = 2 * (ranks - 1) * (iterations + 1);
            assert_eq!(outcome.traffic("solve/halo/MPI_Isend"), [messages, 0, messages * SIDE * 8]);
            assert_eq!(outcome.traffic("solve/halo/MPI_Irecv"), [messages, messages * SIDE * 8, 0]);
        }
    }
}

#[test]
fn stars_has_a_site_for_each_of_its_two_calls() {
    let outcome = Job::new(env!("CARGO_BIN_EXE_stars"), 2).run();
    let sites = outcome.rows("sites").iter().map(|site| {
        (site["function"].as_str(), site["calls"] == outcome.path("MPI_Bcast")["calls"])
    });
    assert_eq!(sites.collect::<Vec<_>>(), [(Some("stars::main"), true); 2]);
}

#[test]
fn hybrid_nests_the_workers_regions_as_thread_time() {
    for arguments in [&[][..], &["mended"]] {
        let outcome = Job::new(env!("CARGO_BIN_EXE_hybrid"), 2).args(arguments).run();
        let row = outcome.path("draw/draw_row");
        assert_eq!(number(row, "calls"), 700);
        assert_eq!(number(row, "worker_threads_ns"), number(row, "total_ns"));
    }
}

#[test]
fn layers_feeds_the_profile_and_a_chrome_trace() {
    let outcome = Job::new(env!("CARGO_BIN_EXE_layers"), 3).env("RUST_LOG", "warn").run();
    assert_eq!(outcome.traffic("sum_of_ranks/pass_on/MPI_Sendrecv"), [9, 36, 36]);
    assert_eq!(outcome.stdout, "");
    let events: Vec<Value> = serde_json::from_str(&outcome.file("trace-1.json")).unwrap();
    let begun = |name: &str| {
        events.iter().filter(|event| event["name"] == name && event["ph"] == "B").count()
    };
    assert_eq!(["sum_of_ranks", "pass_on", "MPI_Sendrecv"].map(begun), [1, 3, 3]);
}

#[test]
fn serial_reports_one_rank_without_a_launcher() {
    let outcome = Job::without_launcher(env!("CARGO_BIN_EXE_serial")).run();
    assert_eq!(
        [number(outcome.report(), "ranks"), number(outcome.path("simulate/step"), "calls")],
        [1, 20_000]
    );
}

#[test]
fn two_phase_write_breaks_down_into_its_phases() {
    const PIECES: u64 = 7;
    for ranks in [1, 3] {
        let outcome = Job::new(env!("CARGO_BIN_EXE_two_phase_write"), ranks)
            .args(["out.dat", &PIECES.to_string()])
            .env("MPISCOPE_LEVEL", "2")
            .run();
        let pieces = (0..ranks * PIECES).flat_map(|place| place.to_le_bytes().repeat(512));
        assert!(pieces.eq(std::fs::read(outcome.folder().join("out.dat")).unwrap()));

        for phase in ["gather", "partition", "exchange", "write"] {
            let paths = [format!("write_all/{phase}"), format!("write_all/{phase} (barrier)")];
            assert_eq!(paths.map(|path| number(outcome.path(&path), "calls")), [ranks; 2]);
        }
        let (bytes, places) = (ranks * PIECES * 4096, ranks * PIECES * 8);
        assert_eq!(outcome.traffic("write_all/exchange/MPI_Alltoallv")[2], bytes + places);
        let io = |direction: &str| -> Vec<_> {
            let rows = outcome.rows("io").iter().filter(|row| row["direction"] == direction);
            rows.map(|row| number(row, "bytes")).collect()
        };
        assert_eq!((io("write"), io("read")), (vec![bytes; 3], vec![bytes]));
    }
}
