//! Findings name the rank and region that make the others wait.

use mpiscope_analysis::findings::FindingKind::*;
use mpiscope_core::{measure::activity::KernelTimes, profile::Bytes};

use crate::simulation::{MS, Simulation, US, assert_near, causes, one, rounds};

#[test]
fn the_uneven_region_is_named_and_not_the_big_one() {
    let job = rounds(8, 100, |job, _| {
        job.work("solve/smooth", |_| 40 * MS);
        job.work("solve/assemble", one(5, 28 * MS, 4 * MS));
    });
    assert_eq!(
        job.only_finding(LoadImbalance, Some(5), "solve/assemble").text,
        "Rank 5 (node01) works longer than the others in solve/assemble. It spends 2.80 s there, \
         against a mean of 700 ms. The others wait for it in solve/MPI_Allreduce. Share this work \
         out more evenly between the ranks. That would save up to 31% of the run."
    );
}

#[test]
fn a_region_that_one_rank_enters_counts_as_nothing_on_the_others() {
    let job = rounds(4, 10, |job, _| {
        job.work("solve/step", |_| 20 * MS);
        job.work("output", one(0, 20 * MS, 0));
    });
    assert_near(job.only_finding(LoadImbalance, Some(0), "output").cost_ns, 150 * MS);
}

#[test]
fn code_outside_regions_can_be_the_cause() {
    let job = rounds(4, 10, |job, _| {
        job.work("solve/step", |_| 20 * MS);
        job.work("", one(2, 20 * MS, 0));
    });
    assert!(job.only_finding(LoadImbalance, Some(2), "").text.contains("outside all regions"));
}

#[test]
fn ranks_that_never_communicate_wait_at_the_end() {
    let mut job = Simulation::new(2);
    job.work("work", one(1, 400 * MS, 100 * MS));
    let finding = job.only_finding(LoadImbalance, Some(1), "work");
    assert_eq!(finding.cost_ns, 150 * MS);
    assert!(finding.text.contains("Rank 0 waits for it at the end of the run"), "{finding:?}");
}

#[test]
fn a_chain_of_three_blames_its_start() {
    let mut job = Simulation::new(3);
    for _ in 0..100 {
        job.work("produce", one(2, 8 * MS, 0));
        job.message("first", 2, 0);
        job.work("relay", one(0, 3 * MS, 0));
        job.message("second", 0, 1);
        job.work("consume", one(1, 3 * MS, 0));
    }
    job.only_finding(LateSender, Some(2), "produce");
}

#[test]
fn a_sender_that_is_sometimes_late_is_named() {
    let mut job = Simulation::new(2);
    for round in 0..60 {
        job.work("prepare", one(0, if round % 4 == 0 { 7 * MS } else { 2 * MS }, 2 * MS));
        job.message("exchange", 0, 1);
    }
    let finding = job.only_finding(LateSender, Some(0), "prepare");
    assert!(finding.text.contains("Rank 1 waits for it in exchange/MPI_Recv"));
}

#[test]
fn imbalances_that_cancel_in_the_totals_are_both_found() {
    let job = rounds(2, 50, |job, _| {
        job.work("fluid/step", one(0, 10 * MS, 2 * MS));
        job.collective("fluid/MPI_Barrier");
        job.work("solve/step", one(1, 9 * MS, 2 * MS));
    });
    let found = job.findings();
    assert_eq!(
        causes(&found),
        [
            (LoadImbalance, Some(0), "fluid/step".into()),
            (LoadImbalance, Some(1), "solve/step".into())
        ]
    );
    assert!(
        found[0].text.contains("in fluid/MPI_Barrier")
            && found[1].text.contains("in solve/MPI_Allreduce")
    );
}

#[test]
fn different_tasks_of_equal_length_do_not_take_the_blame() {
    let job = rounds(2, 50, |job, _| {
        job.work("ocean", one(0, 20 * MS, 0));
        job.work("air", one(1, 20 * MS, 0));
        job.work("couple", one(0, 10 * MS, 2 * MS));
    });
    job.only_finding(LoadImbalance, Some(0), "couple");
}

fn three_regions(size: u32, factor: impl Fn(usize) -> u64) -> Simulation {
    rounds(size, 20, |job, _| {
        for (region, ns) in [("solve/a", 3 * MS), ("solve/b", 5 * MS), ("solve/c", 2 * MS)] {
            job.work(region, |rank| factor(rank) * ns);
        }
    })
}

#[test]
fn a_rank_that_is_slow_everywhere_is_one_finding() {
    let finding = three_regions(8, one(6, 2, 1)).only_finding(SlowRank, Some(6), "solve/b");
    assert_near(finding.cost_ns, 175 * MS);
}

#[test]
fn a_slow_host_is_named() {
    let job = three_regions(16, |rank| if rank / 4 == 2 { 2 } else { 1 });
    let finding = job.only_finding(SlowHost, Some(8), "solve/b");
    assert!(finding.text.starts_with("Host node02 (ranks 8-11) is slow everywhere"), "{finding:?}");
}

#[test]
fn many_small_excesses_add_up_in_their_parent() {
    let job = rounds(4, 20, |job, _| {
        job.work("solve/smooth", |_| 40 * MS);
        for part in 0..20 {
            job.work(&format!("solve/physics/part{part}"), one(3, 2 * MS, MS));
        }
    });
    assert_near(job.only_finding(LoadImbalance, Some(3), "solve/physics").cost_ns, 300 * MS);
}

#[test]
fn many_small_imbalances_on_different_ranks_are_one_finding_for_each_rank() {
    let job = rounds(4, 10, |job, _| {
        for phase in 0..32 {
            let slow = if phase == 6 { 5 * MS } else { 4 * MS };
            job.work(&format!("phase{phase}/step"), one(phase % 4, slow, MS));
            job.collective(&format!("phase{phase}/MPI_Barrier"));
        }
    });
    let found = job.findings();
    assert_eq!(
        (found.len(), &causes(&found)[0]),
        (4, &(LoadImbalance, Some(2), "phase6/step".into()))
    );
    assert_near(found.iter().map(|finding| finding.cost_ns).sum::<u64>(), 727 * MS);
}

#[test]
fn a_rotating_straggler_is_jitter_in_its_region() {
    let job = rounds(4, 80, |job, round| {
        job.work("solve/levels", |_| if round % 4 == 0 { 60 * MS } else { MS });
        job.work("solve/assemble", one(round % 4, 11 * MS, MS));
    });
    assert_near(job.only_finding(Jitter, None, "solve/assemble").cost_ns, 600 * MS);
}

#[test]
fn a_rotating_straggler_without_regions_points_at_the_wait() {
    let job = rounds(4, 80, |job, round| job.work("", one(round % 4, 11 * MS, MS)));
    job.only_finding(Jitter, None, "solve/MPI_Allreduce");
}

#[test]
fn one_long_call_is_a_stall_on_its_rank() {
    let job = rounds(2, 100, |job, round| {
        job.work("solve/step", one(1, if round == 40 { 900 * MS } else { 5 * MS }, 5 * MS));
    });
    assert_near(job.only_finding(Stall, Some(1), "solve/step").cost_ns, 895 * MS);
}

#[test]
fn long_calls_that_are_rarer_than_one_in_a_hundred_are_a_heavy_tail_too() {
    for long in [120 * MS, 300 * MS] {
        let job = rounds(2, 1000, |job, round| {
            job.work("solve/step", one(1, if round % 125 == 9 { long } else { 5 * MS }, 5 * MS));
        });
        job.only_finding(Jitter, Some(1), "solve/step");
    }
}

#[test]
fn a_few_long_calls_are_a_heavy_tail_on_their_rank() {
    let job = rounds(2, 100, |job, round| {
        job.work("solve/step", one(1, if round % 33 == 9 { 300 * MS } else { 5 * MS }, 5 * MS));
    });
    job.only_finding(Jitter, Some(1), "solve/step");
}

#[test]
fn ranks_that_take_turns_wait_for_late_messages() {
    let mut job = Simulation::new(2);
    for turn in 0..100 {
        job.work("think", one(turn % 2, 5 * MS, 0));
        job.message("pass", turn % 2, 1 - turn % 2);
    }
    job.only_finding(LateSender, None, "pass/MPI_Recv");
}

#[test]
fn uneven_io_is_named_with_its_bytes() {
    for path in ["save", "save/MPI_File_write_at"] {
        let job = rounds(4, 5, |job, _| {
            for (rank, blocks) in [1, 9, 1, 1].into_iter().enumerate() {
                job.calls(rank, path, 1, blocks * 10 * MS, Some(Bytes::outgoing(blocks << 20)));
            }
        });
        let finding = job.only_finding(UnevenIo, Some(1), path);
        assert!(finding.text.contains("writes 45.0 MiB in 5 calls"), "{finding:?}");
    }
}

#[test]
fn uneven_collective_io_shows_in_its_bytes() {
    let mut job = Simulation::new(4);
    for (rank, blocks) in [1, 1, 9, 1].into_iter().enumerate() {
        job.calls(rank, "MPI_File_write_all", 1, 300 * MS, Some(Bytes::outgoing(blocks << 20)));
    }
    assert_near(job.only_finding(UnevenIo, Some(2), "MPI_File_write_all").cost_ns, 200 * MS);
}

#[test]
fn waiting_in_a_fence_counts_without_an_idle_estimate() {
    let mut job = Simulation::new(2);
    job.work("fill", one(1, 300 * MS, 100 * MS));
    job.work("MPI_Win_fence", one(1, 10 * US, 200 * MS));
    assert!(job.only_finding(LoadImbalance, Some(1), "fill").text.contains("in MPI_Win_fence"));
}

#[test]
fn at_most_five_come_costliest_first() {
    let job = rounds(8, 10, |job, _| {
        for rank in 0..8 {
            job.work(&format!("phase{rank}"), one(rank, (20 + rank as u64) * MS, MS));
            job.collective("MPI_Barrier");
        }
    });
    let ranks: Vec<_> = job.findings().iter().map(|finding| finding.rank.unwrap()).collect();
    assert_eq!(ranks, [7, 6, 5, 4, 3]);
}

#[test]
fn one_rank_in_five_thousand_is_named_though_ranks_share_bins() {
    for path in ["solve/assemble", ""] {
        let job = rounds(5000, 2, |job, _| {
            job.work("solve/smooth", |_| 300 * MS);
            job.work(path, one(4321, 200 * MS, 100 * MS));
        });
        let finding = job.only_finding(LoadImbalance, Some(4321), path);
        assert_near(finding.cost_ns, 200 * MS);
        assert!(!finding.text.contains("also slow"), "{finding:?}");
    }
}

#[test]
fn time_in_mpi_io_is_not_promised_as_the_gain_of_more_cores() {
    let mut job = rounds(2, 20, |job, round| {
        job.work("solve", |_| 20 * MS);
        for rank in 0..2 {
            let ns = if rank == round % 2 { 33 * MS } else { 27 * MS };
            job.calls(rank, "MPI_File_write_at", 1, ns, Some(Bytes::outgoing(1 << 20)));
        }
    });
    job.ranks.iter_mut().for_each(|rank| rank.facts.starved_percent = 6);
    job.only_finding(SharedIo, None, "MPI_File_write_at");
}

#[test]
fn output_on_all_ranks_costs_the_waits_that_its_scatter_causes_too() {
    let run = |write_ns: u64| {
        let (mut job, mut random) = (Simulation::new(8), fastrand::Rng::with_seed(1));
        for _ in 0..200 {
            job.work("solve", |_| 10 * MS);
            for rank in 0..8 {
                let ns = write_ns / 100 * random.u64(70..=130);
                job.call_with(
                    rank,
                    "dump",
                    ns,
                    KernelTimes { system_ns: ns, ..Default::default() },
                );
            }
            job.collective("MPI_Allreduce");
        }
        job
    };
    let (job, cured_ns) = (run(30 * MS), run(0).end_ns());
    let end_ns = job.end_ns();
    let cost_ns = job.only_finding(SharedIo, None, "dump").cost_ns;
    assert!(cost_ns.abs_diff(end_ns - cured_ns) < end_ns / 20, "{cost_ns} of {end_ns}");
}

#[test]
fn a_rank_that_is_late_for_its_output_is_promised_all_of_its_lead() {
    let mut job = Simulation::new(4);
    for _ in 0..50 {
        job.work("solve", |_| 10 * MS);
        // The kernel's ticks have seen only most of it.
        job.call_with(0, "dump", 20 * MS, KernelTimes { system_ns: 17 * MS, ..Default::default() });
        job.collective("MPI_Allreduce");
    }
    assert_near(job.only_finding(UnevenIo, Some(0), "dump").cost_ns, 50 * 20 * MS);
}
