//! Spans with an `mpi_id`, from code that knows nothing of mpiscope.

use mpiscope_tests::{Job, number};

#[test]
fn a_span_counts_as_the_function_that_its_id_names() {
    for install in ["init", "layer", "twice"] {
        let outcome = Job::new(env!("CARGO_BIN_EXE_operations"), 2).arg(install).run();
        // Each path is taken three times on each of two ranks.
        let expected = [
            ("around a real call/MPI_Barrier", [0, 0]),
            ("entered twice/MPI_Recv", [1, 0]),
            ("named inside/MPI_Bcast", [0, 0]),
            ("named later/MPI_Bcast", [0, 7]),
            ("nested/MPI_Bcast", [0, 8]),
            ("recorded after/MPI_Recv", [9, 0]),
            ("recorded in our own/MPI_Gather", [70, 0]),
            ("recorded inside/MPI_Recv", [40, 0]),
            ("stated/MPI_Send", [0, 100]),
            ("unknown/teleport/MPI_Barrier", [0, 0]),
        ];
        let mut calls = outcome.paths();
        calls.retain(|path| path.contains("MPI_"));
        assert_eq!(calls, expected.map(|(path, _)| path), "under {install}");
        for (path, bytes) in expected {
            let row = outcome.path(path);
            let found = ["bytes_in", "bytes_out"].map(|field| row[field].as_u64().unwrap_or(0));
            assert_eq!((number(row, "calls"), found), (6, bytes.map(|each| 6 * each)), "{path}");
        }
        assert_eq!(number(outcome.path("unknown/teleport"), "calls"), 6);
        assert_eq!(number(outcome.function("MPI_Recv"), "calls"), 18);
        // Quantiles from the profile's own histograms: all, the slow path's, and those of 4 ms.
        assert_eq!(outcome.stdout, "18 6 6\n");
    }
}
