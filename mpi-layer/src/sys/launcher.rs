//! What the launcher has told the process about its job.

use std::{env, fs, hash::BuildHasher, iter, os::unix::process::parent_id};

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

/// How many ranks of the job share this host, if the launcher says.
#[cfg(target_os = "linux")]
pub fn ranks_on_host() -> Option<usize> {
    const NAMES: [&str; 5] = [
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        "MPI_LOCALNRANKS",
        "MV2_COMM_WORLD_LOCAL_SIZE",
        "PALS_LOCAL_SIZE",
        "SLURM_STEP_TASKS_PER_NODE",
    ];
    // Slurm gives a list, such as `64(x3),32`.
    NAMES.iter().find_map(|name| env::var(name).ok()?.split(['(', ',']).next()?.parse().ok())
}

/// Such as `Open MPI's launcher`.
#[cfg(feature = "mpi")]
pub fn name() -> &'static str {
    const NAMES: [[&str; 2]; 4] = [
        ["OMPI_COMM_WORLD_SIZE", "Open MPI's launcher"],
        ["MPI_LOCALNRANKS", "MPICH's launcher, Hydra,"],
        ["FLUX_JOB_SIZE", "Flux"],
        ["SLURM_STEP_NUM_TASKS", "Slurm"],
    ];
    NAMES
        .iter()
        .find(|[variable, _]| env::var_os(variable).is_some())
        .map_or("the launcher", |[_, name]| name)
}

/// Whether the variables may be those of a shell that Slurm has started, and not this program's.
#[cfg(feature = "mpi")]
pub fn is_interactive() -> bool {
    env::var_os("SLURM_PTY_PORT").is_some()
}

/// A file of a process in `/proc`.
fn of_process(id: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{id}/{file}")).unwrap_or_default())
        .into_owned()
}

/// The command lines of the processes above this one, nearest first. Scripts may stand between Hydra's
/// proxy and the rank.
fn ancestors() -> impl Iterator<Item = Vec<String>> {
    let parent_of = |&id: &u32| {
        of_process(id, "status")
            .lines()
            .find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    iter::successors(Some(parent_id()), parent_of)
        .take(if env::var_os("PMI_RANK").is_some() { 32 } else { 1 })
        .map(|id| of_process(id, "cmdline").split('\0').map(String::from).collect())
}

const HYDRA_OPTION: &str = "--control-port";

/// Hydra's proxy on each host is told the same address of the launcher.
fn hydra_address() -> Option<String> {
    ancestors().find_map(|words| words.into_iter().skip_while(|it| it != HYDRA_OPTION).nth(1))
}

/// The ranks at which a program of the job may begin, ascending. All ranks get the same answer, which is
/// empty or one rank unless the launcher shows several programs.
#[cfg(feature = "mpi")]
pub fn first_ranks(world_size: u32) -> Vec<Rank> {
    if let Ok(sizes) = env::var("OMPI_APP_CTX_NUM_PROCS") {
        let (mut firsts, mut ranks) = (Vec::new(), 0_u32);
        for size in sizes.split(' ').map_while(|size| size.parse().ok()) {
            firsts.push(Rank(ranks));
            ranks = ranks.saturating_add(size);
        }
        return if ranks == world_size { firsts } else { Vec::new() };
    }
    // Hydra tells a rank nothing, but on a single host all can read the launcher's command line.
    let is_one_host = env::var("MPI_LOCALNRANKS").is_ok_and(|it| it == world_size.to_string());
    let launcher =
        || ancestors().skip_while(|words| !words.iter().any(|word| word == HYDRA_OPTION)).nth(1);
    let has_several = is_one_host
        && env::var_os("PMI_SPAWNED").is_none()
        && launcher().is_some_and(|words| words.iter().any(|word| word == ":"));
    if has_several { (0..world_size).map(Rank).collect() } else { Vec::new() }
}

/// A run ID that the ranks of a job arrive at without communicating: a hash of what the launcher
/// tells them all, or else of the process that started them on this host.
pub fn run_id() -> String {
    const LAUNCHES: [&str; 7] = [
        "OMPI_MCA_orte_precondition_transports",
        "PMIX_NAMESPACE",
        "PALS_APID",
        "I_MPI_HYDRA_UUID",
        "FLUX_JOB_ID",
        "PMI_KVSNAME",
        "PMI_JOBID",
    ];
    let mut marks: Vec<_> = LAUNCHES.iter().filter_map(|name| env::var(name).ok()).collect();
    if marks.is_empty() {
        let step = env::var("SLURM_STEP_ID").ok().zip(env::var("SLURM_JOB_ID").ok());
        marks.push(match (hydra_address(), step) {
            (Some(launcher), _) => format!("{launcher} {:?}", env::var("PMI_SPAWNED").ok()),
            (None, Some(step)) => format!("{step:?}"),
            (None, None) => {
                format!(
                    "{} {} {:?}",
                    host(),
                    parent_id(),
                    of_process(parent_id(), "stat").split(' ').nth(21)
                )
            }
        });
    }
    format!("local-{:016x}", rustc_hash::FxBuildHasher.hash_one(marks))
}
