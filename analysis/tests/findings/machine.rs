//! Findings about cores, threads and memory.

use mpiscope_analysis::{
    findings::FindingKind::*,
    summary::{Summary, summarise},
};
use mpiscope_core::{
    measure::core_speed::CoreProbes,
    measure::usage::{Descheduled, PathUsage, ThreadLayout, ThreadRole, ThreadUsage, Usage},
    profile::Rank,
};

use crate::simulation::{MS, Simulation, assert_near, causes, one, rounds};

/// Gives each rank a pool of this size and these CPUs, on hosts of 16 cores.
fn equip(job: &mut Simulation, pool: u32, cpus: impl Fn(usize) -> u64) {
    for (rank, builder) in job.ranks.iter_mut().enumerate() {
        let main = ThreadUsage { role: ThreadRole::Main, threads: 1, ..ThreadUsage::default() };
        let layout = ThreadLayout {
            rank: Rank(rank as u32),
            cores: cpus(rank).count_ones(),
            host_cores: 16,
            pool,
            threads: vec![main],
        };
        builder.facts.cpus = vec![cpus(rank)];
        builder.run.mpi_library = Some("Open MPI v5".into());
        *builder.facts.usage_mut() = Some(Usage {
            ranks: 1,
            descheduled: Some(Descheduled::default()),
            layout,
            ..Usage::default()
        });
    }
}

fn usage(job: &mut Simulation, rank: usize) -> &mut Usage {
    job.ranks[rank].facts.usage_mut().as_mut().unwrap()
}

/// Books CPU time of the main thread and of workers to all of a region's time.
fn used(
    job: &mut Simulation,
    rank: usize,
    region: &str,
    [main_ms, workers_ms]: [u64; 2],
    grown_bytes: u64,
) {
    let builder = &mut job.ranks[rank];
    let (node, bin) = (builder.node(region), builder.bin());
    let (wall_ns, cpu_ns) = (builder.measures(node).sums.main_ns, (main_ms + workers_ms) * MS);
    *builder.parts(node).usage_mut() =
        vec![(bin, PathUsage { wall_ns, cpu_ns, main_cpu_ns: main_ms * MS, grown_bytes })];
    usage(job, rank).cpu_ns += cpu_ns;
    usage(job, rank).workers_cpu_ns += workers_ms * MS;
}

/// Two ranks, with 600 ms in `assemble` and 400 ms in `smooth`.
fn two_regions(
    pool: u32,
    cpus: impl Fn(usize) -> u64,
    assemble: [u64; 2],
    smooth: [u64; 2],
) -> Simulation {
    let mut job = rounds(2, 10, |job, _| {
        job.work("assemble", |_| 60 * MS);
        job.work("smooth", |_| 40 * MS);
    });
    equip(&mut job, pool, cpus);
    for rank in 0..2 {
        used(&mut job, rank, "assemble", assemble, 0);
        used(&mut job, rank, "smooth", smooth, 0);
    }
    job
}

fn four_each(rank: usize) -> u64 {
    0xf << (4 * rank)
}

#[test]
fn an_even_pool_and_a_single_thread_on_a_big_node_are_healthy() {
    let even = summarise(&two_regions(4, four_each, [0, 2280], [0, 1520]).finish());
    assert_eq!((even.findings.len(), even.caveats.len()), (0, 1));
    assert!(even.caveats[0].starts_with("without call stacks, a pool's threads that spin"));
    assert!((even.efficiency.unwrap().threads.unwrap() - 0.95).abs() < 1e-3);
    assert_eq!(even.path(&["smooth"]).unwrap().busy_cores, Some(3.8));

    let single = summarise(&two_regions(1, |_| 0xffff, [600, 0], [400, 0]).finish());
    assert_eq!(
        (single.findings.len(), single.caveats.len(), single.efficiency.unwrap().threads),
        (0, 0, None)
    );
}

#[test]
fn a_region_that_leaves_the_pool_idle_is_named_with_its_remedy() {
    for (assemble, remedy) in
        [([0, 600], "smaller pieces"), ([600, 0], "The main thread works alone")]
    {
        let finding = two_regions(4, four_each, assemble, [0, 1600])
            .only_finding(IdleCores, None, "assemble");
        assert_near(finding.cost_ns, 450 * MS);
        assert!(
            finding.text.contains("for 75% of 600 ms") && finding.text.contains(remedy),
            "{finding:?}"
        );
    }
}

#[test]
fn a_rank_that_is_late_for_its_idle_pool_gets_one_finding() {
    let mut job = rounds(2, 10, |job, _| job.work("assemble", one(1, 80 * MS, 20 * MS)));
    equip(&mut job, 4, four_each);
    (0..2).for_each(|rank| used(&mut job, rank, "assemble", [0, 800], 0));
    assert_near(job.only_finding(IdleCores, Some(1), "assemble").cost_ns, 600 * MS);
}

#[test]
fn crowded_threads_are_told_their_cause() {
    type Cpus = fn(usize) -> u64;
    let cases: [(Cpus, Option<u32>, u32, &str); 4] = [
        (
            |rank| 1 << rank,
            None,
            16,
            "Its 4 threads are bound to 1 core of the host's 16. Launch with `mpirun --map-by slot:PE=4`",
        ),
        (|_| 0xf, None, 16, "Ranks 0-1 overlap, with 8 threads on 4 cores. Launch with"),
        (|_| 0xf, None, 4, "Ranks 0-1 overlap, with 8 threads on 4 cores. Start fewer threads"),
        (four_each, Some(1), 16, "A container's quota of 1 core serves 8 threads"),
    ];
    for (cpus, quota, host_cores, cause) in cases {
        let mut job = two_regions(4, cpus, [0, 600], [0, 400]);
        for rank in 0..2 {
            let usage = usage(&mut job, rank);
            usage.descheduled = Some(Descheduled { main_ns: 0, workers_ns: 3000 * MS });
            (usage.layout.cores, usage.layout.host_cores) =
                (quota.unwrap_or(usage.layout.cores), host_cores);
        }
        let finding = job.only_finding(CrowdedCores, None, "");
        assert_near(finding.cost_ns, 750 * MS);
        assert!(finding.text.contains(cause), "{finding:?}");
    }
}

#[test]
fn a_quota_that_bound_ranks_share_is_told() {
    let mut job = rounds(2, 10, |job, _| job.work("solve", |_| 100 * MS));
    equip(&mut job, 1, |rank| 1 << rank);
    for rank in 0..2 {
        usage(&mut job, rank).descheduled = Some(Descheduled { main_ns: 500 * MS, workers_ns: 0 });
        job.ranks[rank].facts.activity_mut().get_or_insert_default().quota_cores = Some(1);
    }
    let finding = job.only_finding(CrowdedCores, None, "");
    assert_near(finding.cost_ns, 500 * MS);
    assert!(finding.text.contains("A container's quota of 1 core serves 2 threads"), "{finding:?}");
}

#[test]
fn a_rank_without_its_core_is_not_said_to_have_more_work() {
    let mut job = rounds(2, 10, |job, _| {
        ["a", "b", "c"].into_iter().for_each(|region| job.work(region, one(1, 40 * MS, 20 * MS)))
    });
    equip(&mut job, 1, |rank| 1 << rank);
    usage(&mut job, 1).descheduled = Some(Descheduled { main_ns: 600 * MS, workers_ns: 0 });
    let finding = job.only_finding(CrowdedCores, Some(1), "");
    assert_near(finding.cost_ns, 600 * MS);
    assert!(finding.text.contains("Another program or a hypervisor took its core"), "{finding:?}");
}

#[test]
fn ranks_that_lose_their_cores_while_they_wait_are_not_promised_that_wait() {
    let mut job = rounds(2, 10, |job, round| {
        for (rank, region) in ["first", "second"].into_iter().enumerate() {
            job.work(region, one(rank, 100 * MS, MS));
            job.collective("MPI_Barrier");
        }
        job.work("scatter", one(round % 2, 40 * MS, MS));
    });
    equip(&mut job, 1, |rank| 1 << rank);
    job.ranks.iter_mut().for_each(|rank| rank.facts.starved_percent = 26);
    let found = job.findings();
    let mut first = causes(&found[..2]);
    first.sort_by_key(|it| it.1);
    let late = |rank, region: &str| (LoadImbalance, Some(rank), region.into());
    assert_eq!(first, [late(0, "first"), late(1, "second")]);
    // Only the scatter's waiting could have come from a lost core.
    assert!(found[2..].iter().all(|it| it.cost_ns <= 200 * MS), "{found:#?}");
}

#[test]
fn a_rank_with_time_to_spare_loses_nothing_without_its_core() {
    let mut job = rounds(2, 10, |job, _| job.work("solve/step", one(1, 100 * MS, 40 * MS)));
    equip(&mut job, 1, |rank| 1 << rank);
    usage(&mut job, 0).descheduled = Some(Descheduled { main_ns: 200 * MS, workers_ns: 0 });
    job.only_finding(LoadImbalance, Some(1), "solve/step");
}

#[test]
fn a_rank_that_needs_far_more_memory_is_named_with_the_region() {
    for (most_mib, is_found) in [(900, true), (140, false)] {
        let mut job = two_regions(1, four_each, [600, 0], [400, 0]);
        for (rank, mib) in [(0, 100), (1, most_mib)] {
            usage(&mut job, rank).peak_memory_bytes = Some(mib << 20);
            used(&mut job, rank, "assemble", [600, 0], 80 << 20);
            used(&mut job, rank, "smooth", [400, 0], (mib - 100) << 20);
        }
        let expected =
            Vec::from_iter(is_found.then(|| (UnevenMemory, Some(1), "smooth".to_string())));
        assert_eq!(causes(&job.findings()), expected);
    }
}

fn probe(job: &mut Simulation, probe_ns: [u64; 2]) {
    let weight_us = job.end_ns() / 1000;
    for (rank, ns) in job.ranks.iter_mut().zip(probe_ns) {
        rank.facts.set_probes(CoreProbes { weight_us, weighted_ns: weight_us * ns });
    }
}

/// Rank 1 works for 14 ms a step where rank 0 does for 10, and their probes take these times.
fn with_probes(steps: usize, probe_ns: [u64; 2]) -> Summary {
    let mut job = rounds(2, steps, |job, _| job.work("solve", one(1, 14 * MS, 10 * MS)));
    probe(&mut job, probe_ns);
    summarise(&job.finish())
}

#[test]
fn a_core_that_is_slower_for_seconds_is_a_note_and_one_that_stays_so_a_finding() {
    let brief = with_probes(200, [500, 700]);
    assert_eq!(brief.findings, []);
    let note = "rank 1 holds the others up for 400 ms, but its core was 17% slower";
    assert!(brief.caveats[0].starts_with(note), "{:?}", brief.caveats);
    for (summary, words) in [
        (with_probes(2000, [500, 700]), "Its core took 17% longer"),
        (with_probes(200, [500, 500]), "so it has more work"),
    ] {
        assert!(summary.findings[0].evidence.contains(words), "{:?}", summary.findings);
        assert_eq!(summary.caveats, [""; 0]);
    }
}

#[test]
fn a_slower_core_excuses_only_the_places_that_it_has_slowed() {
    let mut job = rounds(2, 200, |job, _| {
        job.work("solve", one(1, 10 * MS + MS / 100, 10 * MS));
        job.work("rehash", one(1, 4 * MS, 0));
    });
    probe(&mut job, [500, 700]);
    assert_near(job.only_finding(LoadImbalance, Some(1), "rehash").cost_ns, 400 * MS);
}

#[test]
fn polls_transfer_for_no_longer_than_their_thread_has_had_a_core() {
    // Both ranks poll at once, so their loops alone don't look like waiting.
    let mut job = Simulation::new(2);
    (0..2).for_each(|rank| job.calls(rank, "MPI_Test", 250, 2 * MS, None));
    equip(&mut job, 1, |rank| 1 << rank);
    (0..2).for_each(|rank| usage(&mut job, rank).cpu_ns = 30 * MS);
    let breakdown = summarise(&job.finish()).breakdown;
    assert_near(breakdown.transfer_ns, 2 * 30 * MS);
}

#[test]
fn a_rank_works_for_no_longer_than_it_has_had_a_core() {
    let mut job = rounds(2, 100, |job, _| job.work("solve", |_| 5 * MS));
    equip(&mut job, 1, |rank| 1 << rank);
    (0..2).for_each(|rank| usage(&mut job, rank).cpu_ns = 100 * MS);
    let breakdown = summarise(&job.finish()).breakdown;
    assert_near(breakdown.working_ns, 2 * 100 * MS);
}

#[test]
fn the_profilers_interruptions_count_for_the_ranks_that_they_hold_up() {
    let stated_ns = |steps: u64, scatter_percent: u64| {
        let mut job = rounds(2, steps as usize, |job, step| {
            let ns = 700 * MS / steps;
            job.work("", one(step % 2, ns, ns - ns * scatter_percent / 100))
        });
        equip(&mut job, 1, |rank| 1 << rank);
        for rank in 0..2 {
            job.ranks[rank].facts.activity_mut().get_or_insert_default();
            (usage(&mut job, rank).profiler_ns, job.ranks[rank].run.event_cost_ns) = (10 * MS, 0);
        }
        summarise(&job.finish()).overhead_wall_ns
    };
    // A tenth of the steps have one on each rank, so 19% have one on either. It takes 100 µs, and the
    // mean wait 70.
    assert_near(stated_ns(1000, 20), 20 * MS + 18 * MS * 100 / 170);
    assert_near(stated_ns(10, 20), 20 * MS);
    assert_near(stated_ns(1000, 0), 20 * MS);
}
