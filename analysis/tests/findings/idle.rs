//! Idle time is what a call took beyond a ready transfer.

use mpiscope_analysis::{
    idle::{Network, TransferBaseline},
    report::{Length, text},
    summary::summarise,
};
use mpiscope_core::profile::{Bytes, Profile};

use crate::simulation::{MS, Simulation, US, assert_near, one, rounds};

const MIB: u64 = 1 << 20;

fn idle_ns(profile: &Profile, path: &str) -> u128 {
    let path: Vec<_> = path.split('/').collect();
    summarise(profile).path(&path).unwrap().figures.idle_ns.unwrap()
}

/// Each entry is a rank's path, calls, time per call and bytes per call.
fn job_of(ranks: &[(&str, u64, u64, u64)]) -> Simulation {
    let mut job = Simulation::new(ranks.len() as u32);
    for (rank, &(path, calls, ns, bytes)) in ranks.iter().enumerate() {
        job.calls(rank, path, calls, ns, Some(Bytes::incoming(bytes)));
    }
    job
}

#[test]
fn a_sender_that_is_always_late() {
    for receive in ["MPI_Recv", "MPI_Waitall", "MPI_Mprobe"] {
        let job = job_of(&[("MPI_Send", 100, 200, 8), (receive, 100, 5 * MS, 8)]);
        assert_near(idle_ns(&job.finish(), receive), 500 * MS);
    }
}

#[test]
fn the_late_side_shows_what_a_large_transfer_takes() {
    for (late, early) in [("MPI_Send", "MPI_Recv"), ("MPI_Recv", "MPI_Send")] {
        let profile = job_of(&[(late, 100, 9 * MS, MIB), (early, 100, 12 * MS, MIB)]).finish();
        assert_eq!(idle_ns(&profile, late), 0);
        assert_near(idle_ns(&profile, early), 300 * MS);
    }
}

#[test]
fn ready_transfers_that_scatter_are_not_idle() {
    let mut job = Simulation::new(2);
    for percent in 75..=125 {
        job.calls(0, "MPI_Send", 1, percent * 10 * US, Some(Bytes::outgoing(4 * MIB)));
        job.calls(1, "MPI_Recv", 1, percent * 10 * US, Some(Bytes::incoming(4 * MIB)));
    }
    assert!(idle_ns(&job.finish(), "MPI_Recv") < (MS / 2).into(), "of 51 ms");
}

#[test]
fn a_wait_whose_data_had_moved_sets_no_floor() {
    let mut job = job_of(&[("MPI_Wait", 100, MS, 4 * MIB), ("MPI_Wait", 50, 300, 4 * MIB)]);
    job.calls(1, "MPI_Wait", 50, 3 * MS, Some(Bytes::incoming(4 * MIB)));
    assert_near(idle_ns(&job.finish(), "MPI_Wait"), 100 * MS);
}

#[test]
fn ranks_that_all_wait_do_not_vouch_for_each_other() {
    let waiting = ("MPI_Gather", 100, 5 * MS + 300 * US, MIB);
    let job = job_of(&[("MPI_Gather", 100, 300 * US, 4 * MIB), waiting, waiting, waiting]);
    assert_near(idle_ns(&job.finish(), "MPI_Gather"), 1500 * MS);

    let job = job_of(&[("MPI_Sendrecv", 100, 5 * MS, 8); 2]);
    assert_near(idle_ns(&job.finish(), "MPI_Sendrecv"), 1000 * MS);
}

#[test]
fn the_measured_network_decides_where_no_rank_saw_a_ready_transfer() {
    let idle_with = |ns_per_mib| {
        let mut floors = TransferBaseline::default();
        floors.calibrate(Network::measured(US, Some((MIB, ns_per_mib))));
        let job = job_of(&[("MPI_Send", 100, 10 * US, MIB), ("MPI_Recv", 100, 10 * MS, MIB)]);
        idle_ns(&job.finish_with(floors), "MPI_Recv")
    };
    assert_eq!(idle_with(9 * MS), 0);
    assert_near(idle_with(MS), 900 * MS);
}

#[test]
fn each_size_of_a_path_has_its_own_floor() {
    let mut job = job_of(&[("MPI_Send", 10, 8 * MS, 16 * MIB), ("MPI_Recv", 10, 8 * MS, 16 * MIB)]);
    job.calls(0, "MPI_Send", 100, 200, Some(Bytes::outgoing(8)));
    job.calls(1, "MPI_Recv", 100, MS, Some(Bytes::incoming(8)));
    assert_near(idle_ns(&job.finish(), "MPI_Recv"), 100 * MS);
}

#[test]
fn stragglers_before_a_collective() {
    for step in [0, 1] {
        let job = rounds(16, 32, |job, round| job.work("step", one(round * step % 16, 6 * MS, MS)));
        assert_near(idle_ns(&job.finish(), "solve/MPI_Allreduce"), 15 * 32 * 5 * MS);
    }
}

#[test]
fn a_matched_receive_and_a_lone_rank_never_wait() {
    let job = job_of(&[("MPI_Send", 10, 200, 8), ("MPI_Mrecv", 10, MS, 8)]);
    assert_eq!(idle_ns(&job.finish(), "MPI_Mrecv"), 0);
    assert_eq!(idle_ns(&job_of(&[("MPI_Allreduce", 10, MS, 8)]).finish(), "MPI_Allreduce"), 0);
}

#[test]
fn measured_idle_time_is_kept() {
    let mut job = job_of(&[("MPI_Barrier", 10, MS, 0); 2]);
    for rank in &mut job.ranks {
        let barrier = rank.path("MPI_Barrier");
        (barrier.known.idle, barrier.sums.idle_ns) = (true, 123);
    }
    assert_eq!(idle_ns(&job.finish(), "MPI_Barrier"), 246);
}

#[test]
fn efficiencies_are_those_of_pop() {
    let summary = summarise(
        &rounds(2, 1, |job, _| {
            job.work("solve/step", one(1, 400 * MS, 100 * MS));
            job.work("solve/MPI_Pack", |_| 100 * MS - 2 * US);
        })
        .finish(),
    );
    for efficiency in [summary.efficiency, summary.path(&["solve"]).unwrap().efficiency] {
        let of = efficiency.unwrap();
        assert_eq!([of.load_balance, of.communication, of.parallel], [0.625, 0.8, 0.5]);
    }
}

#[test]
fn the_report_gives_idle_time_by_path_as_an_estimate() {
    let job = rounds(2, 100, |job, _| job.work("solve/step", one(1, 6 * MS, MS)));
    let report = text(&summarise(&job.finish()), Length::Screen);
    let table =
        "Waiting in             idle  of its time\nsolve/MPI_Allreduce  500 ms        99.9%\n";
    assert!(report.contains(table) && report.contains("estimate"), "{report}");
}

/// With gaps in the datatype of each rank's `MPI_Sendrecv`, and this quickest call.
fn packed_idle_ns(mut job: Simulation, min_ns: u64) -> u128 {
    for builder in &mut job.ranks {
        let node = builder.node("MPI_Sendrecv");
        let mut rows = std::mem::take(&mut builder.measures(node).sizes);
        rows[0].min_ns = min_ns;
        builder.parts(node).packed_calls_mut().rows = rows;
    }
    idle_ns(&job.finish(), "MPI_Sendrecv")
}

#[test]
fn packing_that_a_busy_memory_slows_down_is_no_waiting() {
    assert_eq!(packed_idle_ns(job_of(&[("MPI_Sendrecv", 1000, MS, MIB); 2]), 450 * US), 0);
}

#[test]
fn a_call_that_takes_twice_its_partners_time_is_half_put_down_to_a_slower_datatype() {
    let job = job_of(&[("MPI_Sendrecv", 1000, 2 * MS, MIB), ("MPI_Sendrecv", 1000, MS, MIB)]);
    // Its 2 s hold 1 s of waiting if the datatypes are alike, and none if its own is twice as slow.
    assert_near(packed_idle_ns(job, MS), 500 * MS);
}
