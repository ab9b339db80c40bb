//! Runs with nothing to mend raise nothing.

use mpiscope_analysis::{
    findings::{FindingKind, findings},
    summary::summarise,
};
use mpiscope_core::profile::{Bytes, Flow, Rank};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::simulation::{MS, Simulation, US, one, rounds};

#[test]
fn empty_and_very_short_runs() {
    assert_eq!(Simulation::new(1).findings(), []);
    assert_eq!(Simulation::new(3).findings(), []);
    assert_eq!(rounds(4, 3, |job, _| job.work("solve/step", one(1, 3 * MS, US))).findings(), []);
}

#[test]
fn one_stall_of_a_busy_machine() {
    let job = rounds(2, 50, |job, round| {
        job.work("solve/step", one(1, if round == 7 { 45 * MS } else { 2 * MS }, 2 * MS));
    });
    assert_eq!(job.findings(), []);
}

#[test]
fn ranks_that_other_programs_keep_from_their_cores() {
    for region in ["", "solve/step"] {
        let mut job = rounds(2, 100, |job, round| job.work(region, one(round % 2, 3 * MS, MS)));
        job.ranks[0].facts.starved_percent = 35;
        assert_eq!(job.findings(), []);
    }
}

#[test]
fn different_tasks_of_equal_length() {
    let job = rounds(4, 20, |job, _| {
        job.work("ocean", |rank| if rank < 2 { 20 * MS } else { 0 });
        job.work("air", |rank| if rank < 2 { 0 } else { 20 * MS });
    });
    assert_eq!(job.findings(), []);
}

/// Three ranks in a line, which pack for 20 ms for each neighbour.
fn open_line(cells_ns: impl Fn(usize) -> u64) -> Simulation {
    let mut job = rounds(3, 20, |job, _| {
        job.work("solve/cells", &cells_ns);
        job.work("solve/pack", one(1, 40 * MS, 20 * MS));
    });
    for (from, to) in [(0, 1), (1, 0), (1, 2), (2, 1)] {
        job.ranks[from].sent(Rank(to), Flow { count: 20, bytes: 20 << 20 });
    }
    job
}

#[test]
fn ranks_at_an_edge_are_described_unless_their_own_work_is_uneven() {
    let profile = open_line(|_| 60 * MS).finish();
    assert_eq!(findings(&profile), []);
    let caveats = summarise(&profile).caveats.join("\n");
    assert!(caveats.contains("ranks 0, 2 are at an edge"), "{caveats}");
    assert!(caveats.contains("leaves 0.4 of the job's 3 cores idle"), "{caveats}");

    open_line(one(1, 120 * MS, 60 * MS)).only_finding(
        FindingKind::LoadImbalance,
        Some(1),
        "solve/cells",
    );
}

#[test]
fn calls_that_are_slow_on_all_ranks_at_once() {
    let job = rounds(4, 64, |job, round| job.work("solve/level", |_| (50 * MS) >> (round % 8)));
    assert_eq!(job.findings(), []);
}

#[test]
fn bulk_transfers() {
    let mut job = Simulation::new(2);
    for ns in (80..130).map(|percent| percent * 100 * US) {
        job.calls(0, "MPI_Send", 1, ns, Some(Bytes::outgoing(32 << 20)));
        job.calls(1, "MPI_Recv", 1, ns, Some(Bytes::incoming(32 << 20)));
    }
    assert_eq!(job.findings(), []);
}

#[test]
fn checkpoints_taken_at_different_moments() {
    let mut job = Simulation::new(2);
    job.work("solve", one(0, 900 * MS, 400 * MS));
    let mut profile = job.finish();
    profile.ended_normally = false;
    assert_eq!(findings(&profile), []);
}

#[test]
fn more_ranks_than_cores_get_a_warning() {
    let warnings = |masks: &[u64]| {
        let mut job = Simulation::new(masks.len() as u32);
        job.ranks.iter_mut().zip(masks).for_each(|(rank, &mask)| rank.facts.cpus = vec![mask]);
        summarise(&job.finish()).warnings
    };
    assert_eq!(
        warnings(&[0b11; 3]),
        ["more ranks than cores: 3 ranks share 2 cores on node00, so the timings are suspect"]
    );
    assert_eq!(warnings(&[0b1, 0b1, 0b1110]).len(), 1, "two ranks are bound to one core");
    assert_eq!(warnings(&[0b01, 0b10, 0b11]).len(), 1);
    for roomy in [&[0b01, 0b10][..], &[0b1111; 8], &[0; 3]] {
        assert_eq!(warnings(roomy), [""; 0]);
    }
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn equal_work_that_scatters_by_a_tenth(size in 2..9_u32, noise in prop::collection::vec(90..110_u64, 499)) {
        let mut noise = noise.into_iter().cycle();
        let job = rounds(size, 30, |job, _| {
            for region in ["solve/a", "solve/b", "c"] {
                job.work(region, |_| noise.next().unwrap() * 50 * US);
            }
        });
        prop_assert_eq!(job.findings(), []);
    }

    #[test]
    fn no_lost_time_is_counted_twice(times in prop::collection::vec([0..30_u64, 0..30, 0..30, 0..30], 1..6)) {
        let profile = rounds(4, 12, |job, round| {
            for (region, times) in times.iter().enumerate() {
                job.work(&format!("r{region}"), |rank| times[(rank + round * (region % 2)) % 4] * MS);
                if region % 3 == 0 {
                    job.collective("MPI_Barrier");
                }
            }
        })
        .finish();
        let claimed_ns: u64 = findings(&profile).iter().map(|finding| finding.cost_ns).sum();
        prop_assert!(claimed_ns <= profile.measured.max.value - profile.compute.whole_mean());
    }
}
