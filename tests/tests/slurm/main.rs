//! The benchmark harness under a real Slurm.

use mpiscope_tests::{Job, Outcome};

const CLUSTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/slurm/one_node.sh");

/// `BENCH` in the command stands for the target. `script` gives the command a terminal.
fn on_cluster(command: &str) -> Outcome {
    let target =
        concat!(env!("CARGO_BIN_EXE_bench"), " --bench step --launches 2 --baseline-dir .");
    let job =
        Job::without_launcher("bash").args([CLUSTER, "script", "--quiet", "--return", "--command"]);
    job.arg(command.replace("BENCH", target)).arg("/dev/null").start().wait()
}

#[test]
#[ignore = "needs root, Open MPI, and Debian's slurmctld, slurmd and slurm-client"]
fn it_launches_from_shells_and_runs_in_place_under_srun() {
    let launched = ["step (3 ranks)", "in 2 launches"];
    let in_place = ["step (2 ranks)", "(1 launch of"];
    let cases = [
        ("salloc -n 3 BENCH --ranks 3 --launcher srun", launched),
        (
            "srun -n 3 --pty bash -c '[ $SLURM_PROCID != 0 ] || BENCH --ranks 3 --launcher srun'",
            launched,
        ),
        (
            "srun -n 3 --mpi=pmi2 --pty bash -c '[ $SLURM_PROCID != 0 ] || BENCH --ranks 3'",
            launched,
        ),
        ("srun -n 1 --pty bash -c 'BENCH --ranks 3'", launched),
        ("srun -n 1 --mpi=pmi2 bash -c 'BENCH --ranks 3'", launched),
        (
            "salloc -n 3 srun --interactive --preserve-env --pty BENCH --ranks 3 --launcher srun",
            launched,
        ),
        (
            "salloc -n 2 BENCH --launcher srun --instructions",
            ["step (2 ranks, instructions)", "busiest"],
        ),
        ("srun -n 2 BENCH", in_place),
        ("srun -n 2 --pty bash -c '[ $SLURM_PROCID != 0 ] || srun --overlap -n 2 BENCH'", in_place),
    ];
    for (command, expected) in cases {
        let outcome = on_cluster(command);
        let is_told = expected.iter().all(|text| outcome.stdout.contains(text));
        assert!(outcome.status.success() && is_told, "{command}\n{outcome}");
    }
    let refused = on_cluster("srun -n 2 BENCH --ranks 3");
    assert!(
        !refused.status.success() && refused.stdout.contains("part of a job of 2 ranks"),
        "{refused}"
    );
}
