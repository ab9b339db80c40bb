//! What findings have held back or left unexplained, so that having none never passes for health.

use mpiscope_core::{measure::usage::ThreadRole, profile::CommunicatorId};

use super::{
    finding::{Cause, Finding},
    noise::{slower_core, starved},
    words::in_function,
};
use crate::{
    blame::{Roles, Table},
    breakdown::{Accounts, Activity},
    crowding::Crowding,
    display::units::{duration, percent, plural},
    efficiency::Efficiency,
    job::{Job, greatest},
    tuning::{DRIFT, HICCUP_NS, LEAST_SHARE, MOST, THREAD_END_NS},
    usage::RankCpu,
};

pub fn all(accounts: &Accounts, roles: &Roles, tables: &[Table], found: &[Finding]) -> Vec<String> {
    let (job, efficiency) = (&accounts.job, Efficiency::of_run(accounts.job.profile));
    let (slow_core, excused_ns) = tables.iter().find_map(|it| on_slow_core(it, found)).unzip();
    let (repeat, repeated_ns) = tables.iter().find_map(repeated).unzip();
    let explained_ns = explained_ns(found, |cause| cause != Cause::Profiler)
        + excused_ns.unwrap_or(0.0)
        + repeated_ns.unwrap_or(0.0);
    let all = [
        missing_ranks(job),
        shared_cores(job),
        slow_core,
        repeat,
        apart(job, tables),
        by_design(accounts, &roles.servers, "there to serve the others"),
        by_design(accounts, &roles.edges, "at an edge, with fewer neighbours than the others"),
        efficiency.and_then(|efficiency| unexplained_mpi(tables, efficiency, explained_ns)),
        nameless_communicators(job),
        efficiency.and_then(|efficiency| unexplained_threads(job, efficiency, found)),
        unseen_threads(job),
    ];
    all.into_iter().flatten().collect()
}

fn missing_ranks(job: &Job) -> Option<String> {
    let (present, all) = (job.profile.ranks.count(), job.profile.expected_ranks);
    match job.profile.is_complete() {
        true => None,
        false if present < all => Some(format!(
            "findings cover only {present} of the {all} ranks, and the cause may lie on one that left no data"
        )),
        false => Some("findings cover the run only as far as it was saved".into()),
    }
}

fn shared_cores(job: &Job) -> Option<String> {
    let lack = Some(starved(job)).filter(|&share| share >= 2.0 * LEAST_SHARE);
    (lack.is_some() || Crowding::of(job.profile).is_some()).then(|| {
        let lack =
            lack.map(|share| format!(" (a rank had none for {:.0}% of the run)", 100.0 * share));
        format!(
            "smaller causes are held back, as there were too few cores to go round{}; \
             run with a core for each thread to see them",
            lack.unwrap_or_default()
        )
    })
}

/// With the cost that it excuses.
fn on_slow_core(Table { role, rows, .. }: &Table, found: &[Finding]) -> Option<(String, f64)> {
    rows.iter().filter(|row| row.cost_ns >= LEAST_SHARE * role.job.run_ns).find_map(|row| {
        let (rank, slower) = (row.late.as_ref()?.rank, slower_core(role, row)?);
        let is_told = found.iter().any(|it| it.rank == Some(rank.0) && it.cause == Cause::Work);
        let note = format!(
            "rank {rank} holds the others up for {}, but its core was {:.0}% slower than the mean one, \
             as on a shared machine; a longer run shows whether that lasts",
            duration(row.cost_ns),
            100.0 * slower
        );
        (slower > DRIFT && !is_told).then_some((note, row.cost_ns))
    })
}

/// With what it costs.
fn repeated(Table { role, repeats, .. }: &Table) -> Option<(String, f64)> {
    let (most, all_ns) =
        (greatest(repeats, |it| it.cost_ns)?, repeats.iter().map(|it| it.cost_ns).sum());
    let note = format!(
        "rank {} repeats alone, and only once, what all ranks do {}; that looks like a trial or a check, \
         and such phases leave {:.1} of the job's {} idle",
        most.rank,
        in_function(&most.routine),
        all_ns * role.ranks() / role.job.run_ns,
        plural(role.job.ranks as u32, "core"),
    );
    Some((note, all_ns))
}

fn apart(job: &Job, tables: &[Table]) -> Option<String> {
    let groups = || {
        tables.iter().filter_map(|Table { role, .. }| Some((role.group.as_ref()?, role.busy_ns())))
    };
    let ((most, most_ns), (least, least_ns)) =
        (greatest(groups(), |it| it.1)?, greatest(groups(), |it| -it.1)?);
    let difference = (most_ns - least_ns >= LEAST_SHARE * job.run_ns).then(|| {
        format!(
            "; {most} computes for a mean of {}, and {least} for {}",
            duration(most_ns),
            duration(least_ns)
        )
    });
    Some(format!(
        "ranks are compared only within their {} groups, so one group's waiting for another is no finding{}",
        tables.len(),
        difference.unwrap_or_default()
    ))
}

fn by_design(accounts: &Accounts, bins: &[usize], role: &str) -> Option<String> {
    let job = &accounts.job;
    let ranks = Some(job.rank_set(&mut bins.iter().copied())).filter(|ranks| !ranks.is_empty())?;
    let waiting_ns: f64 = bins.iter().map(|&at| accounts.of_bin(at)[Activity::Waiting]).sum();
    let (who, is) = if ranks.count() == 1 { ("rank", "is") } else { ("ranks", "are") };
    Some(format!(
        "{who} {ranks} {is} {role}, and so not compared with them; that leaves {:.1} of the job's {} idle by design",
        waiting_ns / job.run_ns,
        plural(job.ranks as u32, "core"),
    ))
}

fn nameless_communicators(job: &Job) -> Option<String> {
    let rows = job.profile.communicators();
    let others = rows.iter().find(|row| row.facts.id == CommunicatorId::OTHERS)?;
    (others.sums.total_ns > rows.iter().map(|row| row.sums.total_ns).sum::<u128>() / 2).then(|| {
        "there are too many communicators to tell apart, so groups of ranks may have been missed; name the lasting ones with MPI_Comm_set_name".into()
    })
}

fn explained_ns(found: &[Finding], counts: fn(Cause) -> bool) -> f64 {
    found.iter().filter(|finding| counts(finding.cause)).map(|finding| finding.cost_ns as f64).sum()
}

fn unexplained_mpi(tables: &[Table], efficiency: Efficiency, explained_ns: f64) -> Option<String> {
    let (role, job) = (&tables.first()?.role, tables.first()?.role.job);
    let in_mpi_ns = role.mean(|member| role.accounts.inside_mpi[role.positions[member]].busy());
    let lost_ns = if role.group.is_some() {
        (1.0 - efficiency.parallel) * job.run_ns
    } else {
        role.waiting_ns() + in_mpi_ns
    };
    let is_explained = explained_ns >= lost_ns / 2.0;
    (efficiency.parallel < MOST && lost_ns > (1.0 - MOST) * job.run_ns && !is_explained)
        .then_some(())?;
    let next = match () {
        () if job.run_ns < 2.0 * HICCUP_NS => "the run is too short to tell why",
        () if !job.profile.is_complete() => {
            "ranks may have been waiting for one that died or hung, as `mpiscope stuck` shows"
        }
        () if role.group.is_some() => "it includes the groups' waiting for each other",
        () if in_mpi_ns > lost_ns / 2.0 => {
            "it is mostly spent in MPI without waiting, so see the costliest calls and their bytes"
        }
        () if efficiency.load_balance < efficiency.communication => {
            "the ranks' work is uneven, so see the tree's balance column"
        }
        () => {
            "the ranks' work is even, and they wait for each other in turn, as when steps vary by chance"
        }
    };
    Some(format!(
        "parallel efficiency is only {}, and no finding explains most of that loss; {next}",
        percent(efficiency.parallel)
    ))
}

fn unexplained_threads(job: &Job, efficiency: Efficiency, found: &[Finding]) -> Option<String> {
    let threads = efficiency.threads?;
    let explained_ns =
        explained_ns(found, |cause| matches!(cause, Cause::Spinning | Cause::NoCore));
    if threads < MOST && explained_ns < (1.0 - threads) * job.profile.compute.mean() / 2.0 {
        return Some(format!(
            "thread efficiency is only {}, and no finding explains most of that loss; see how many cores each region keeps busy",
            percent(threads)
        ));
    }
    job.profile.sampling().method.is_none().then(|| {
        "without call stacks, a pool's threads that spin look busy, so their idle time is unseen; \
         run with MPISCOPE_SAMPLE=on or OMP_WAIT_POLICY=passive"
            .into()
    })
}

fn unseen_threads(job: &Job) -> Option<String> {
    let threads = || job.cpu.iter().flatten().flat_map(|rank| &rank.usage.layout.threads);
    let all_ns: f64 = threads().map(|thread| thread.cpu_ns as f64).sum();
    let unseen = threads().filter(|thread| thread.role == ThreadRole::Unseen);
    let unseen_ns: f64 = unseen.map(|thread| thread.cpu_ns as f64).sum();
    let ending_ns = THREAD_END_NS * threads().map(|thread| f64::from(thread.threads)).sum::<f64>();
    let is_bound =
        |rank: &RankCpu| rank.usage.layout.cores == 1 && rank.usage.layout.host_cores > 1;
    let binding = if job.cpu.iter().flatten().any(is_bound) {
        "; they take turns on a rank that has only 1 core, so check the launcher's binding"
    } else {
        ""
    };
    (unseen_ns - ending_ns > (1.0 - MOST) * all_ns).then(|| {
        format!(
            "{} of the CPU time was on threads that ended before they were seen, so their number and their waits \
             for a core are unknown; keep a pool, or put a region in them{binding}",
            percent(unseen_ns / all_ns)
        )
    })
}
