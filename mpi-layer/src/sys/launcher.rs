//! What the launcher has told the process about its job.

use std::{env, hash::BuildHasher, os::unix::process::parent_id};

use mpiscope_core::profile::Rank;

use super::facts::host;

/// This process's rank and the job's size, if it is one of several.
pub fn place() -> Option<(Rank, u32)> {
    const NAMES: [[&str; 2]; 5] = [
        ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
        ["PMI_RANK", "PMI_SIZE"],
        ["MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"],
        ["FLUX_TASK_RANK", "FLUX_JOB_SIZE"],
        ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
    ];
    let number = |name| env::var(name).ok()?.parse::<u32>().ok();
    let (rank, size) = NAMES.iter().find_map(|&[rank, size]| number(rank).zip(number(size)))?;
    (rank < size && size > 1).then_some((Rank(rank), size))
}

/// A run ID that the ranks of a job arrive at without communicating: a hash of what the launcher
/// tells them all, or else of the process that started them on this host.
pub fn run_id() -> String {
    const LAUNCHES: [&str; 6] = [
        "OMPI_MCA_orte_precondition_transports",
        "PMIX_NAMESPACE",
        "PALS_APID",
        "FLUX_JOB_ID",
        "PMI_KVSNAME",
        "PMI_JOBID",
    ];
    let mut marks: Vec<_> = LAUNCHES.iter().filter_map(|name| env::var(name).ok()).collect();
    let parent =
        |file| std::fs::read_to_string(format!("/proc/{}/{file}", parent_id())).unwrap_or_default();
    if marks.is_empty() {
        // Hydra's proxy on each host is told the same address of the launcher.
        let command = parent("cmdline");
        let launcher = command.split('\0').skip_while(|word| *word != "--control-port").nth(1);
        let step = env::var("SLURM_STEP_ID").ok().zip(env::var("SLURM_JOB_ID").ok());
        marks.push(match (launcher, step) {
            (Some(launcher), _) => format!("{launcher} {:?}", env::var("PMI_SPAWNED").ok()),
            (None, Some(step)) => format!("{step:?}"),
            (None, None) => {
                format!("{} {} {:?}", host(), parent_id(), parent("stat").split(' ').nth(21))
            }
        });
    }
    format!("local-{:016x}", rustc_hash::FxBuildHasher.hash_one(marks))
}
