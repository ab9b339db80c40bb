//! Findings about the calls themselves.

use mpiscope_analysis::{findings::FindingKind::*, summary::summarise};
use mpiscope_core::{
    measure::polls::PollLoop,
    profile::{Bytes, CodeRow, CodeSums, Flow, Place, Rank, Stack},
};

use crate::simulation::{MS, Simulation, US, assert_near, one};

#[test]
fn a_flood_of_tiny_messages_is_one_finding_for_both_ends() {
    let mut job = Simulation::new(2);
    job.work("solve", |_| 200 * MS);
    job.calls(0, "flood/MPI_Send", 500_000, 600, Some(Bytes::outgoing(8)));
    job.calls(1, "flood/MPI_Recv", 500_000, 600, Some(Bytes::incoming(8)));
    let finding = job.only_finding(TinyMessages, Some(0), "flood/MPI_Send");
    assert_near(finding.cost_ns, 300 * MS);
    assert!(finding.text.contains("500000 calls in flood/MPI_Send send 8 B each"), "{finding:?}");
}

#[test]
fn spinning_for_a_late_rank_blames_that_rank_and_not_the_loop() {
    let mut job = Simulation::new(2);
    job.work("produce", one(0, 400 * MS, 0));
    for _ in 0..1000 {
        job.calls(1, "spin/MPI_Test", 2_000, 90, None);
        job.work("spin", one(1, 220 * US, 0));
    }
    let finding = job.only_finding(BusyPolling, Some(0), "produce");
    assert!(finding.text.contains("by polling in spin/MPI_Test (2000000 calls)"), "{finding:?}");
}

#[test]
fn polling_too_often_is_its_own_cause() {
    let mut job = Simulation::new(2);
    job.work("solve", |_| 900 * MS);
    (0..2).for_each(|rank| job.calls(rank, "solve/MPI_Iprobe", 1_000_000, 200, None));
    job.only_finding(BusyPolling, None, "solve/MPI_Iprobe");
}

#[test]
fn polls_cost_the_run_nothing_while_they_wait_for_another_rank() {
    let stated_ns = |work_ns, polling: &[usize]| {
        let mut job = Simulation::new(2);
        job.work("", one(0, work_ns, 0));
        for &rank in polling {
            job.calls(rank, "MPI_Iprobe", 10_000_000, 40, None);
            let node = job.ranks[rank].node("MPI_Iprobe");
            let loops =
                vec![(rank as u16, PollLoop { spinning_ns: 400 * MS, ..PollLoop::default() })];
            *job.ranks[rank].parts(node).poll_loops_mut() = loops;
            *job.ranks[rank].parts(node).untimed_polls_mut() = 10_000_000;
        }
        summarise(&job.finish()).overhead_wall_ns
    };
    assert_eq!(stated_ns(400 * MS, &[1]), 0);
    // An untimed poll costs a fifth of a region's 35 ns.
    assert_near(stated_ns(0, &[0, 1]), 20_000_000 * 7);
}

#[test]
fn a_poll_costs_half_of_the_time_until_the_next_within_a_fifth_and_a_half_of_a_region() {
    let stated_ns = |between_ns: u64| {
        let mut job = Simulation::new(1);
        job.work("", |_| 10 * MS * between_ns);
        job.calls(0, "MPI_Iprobe", 10_000_000, 40, None);
        let node = job.ranks[0].node("MPI_Iprobe");
        let loops = PollLoop { chores_ns: 10 * MS * between_ns, ..PollLoop::default() };
        *job.ranks[0].parts(node).poll_loops_mut() = vec![(0, loops)];
        *job.ranks[0].parts(node).untimed_polls_mut() = 10_000_000;
        summarise(&job.finish()).overhead_wall_ns
    };
    for (between_ns, all_ms) in [(10, 70), (20, 100), (100, 175)] {
        assert_near(stated_ns(between_ns), all_ms * MS);
    }
}

#[test]
fn an_occasional_poll_is_fine() {
    let mut job = Simulation::new(2);
    job.work("solve", |_| 900 * MS);
    (0..2).for_each(|rank| job.calls(rank, "solve/MPI_Iprobe", 10_000, 200, None));
    assert_eq!(job.findings(), []);
}

#[test]
fn a_region_as_short_as_its_recording_is_named() {
    let mut job = Simulation::new(1);
    job.calls(0, "solve/cell", 10_000_000, 50, None);
    job.calls(0, "solve/row", 100_000, 5 * US, None);
    assert_eq!(job.only_finding(ShortRegion, None, "solve/cell").cost_ns, 35 * 10_100_000);
}

/// Both ranks work for 400 ms, and then take 300 ms to move 1 GiB in these calls.
fn moving_data(path: &str) -> Simulation {
    let mut job = Simulation::new(2);
    job.work("solve", |_| 400 * MS);
    for rank in 0..2 {
        let bytes = Bytes { incoming: 32 << 20, outgoing: 32 << 20 };
        job.calls(rank, path, 30, 10 * MS, Some(bytes));
    }
    job
}

#[test]
fn an_exchange_whose_data_moves_in_the_wait_does_not_overlap() {
    let finding =
        moving_data("halo/MPI_Waitall").only_finding(SlowTransfer, None, "halo/MPI_Waitall");
    assert_near(finding.cost_ns, 300 * MS);
    assert!(finding.text.contains("overlaps with no work"), "{finding:?}");
}

#[test]
fn a_transfer_is_placed_in_the_caller_of_a_helper_that_other_regions_use_too() {
    let mut job = moving_data("halo/MPI_Waitall");
    for rank in 0..2 {
        job.calls(rank, "edges/MPI_Waitall", 30, US, None);
        for (region, each_ns) in [("halo", 10 * MS), ("edges", US)] {
            let place = |name: &str| Place { function: Some(name.into()), ..Place::default() };
            let stack = Stack([place("exchange"), place(&format!("update_{region}"))].into());
            let sums = CodeSums {
                count: 30,
                ns: 30 * each_ns,
                main_ns: 30 * each_ns,
                ..CodeSums::default()
            };
            let builder = &mut job.ranks[rank];
            let (node, bins) =
                (builder.node(&format!("{region}/MPI_Waitall")), vec![(builder.bin(), sums)]);
            builder.parts(node).sites_mut().push(CodeRow { stack, bins, ..CodeRow::default() });
        }
    }
    let headline = job.only_finding(SlowTransfer, None, "halo/MPI_Waitall").headline;
    assert_eq!(headline, "A nonblocking exchange in update_halo overlaps with no work.");
}

#[test]
fn a_collective_is_named_if_most_of_its_blocks_stay_on_their_rank() {
    let with_own_share = |percent: u64| {
        let mut job = moving_data("sort/MPI_Alltoallv");
        for (rank, from) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let bytes = if rank == from { percent } else { 100 - percent } << 20;
            job.ranks[rank].received_blocks(Rank(from as u32), Flow { count: 30, bytes });
        }
        job
    };
    let finding = with_own_share(90).only_finding(SlowTransfer, None, "sort/MPI_Alltoallv");
    assert_near(finding.cost_ns, 270 * MS);
    assert!(finding.text.contains("mostly sends each rank its own data"), "{finding:?}");
    assert_eq!(with_own_share(50).findings(), []);
}
