//! The findings that say when.

use mpiscope_analysis::{
    findings::{Finding, FindingKind::*},
    report::{self, Length},
    summary::summarise,
};
use mpiscope_core::{
    measure::samples::{Frame, FrameRole, SampleSums},
    profile::Place,
};

use crate::simulation::{MS, Simulation, US, assert_near};

/// Each step works in `path` for `ns(step, rank)`, and ends in a collective.
fn stepping(
    ranks: u32,
    steps: u64,
    path: &str,
    mut ns: impl FnMut(u64, usize) -> u64,
) -> Simulation {
    let mut job = Simulation::new(ranks);
    for step in 0..steps {
        job.work(path, |rank| ns(step, rank));
        job.collective("MPI_Allreduce");
    }
    job
}

/// The moments are right to two of the 64 slots that a run has at least, and the cost to 10%.
#[track_caller]
fn assert_dated(finding: &Finding, run_ms: u64, [from_ms, to_ms, cost_ms]: [u64; 3]) {
    for (found_ns, ms) in [(finding.from_ns, from_ms), (finding.to_ns, to_ms)] {
        assert!(found_ns.unwrap().abs_diff(ms * MS) <= run_ms * MS / 32, "{finding:#?}");
    }
    assert!(finding.cost_ns.abs_diff(cost_ms * MS) <= cost_ms * MS / 10, "{finding:#?}");
}

#[test]
fn a_load_that_crosses_over_is_a_moving_imbalance() {
    for (ranks, path) in [(2, "assemble"), (8, "assemble"), (2, "")] {
        let is_late = |step, rank| rank == usize::from(step >= 120);
        let job = stepping(
            ranks,
            200,
            path,
            |step, rank| if is_late(step, rank) { 10 * MS } else { 2 * MS },
        );
        let finding = job.only_finding(MovingImbalance, Some(0), path);
        assert_dated(&finding, 2000, [0, 2000, 1600 * u64::from(ranks - 1) / u64::from(ranks)]);
        for words in ["Rank 0 is late from the start to 1.", "Rank 1 is late from 1."] {
            let (_, rest) = finding.text.split_once(words).expect(&finding.text);
            // The load moves at 1.20 s, in the slot from 1.19 s to 1.21 s.
            assert!((19..=21).contains(&rest[..2].parse::<u32>().unwrap()), "{finding:?}");
        }
    }
}

#[test]
fn a_moving_load_is_not_put_in_a_function_that_is_merely_the_largest() {
    let named = |functions: &[(&str, u64)]| {
        let is_late = |step, rank| rank == usize::from(step >= 100);
        let mut job = stepping(
            2,
            200,
            "step",
            |step, rank| if is_late(step, rank) { 13 * MS } else { 7 * MS },
        );
        for rank in &mut job.ranks {
            let (node, bin) = (rank.node("step"), rank.bin());
            for &(name, ms) in functions {
                let place = Place { function: Some(name.into()), ..Place::default() };
                let sums = SampleSums {
                    samples: ms,
                    ns: ms * MS,
                    main_ns: ms * MS,
                    ..SampleSums::default()
                };
                let frame = Frame { place, ..Frame::of(FrameRole::Code) };
                rank.parts(node).stacks_mut().add(vec![frame], vec![(bin, sums)]);
            }
        }
        job.findings().remove(0).headline
    };
    assert_eq!(
        named(&[("solve", 1400), ("radiation", 600)]),
        "The load in step moves between the ranks."
    );
    assert_eq!(named(&[("radiation", 2000)]), "The load in radiation moves between the ranks.");
}

#[test]
fn a_different_rank_in_each_step_stays_jitter() {
    for seed in 0..60_u64 {
        let (ranks, steps) = (2 + seed as u32 % 3, [40, 150, 1000][seed as usize / 20]);
        let mix = |bits: u64| (bits ^ bits >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let late = |step: u64| (mix(mix(seed << 32 | step)) >> 40) as usize % ranks as usize;
        let found =
            stepping(
                ranks,
                steps,
                "assemble",
                |step, rank| if rank == late(step) { 20 * MS } else { 2 * MS },
            )
            .findings();
        assert!(
            !found.is_empty() && found.iter().all(|it| it.from_ns.is_none()),
            "{seed}: {found:#?}"
        );
    }
}

#[test]
fn a_region_that_grows_is_a_slowdown() {
    let growing = |step: u64| 2 * MS + 8 * MS * step / 199;
    for path in ["assemble", ""] {
        let finding =
            stepping(4, 200, path, |step, _| growing(step)).only_finding(Slowdown, None, path);
        assert_dated(&finding, 1200, [0, 1200, 0]);
    }
    let on_one =
        stepping(4, 200, "assemble", |step, rank| if rank == 2 { growing(step) } else { 2 * MS });
    // The first eighth of the calls takes 2.5 ms on average.
    assert_dated(&on_one.only_finding(Slowdown, Some(2), "assemble"), 1200, [0, 1200, 700]);
}

#[test]
fn a_rank_that_is_late_from_the_start_has_more_work_although_it_grows() {
    let growing = |step: u64| 10 * MS + 20 * MS * step / 199;
    let job = stepping(2, 200, "sieve", |step, rank| if rank == 1 { growing(step) } else { MS });
    job.only_finding(LoadImbalance, Some(1), "sieve");
}

#[test]
fn another_ranks_stall_does_not_cut_steady_lateness_into_stalls() {
    let job = stepping(8, 60, "assemble", |step, rank| match (step, rank) {
        (20, 5) => 900 * MS,
        (_, 2) => 40 * MS,
        _ => 20 * MS,
    });
    let mut found = Vec::from_iter(job.findings().iter().map(|it| (it.rank, it.kind)));
    found.sort_by_key(|it| it.0);
    assert_eq!(found, [(Some(2), LoadImbalance), (Some(5), Stall)]);
}

#[test]
fn a_slow_start_a_rhythm_and_a_small_drift_raise_nothing() {
    let shapes: [fn(u64) -> u64; 4] = [
        |step| 10 * MS - 8 * MS * step / 200,
        |step| if step % 20 == 19 { 100 * MS } else { 2 * MS },
        |step| 10 * MS + 4 * MS * step / 200,
        |step| if step / 50 % 2 == 0 { 2 * MS } else { 8 * MS },
    ];
    for shape in shapes {
        assert_eq!(stepping(4, 200, "assemble", |step, _| shape(step)).findings(), []);
    }
}

#[test]
fn one_long_event_is_a_stall() {
    for (ranks, path) in [(2, "assemble"), (16, "assemble"), (4, "")] {
        let job =
            stepping(
                ranks,
                240,
                path,
                |step, rank| if (step, rank) == (100, 1) { 1005 * MS } else { 5 * MS },
            );
        assert_dated(&job.only_finding(Stall, Some(1), path), 2200, [500, 1505, 1000]);
    }
}

#[test]
fn a_long_step_of_all_ranks_is_a_phase_and_no_stall() {
    let job = stepping(4, 240, "assemble", |step, _| if step == 200 { 1005 * MS } else { 5 * MS });
    assert_eq!(job.findings(), []);
}

#[test]
fn a_halt_with_all_ranks_in_mpi_blames_none() {
    let mut job = Simulation::new(2);
    for step in 0..240 {
        job.work("assemble", |_| 5 * MS);
        job.collective_taking(
            ("world", &[0, 1]),
            "MPI_Allreduce",
            if step == 40 { 1000 * MS } else { MS / 100 },
        );
    }
    assert_dated(&job.only_finding(Stall, None, "MPI_Allreduce"), 2200, [205, 1205, 1000]);
}

#[test]
fn one_screen_draws_the_run_only_for_a_finding_with_a_moment() {
    let text = |stall_ns, length| {
        let job = stepping(2, 240, "assemble", |step, rank| {
            5 * MS + if (step, rank) == (100, 1) { stall_ns } else { 0 }
        });
        report::text(&summarise(&job.finish()), length)
    };
    assert!(
        !text(0, Length::Screen).contains("Over time")
            && text(0, Length::Full).contains("Over time")
    );
    let stalled = text(1000 * MS, Length::Screen);
    let line = stalled.lines().find(|line| line.starts_with("rank 0 outside MPI")).unwrap();
    assert!(line.contains("███") && line.trim_end().contains("        "), "{stalled}");
    let line = stalled.lines().find(|line| line.starts_with("assemble")).unwrap();
    assert!(line.ends_with("  rank 1"), "{stalled}");
}

#[test]
fn the_sliver_at_the_end_of_a_run_makes_no_spike() {
    // It ends half a millisecond into its 29th bar, and all of that is in `output`.
    let mut job = Simulation::new(1);
    for _ in 0..94 {
        job.work("assemble", |_| 9 * MS);
        job.work("output", |_| MS);
    }
    let text = report::text(&summarise(&job.finish()), Length::Full);
    let section = text.split_once("Over time").unwrap().1;
    let line = section.lines().find(|line| line.starts_with("output")).unwrap();
    assert!(line.contains("▁▁▁") && !line.contains(['▃', '▄', '▅', '▆', '▇', '█']), "{text}");
}

#[test]
fn one_screen_draws_the_growth_of_each_call() {
    for steps in [200, 64, 130, 500] {
        let job = stepping(2, steps, "assemble", |step, _| 2 * MS + 14 * MS * step / steps);
        let text = report::text(&summarise(&job.finish()), Length::Screen);
        let line =
            text.lines().find(|line| line.contains("each call, against the longest")).unwrap();
        let bars = line.split_whitespace().last().unwrap();
        assert!(bars.starts_with(['▁', '▂']) && bars.ends_with('█'), "{text}");
        assert!(bars.chars().is_sorted(), "steady growth never dips:\n{text}");
    }
}

#[test]
fn stalls_are_found_although_another_core_is_a_little_slower_all_along() {
    let job = stepping(2, 2000, "step", |step, rank| match rank {
        0 => 2 * MS + 150 * US,
        _ if step % 250 == 125 => 82 * MS,
        _ => 2 * MS,
    });
    assert_near(job.only_finding(Jitter, Some(1), "step").cost_ns, 8 * 80 * MS);
}

#[test]
fn a_stall_of_another_rank_adds_nothing_to_their_cost() {
    let job = stepping(2, 2000, "step", |step, rank| match rank {
        0 if step == 1000 => 152 * MS,
        1 if step % 250 == 125 => 82 * MS,
        _ => 2 * MS,
    });
    assert_near(job.only_finding(Jitter, Some(1), "step").cost_ns, 8 * 80 * MS);
}
