//! What findings have held back or left unexplained, so that having none never passes for health.

use mpiscope_core::{measure::usage::ThreadRole, profile::CommunicatorId};

use super::{
    finding::{Finding, FindingKind},
    groups::RankGroup,
    job::JobView,
};
use crate::{
    display::units::{duration, percent},
    efficiency::Efficiency,
    usage::RankCpu,
};

/// An efficiency below this needs an explanation.
const LOW: f64 = 0.8;
/// In a shorter run, the start of MPI and of threads weighs too much.
const LEAST_RUN_NS: f64 = 100e6;

pub fn all(job: &JobView, groups: &[RankGroup], found: &[Finding]) -> Vec<String> {
    let efficiency = Efficiency::of_run(job.profile);
    let all = [
        missing_ranks(job),
        shared_cores(job),
        apart(job, groups),
        efficiency
            .and_then(|efficiency| unexplained_mpi(job, efficiency, found, !groups.is_empty())),
        nameless_communicators(job),
        efficiency.and_then(|efficiency| unexplained_threads(job, efficiency, found)),
        unseen_threads(job),
    ];
    all.into_iter().flatten().collect()
}

fn missing_ranks(job: &JobView) -> Option<String> {
    let (present, all) = (job.profile.ranks.count(), job.profile.expected_ranks);
    match job.profile.is_complete() {
        true => None,
        false if present < all => Some(format!(
            "findings cover only {present} of the {all} ranks, and the cause may lie on one that left no data"
        )),
        false => Some("findings cover the run only as far as it was saved".into()),
    }
}

fn shared_cores(job: &JobView) -> Option<String> {
    job.is_crowded.then(|| {
        format!(
            "smaller causes are held back, as there were too few cores to go round{}; \
             run with a core for each thread to see them",
            if job.starved >= 0.01 {
                format!(" (a rank had none for {:.0}% of the run)", 100.0 * job.starved)
            } else {
                String::new()
            },
        )
    })
}

fn apart(job: &JobView, groups: &[RankGroup]) -> Option<String> {
    let compute_ns = |group: &&RankGroup| group.compute_ns(job.profile) as u64;
    let (least, most) =
        (groups.iter().min_by_key(compute_ns)?, groups.iter().max_by_key(compute_ns)?);
    let [least_ns, most_ns] = [least, most].map(|group| group.compute_ns(job.profile));
    let difference = match job.matters(most_ns - least_ns, 0.0) {
        true => format!(
            "; {most} computes for a mean of {}, and {least} for {}",
            duration(most_ns),
            duration(least_ns)
        ),
        false => String::new(),
    };
    Some(format!(
        "ranks are compared only within their {} groups, so one group's waiting for another is no finding{difference}",
        groups.len()
    ))
}

fn nameless_communicators(job: &JobView) -> Option<String> {
    let rows = job.profile.communicators();
    let others = rows.iter().find(|row| row.facts.id == CommunicatorId::OTHERS)?;
    (others.sums.total_ns > rows.iter().map(|row| row.sums.total_ns).sum::<u128>() / 4).then(|| {
        "there are too many communicators to tell apart, so groups of ranks may have been missed; name the lasting ones with MPI_Comm_set_name".into()
    })
}

fn explained_ns(found: &[Finding], counts: fn(FindingKind) -> bool) -> f64 {
    found.iter().filter(|finding| counts(finding.kind)).map(|finding| finding.cost_ns as f64).sum()
}

fn unexplained_mpi(
    job: &JobView,
    efficiency: Efficiency,
    found: &[Finding],
    has_groups: bool,
) -> Option<String> {
    let lost_ns = (1.0 - efficiency.parallel) * job.run_ns;
    let explained_ns = explained_ns(found, |kind| kind != FindingKind::ShortRegion);
    (efficiency.parallel < LOW && explained_ns < lost_ns / 2.0).then_some(())?;
    let idle_ns: f64 = job
        .nodes()
        .map(|(_, node)| {
            node.sums.idle_ns as f64 * node.sums.main_ns as f64 / node.sums.total_ns.max(1) as f64
        })
        .sum();
    let next = match idle_ns / job.ranks {
        _ if job.run_ns < LEAST_RUN_NS => "the run is too short to tell why",
        _ if !job.profile.is_complete() => {
            "ranks may have been waiting for one that died or hung, as `mpiscope stuck` shows"
        }
        _ if has_groups => "it includes the groups' waiting for each other",
        _ if efficiency.load_balance < efficiency.communication => {
            "the ranks' work is uneven, so see the tree's balance column"
        }
        idle_ns if idle_ns >= lost_ns / 2.0 => "it is mostly waiting, so see where ranks are idle",
        _ => {
            "it is mostly spent in MPI without waiting, so see the costliest calls and their bytes"
        }
    };
    Some(format!(
        "parallel efficiency is only {}, and no finding explains most of that loss; {next}",
        percent(efficiency.parallel)
    ))
}

fn unexplained_threads(job: &JobView, efficiency: Efficiency, found: &[Finding]) -> Option<String> {
    let threads = efficiency.threads.filter(|&threads| threads < LOW)?;
    let explained_ns = explained_ns(found, |kind| {
        matches!(kind, FindingKind::IdleCores | FindingKind::CrowdedCores)
    });
    (explained_ns < (1.0 - threads) * job.profile.compute.mean() / 2.0).then(|| {
        format!("thread efficiency is only {}, and no finding explains most of that loss; see how many cores each region keeps busy", percent(threads))
    })
}

fn unseen_threads(job: &JobView) -> Option<String> {
    let threads = || job.cpu.iter().flatten().flat_map(|rank| &rank.usage.layout.threads);
    let all_ns: f64 = threads().map(|thread| thread.cpu_ns as f64).sum();
    let unseen = threads().filter(|thread| thread.role == ThreadRole::Unseen);
    let unseen_ns: f64 = unseen.map(|thread| thread.cpu_ns as f64).sum();
    // Even a thread that was seen takes some time to end afterwards.
    const ENDING_NS: f64 = 100e3;
    let ending_ns = ENDING_NS * threads().map(|thread| f64::from(thread.threads)).sum::<f64>();
    let is_bound =
        |rank: &RankCpu| rank.usage.layout.cores == 1 && rank.usage.layout.host_cores > 1;
    let binding = if job.cpu.iter().flatten().any(is_bound) {
        "; they take turns on a rank that has only 1 core, so check the launcher's binding"
    } else {
        ""
    };
    (unseen_ns - ending_ns > all_ns / 4.0).then(|| {
        format!(
            "{} of the CPU time was on threads that ended before they were seen, so their number and their waits \
             for a core are unknown; keep a pool, or put a region in them{binding}",
            percent(unseen_ns / all_ns)
        )
    })
}
