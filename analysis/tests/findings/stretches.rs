//! Findings in a program without regions, whose places are the stretches between its calls.

use mpiscope_analysis::{
    findings::{Finding, FindingKind::*},
    summary::summarise,
};
use mpiscope_core::{
    measure::{
        activity::KernelTimes,
        samples::{Frame, FrameRole, SampleSums},
    },
    profile::{CodeRow, CodeSums, NodeRef, Place, Stack},
};

use crate::simulation::{MS, Simulation, assert_near, one};

fn place(function: &str) -> Place {
    Place { function: Some(function.into()), ..Place::default() }
}

/// Books the one site of a call, which is in `function`, with each rank's work before it.
fn add_site(job: &mut Simulation, call: &str, function: &str, before: impl Fn(usize) -> u64) {
    for (rank, builder) in job.ranks.iter_mut().enumerate() {
        let (node, bin, before_ns) = (builder.node(call), builder.bin(), before(rank));
        let count = builder.measures(node).sums.calls;
        let sums = CodeSums { count, before_ns, main_before_ns: before_ns, ..CodeSums::default() };
        let (stack, bins) = (Stack([place(function)].into()), vec![(bin, sums)]);
        builder.parts(node).sites_mut().push(CodeRow { stack, bins, ..CodeRow::default() });
    }
}

/// Work outside all regions, with its samples.
fn run(job: &mut Simulation, stack: [&str; 2], ns: impl Fn(usize) -> u64) {
    job.work("", &ns);
    for (rank, builder) in job.ranks.iter_mut().enumerate().filter(|(rank, _)| ns(*rank) > 0) {
        let (ns, bin) = (ns(rank), builder.bin());
        let sums = SampleSums { samples: ns / MS, ns, main_ns: ns, ..SampleSums::default() };
        let frames = stack.map(|name| Frame { place: place(name), ..Frame::of(FrameRole::Code) });
        builder.parts(NodeRef::ROOT).stacks_mut().add(frames.into(), vec![(bin, sums)]);
    }
}

/// Rank 0 is alone in a routine for 400 ms, and then both ranks relax for this long.
fn with_solo(routine: &str, relax: impl Fn(usize) -> u64) -> Simulation {
    let mut job = Simulation::new(2);
    run(&mut job, ["prepare", routine], one(0, 400 * MS, 0));
    job.collective("MPI_Bcast");
    add_site(&mut job, "MPI_Bcast", "prepare", one(0, 400 * MS, 0));
    run(&mut job, ["solve", "relax"], &relax);
    job.collective("MPI_Allreduce");
    add_site(&mut job, "MPI_Allreduce", "solve", &relax);
    job
}

fn late_rank(job: Simulation, cost_ms: u64) -> Finding {
    let finding = job.only_finding(LoadImbalance, Some(0), "");
    assert_near(finding.cost_ns, cost_ms * MS);
    finding
}

#[test]
fn a_phase_that_one_rank_runs_once_is_said_to_be_serial() {
    let evidence = |relax_ms| late_rank(with_solo("mesh", |_| relax_ms * MS), 200).evidence;
    assert!(evidence(600).contains("alone and only once"));
    assert!(!evidence(1).contains("alone"), "it is all of the work");
}

#[test]
fn so_it_is_without_stacks_where_a_region_holds_the_rest() {
    let mut job = Simulation::new(2);
    job.work("", one(0, 400 * MS, 0));
    job.collective("MPI_Bcast");
    add_site(&mut job, "MPI_Bcast", "set_up", one(0, 400 * MS, 0));
    job.work("solve", |_| 600 * MS);
    assert!(late_rank(job, 200).evidence.contains("alone and only once"));
}

#[test]
fn a_trial_of_what_all_ranks_run_is_described_and_promises_nothing() {
    let summary = summarise(&with_solo("relax", |_| 600 * MS).finish());
    assert_eq!(summary.findings, []);
    assert_eq!(
        summary.caveats[0],
        "rank 0 repeats alone, and only once, what all ranks do in relax; that looks like a trial \
         or a check, and such phases leave 0.4 of the job's 2 cores idle"
    );
}

#[test]
fn a_trial_hides_no_uneven_work_in_its_routine() {
    let finding = late_rank(with_solo("relax", one(0, 1000 * MS, 400 * MS)), 300);
    assert!(finding.advice.starts_with("Share this work out"), "{}", finding.text);
}

#[test]
fn output_on_all_ranks_is_placed_by_the_call_that_ends_it() {
    let mut job = Simulation::new(2);
    for _ in 0..100 {
        let times = KernelTimes { system_ns: 6 * MS, ..KernelTimes::default() };
        (0..2).for_each(|rank| job.call_with(rank, "", 10 * MS, times));
        job.collective("MPI_Barrier");
    }
    add_site(&mut job, "MPI_Barrier", "step", |_| 1000 * MS);
    let finding = job.only_finding(SharedIo, None, "");
    assert_eq!(finding.site.unwrap().function.unwrap(), "step");
    assert!(finding.headline.ends_with("(MPI_Barrier), in step."), "{}", finding.headline);
}

#[test]
fn what_a_trial_leaves_of_a_loss_has_its_own_place() {
    let mut job = with_solo("relax", |_| 600 * MS);
    run(&mut job, ["solve", "assemble"], one(0, 590 * MS, 200 * MS));
    job.collective("MPI_Barrier");
    add_site(&mut job, "MPI_Barrier", "finish", one(0, 590 * MS, 200 * MS));
    let finding = late_rank(job, 195);
    let places = [finding.hot_spot, finding.site].map(|it| it.unwrap().function.unwrap());
    assert_eq!(places, ["assemble", "finish"]);
}

#[test]
fn a_serial_phase_is_no_trial_although_its_rank_has_other_tasks_in_shared_code() {
    let mut job = with_solo("mesh", |_| 600 * MS);
    run(&mut job, ["monitor", "relax"], one(0, 300 * MS, 0));
    late_rank(job, 350);
}
