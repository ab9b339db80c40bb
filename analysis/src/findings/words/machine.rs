//! The words for cores, pools and our own recording.

use mpiscope_core::{
    process::{add_cpus, count_cpus},
    profile::{RankBin, RankSet},
};

use super::names::{self, Words, in_path, in_place};
use crate::{
    blame::{Blame, Role},
    breakdown::Activity,
    crowding::overlapping,
    display::units::{count, duration, plural},
    findings::shape::Shape,
    job::{Job, greatest, share},
    tuning::MOST,
    usage::RankCpu,
};

/// The bin of the late rank, or else of the one that has most of an activity.
fn worst(role: &Role, row: &Blame, activity: Activity) -> usize {
    let most =
        || greatest(role.members(), |&it| role.accounts.outside_mpi[role.positions[it]][activity]);
    role.positions[row.late.as_ref().map(|late| late.member).or_else(most).unwrap_or(0)]
}

pub fn crowded_cores(role: &Role, row: &Blame, shape: &Shape) -> Words {
    let (job, at) = (role.job, worst(role, row, Activity::NoCore));
    let times = role.accounts.outside_mpi[at];
    let [lost, all] = [times[Activity::NoCore], times.total()].map(duration);
    let (why, advice) = job.cpu[at].map_or_else(
        || ("What took it is unknown.".into(), "See what else runs on the host.".into()),
        |rank| cause_and_remedy(job, &rank),
    );
    let RankBin { first_rank: rank, starved_percent, .. } = job.profile.bins[at];
    let is_mostly_in_mpi =
        f64::from(starved_percent) / 100.0 * job.run_ns > 2.0 * times[Activity::NoCore];
    let in_all = if is_mostly_in_mpi {
        format!(", and for {starved_percent}% of the whole run")
    } else {
        String::new()
    };
    let who = if shape.rank.is_some() { "It".into() } else { format!("Rank {rank}") };
    Words {
        headline: format!("{} waits for a core.", names::who(role, shape.rank)),
        evidence: vec![format!("{who} has none for {lost} of its {all} outside MPI{in_all}."), why],
        advice,
    }
}

fn demand(bin: &RankBin) -> u32 {
    bin.usage().map_or(1, |usage| usage.layout.pool.max(1))
}

fn cause_and_remedy(job: &Job, rank: &RankCpu) -> (String, String) {
    let (layout, threads) = (&rank.usage.layout, demand(rank.bin));
    let (bound_to, cores) = (count_cpus(&rank.bin.cpus), plural(layout.cores, "core"));
    let neighbours: Vec<&RankBin> = overlapping(job.profile, rank.bin).collect();
    let (mut shared_cpus, mut all_threads) = (rank.bin.cpus.clone(), threads);
    for other in &neighbours {
        add_cpus(&mut shared_cpus, &other.cpus);
        all_threads = all_threads.saturating_add(demand(other));
    }
    let shared = count_cpus(&shared_cpus);
    let on_host = job.profile.bins.iter().filter(|bin| bin.host == rank.bin.host);
    let on_host =
        on_host.fold(0_u32, |sum, bin| sum.saturating_add(demand(bin).saturating_mul(bin.ranks)));
    let quota = rank
        .bin
        .activity()
        .and_then(|it| it.quota_cores)
        .or((layout.cores < bound_to).then_some(layout.cores));
    let fewer = "fewer threads, as with RAYON_NUM_THREADS or OMP_NUM_THREADS";
    let rebind = match on_host > layout.host_cores {
        true => format!(
            "Start {fewer}. On hosts with {on_host} cores, launch with {}.",
            binding_flags(job, threads)
        ),
        false => format!("Launch with {}.", binding_flags(job, threads)),
    };
    if let Some(quota) = quota.filter(|&quota| on_host > quota) {
        let why = format!(
            "A container's quota of {} serves {}.",
            plural(quota, "core"),
            plural(on_host, "thread")
        );
        (why, format!("Raise the quota, or start fewer ranks or {fewer}."))
    } else if threads > bound_to && (1..layout.host_cores).contains(&bound_to) {
        let why = format!(
            "Its {threads} threads are bound to {cores} of the host's {}.",
            layout.host_cores
        );
        (why, format!("{rebind} See that no taskset or OMP_PROC_BIND narrows that."))
    } else if !neighbours.is_empty() && all_threads > shared {
        let ranks: RankSet =
            neighbours.iter().chain([&rank.bin]).map(|bin| bin.first_rank).collect();
        let remedy = match shared < layout.host_cores {
            true => rebind,
            false if threads > 1 => format!("Start {fewer}, or fewer ranks on each host."),
            false => "Start fewer ranks on each host.".into(),
        };
        (
            format!(
                "Ranks {ranks} overlap, with {all_threads} threads on {}.",
                plural(shared, "core")
            ),
            remedy,
        )
    } else if threads > bound_to && bound_to > 0 {
        (
            format!("Its {threads} threads share the host's {cores}."),
            format!("Start {fewer}, or use a larger host."),
        )
    } else if layout.pool == 1
        && rank.usage.workers_cpu_ns as f64 > (1.0 - MOST) * rank.usage.cpu_ns as f64
    {
        let why = "Its own short-lived threads took its core, or another program did.";
        (
            why.into(),
            "Keep a pool with one thread for each core, and see what else runs on the host.".into(),
        )
    } else {
        let or_else =
            if neighbours.is_empty() { "" } else { ", unless the kernel put two ranks on one" };
        let also = if neighbours.is_empty() { "" } else { " Bind the ranks too." };
        let remedy = format!(
            "See what else runs on the host, or ask for it alone (`srun --exclusive`).{also}"
        );
        (format!("Another program or a hypervisor took its core{or_else}."), remedy)
    }
}

/// Those that give each rank this many cores of its own.
fn binding_flags(job: &Job, cores: u32) -> String {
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

pub fn idle_cores(role: &Role, row: &Blame, shape: &Shape) -> Words {
    let (job, at) = (role.job, worst(role, row, Activity::IdlePool));
    let top = row.places.iter().find(|place| place.path == shape.path);
    let place = top.map_or_else(|| in_path(job, shape.path), |place| in_place(job, place));
    let times = role.accounts.of_path(shape.path)[at];
    let (idle_ns, all_ns) =
        (times[Activity::IdlePool], times[Activity::IdlePool] + times[Activity::Working]);
    let pool = job.cpu[at].map_or(1, |rank| rank.pool());
    let used = format!(
        "Its pool of {pool} threads spins or sleeps for {} of {} {}.",
        names::percent(share(idle_ns, all_ns)),
        duration(all_ns),
        in_path(job, shape.path),
    );
    // A worker that spins has CPU time too, so samples go first.
    let (parts, mut cpu) = (job.profile.parts_of(shape.path), [0.0; 2]);
    parts.stacks().each_stack(&mut |frames, bins| {
        let function = top.and_then(|place| place.function.as_ref()?.function.as_deref());
        let own = frames.iter().rfind(|frame| frame.role == Default::default());
        for (_, sums) in
            bins.iter().filter(|_| own.is_some_and(|it| it.place.function.as_deref() == function))
        {
            cpu = [cpu[0] + sums.main_ns as f64, cpu[1] + sums.ns as f64];
        }
    });
    for (_, usage) in parts.usage().iter().filter(|_| top.is_none_or(|it| it.function.is_none())) {
        cpu = [cpu[0] + usage.main_cpu_ns as f64, cpu[1] + usage.cpu_ns as f64];
    }
    let (why, advice) = match share(cpu[0], cpu[1]) >= MOST {
        true => ("The main thread works alone there.", "Give that work to the pool."),
        false => (
            "The work is uneven among its threads, or partly serial.",
            "Split it into more and smaller pieces.",
        ),
    };
    Words {
        headline: format!("{} leaves its pool idle {place}.", names::who(role, shape.rank)),
        evidence: vec![used, why.into()],
        advice: advice.into(),
    }
}

pub fn recording(role: &Role, row: &Blame) -> Words {
    let (job, costs) = (role.job, &role.accounts.costs);
    let calls = job.tree.children(row.path()).filter(|&child| job.is_in_mpi(Some(child)));
    let costliest =
        greatest(row.path().into_iter().chain(calls), |&it| costs.delay_of_path_ns(job.node(it)));
    let Some((path, node)) = costliest.map(|index| (Some(index), job.node(index))) else {
        return Words {
            headline: "the profiler's readings and threads take long.".into(),
            evidence: vec![format!("They take {} of each rank.", duration(row.cost_ns))],
            advice: "Run with MPISCOPE_SAMPLE=off.".into(),
        };
    };
    let extra = node.parts.recording();
    let (times, what, advice) = match u128::from(extra.entries) {
        _ if node.label.is_mpi() => {
            (node.sums.calls, "calls", "Make fewer, or leave them out with MPISCOPE_FUNCTIONS.")
        }
        entries if entries <= 2 * node.sums.calls => {
            (node.sums.calls, "calls", "Give it a higher level, or annotate the loop around it.")
        }
        entries if extra.on_workers > extra.on_main && node.sums.main_ns > 0 => (
            entries,
            "entries on worker threads",
            "Enter the caller's span once for each chunk, as with rayon's `for_each_init`.",
        ),
        entries => {
            (entries, "entries", "Give it a higher level, or annotate the code that polls it.")
        }
    };
    let [each, cost] =
        [node.sums.total_ns, costs.of_path_ns(node)].map(|ns| duration(ns as f64 / times as f64));
    Words {
        headline: format!("the time {} is too short to measure.", in_path(job, path)),
        evidence: vec![format!(
            "Its {} {what} take {each} each, and recording one takes about {cost}.",
            count(times)
        )],
        advice: advice.into(),
    }
}
