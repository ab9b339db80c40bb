//! Threads that could run, and had no core.

use mpiscope_core::{
    process::{add_cpus, count_cpus},
    profile::{RankBin, RankSet},
};

use super::{
    finding::{Finding, FindingKind},
    job::JobView,
    lost_work::LostWork,
    places::WorkPlace,
    waits::Waits,
};
use crate::{
    crowding::overlapping,
    display::units::{duration, plural},
    usage::RankCpu,
};

pub fn find(job: &JobView, places: &mut [WorkPlace], waits: &mut Waits) -> Option<Finding> {
    let lost = LostWork::new(
        job,
        job.cpu.iter().map(|rank| rank.map_or(0.0, |rank| rank.held_up_ns)).collect(),
    )?;
    lost.explain(job, None, &|_| true, places, waits);
    let text = format!(
        "{} waits {} for a core, of {} outside MPI{}: {}; with a core for each thread, the run would be up to {} shorter",
        job.rank_name(lost.time.peak_rank),
        duration(lost.time.peak),
        duration(lost.worst.compute_ns),
        lost.others_in_words(job),
        cause_and_remedy(job, &lost.worst),
        job.percent(lost.cost_ns),
    );
    Some(job.finding(FindingKind::CrowdedCores, (lost.rank(job), None), lost.cost_ns, text))
}

fn demand(bin: &RankBin) -> u32 {
    bin.usage().map_or(1, |usage| usage.layout.pool.max(1))
}

fn cause_and_remedy(job: &JobView, rank: &RankCpu) -> String {
    let (layout, threads) = (&rank.usage.layout, demand(rank.bin));
    let (bound_to, cores) = (count_cpus(&rank.bin.cpus), plural(layout.cores, "core"));
    let neighbours: Vec<&RankBin> = overlapping(job.whole, rank.bin).collect();
    let (mut shared_cpus, mut all_threads) = (rank.bin.cpus.clone(), threads);
    for other in &neighbours {
        add_cpus(&mut shared_cpus, &other.cpus);
        all_threads = all_threads.saturating_add(demand(other));
    }
    let shared = count_cpus(&shared_cpus);
    let fewer_threads = "start fewer threads, as with RAYON_NUM_THREADS or OMP_NUM_THREADS";
    let on_host: u32 =
        job.whole.bins.iter().filter(|bin| bin.host == rank.bin.host).map(|bin| bin.ranks).sum();
    let rebind = format!("launch with {}", binding_flags(job, threads));
    let rebind = match threads.saturating_mul(on_host) > layout.host_cores {
        true => format!(
            "{rebind} on hosts with {} cores, or {fewer_threads}",
            threads.saturating_mul(on_host)
        ),
        false => rebind,
    };
    if layout.cores < bound_to && all_threads > layout.cores {
        format!(
            "a container's quota of {cores} serves {}; raise the quota, or {fewer_threads}",
            plural(all_threads, "thread")
        )
    } else if threads > bound_to && (1..layout.host_cores).contains(&bound_to) {
        format!(
            "its {threads} threads are bound to {cores} of the host's {}; {rebind}, and see that no taskset or OMP_PROC_BIND narrows that",
            layout.host_cores
        )
    } else if !neighbours.is_empty() && all_threads > shared {
        let ranks: RankSet =
            neighbours.iter().chain([&rank.bin]).map(|bin| bin.first_rank).collect();
        let remedy = match shared < layout.host_cores {
            true => rebind,
            false if threads > 1 => format!("{fewer_threads}, or fewer ranks on each host"),
            false => "start fewer ranks on each host".into(),
        };
        format!(
            "ranks {ranks} overlap, with {all_threads} threads on {}; {remedy}",
            plural(shared, "core")
        )
    } else if threads > bound_to && bound_to > 0 {
        format!(
            "its {threads} threads share the host's {cores}, so more threads only slow each other; {fewer_threads}, or use a larger host"
        )
    } else {
        let has_brief_threads =
            layout.pool == 1 && rank.usage.workers_cpu_ns > rank.usage.cpu_ns / 5;
        let (or_else, also) = match (has_brief_threads, neighbours.is_empty()) {
            (true, _) => (", unless its own short-lived threads did", ", and keep a pool"),
            (false, false) => (", unless the kernel put two ranks on one", ", and bind the ranks"),
            (false, true) => ("", ""),
        };
        format!(
            "another program took its core{or_else}; see what else runs on the host, or ask for it alone (`srun --exclusive`){also}"
        )
    }
}

/// Those that give each rank this many cores of its own.
fn binding_flags(job: &JobView, cores: u32) -> String {
    let run = &job.profile.run;
    let mpirun = match run.mpi_library.as_deref() {
        Some(library) if library.contains("Open MPI") => {
            format!("`mpirun --map-by slot:PE={cores}` or `--bind-to none`")
        }
        Some(library) if library.contains("Intel") => format!("I_MPI_PIN_DOMAIN={cores}"),
        _ => format!("`mpiexec -bind-to core:{cores}`"),
    };
    if run.job_id.is_some() {
        format!("`srun --cpus-per-task={cores}`, or {mpirun}")
    } else {
        mpirun
    }
}
