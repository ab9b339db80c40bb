//! `mpiscope stuck`, on states that are constructed.

use std::time::Duration;

use mpiscope_cli::stuck::{HangVerdict, JobState, diagnose, text};
use mpiscope_core::{
    function::MpiFunction::{self, *},
    label::Label,
    profile::{
        CommunicatorId, CommunicatorState, Ending, OpenCall, OpenRegion, Rank, RankBuilder,
        RankSet, RankState, ThreadState,
    },
};

use crate::support::{Sandbox, assert_has};

const WAITED_NS: u64 = 41_000_000_000;
const NOW_MS: u64 = 1_000_000;

fn call(function: MpiFunction) -> OpenCall {
    let communicator = Some(CommunicatorId::WORLD).filter(|_| function != Finalize);
    OpenCall {
        function: function.into(),
        elapsed_ns: WAITED_NS,
        communicator,
        peer: None,
        tag: None,
        sequence: None,
    }
}

fn with(function: MpiFunction, peer: u32, tag: i32) -> Option<OpenCall> {
    Some(OpenCall { peer: Some(Rank(peer)), tag: Some(tag), ..call(function) })
}

fn collective(function: MpiFunction) -> Option<OpenCall> {
    Some(OpenCall { sequence: Some(812), ..call(function) })
}

/// Each rank has been in its call, or outside MPI, for 41 s. Collective no. 811 is behind them all.
fn job(calls: impl IntoIterator<Item = Option<OpenCall>>) -> JobState {
    let calls: Vec<_> = calls.into_iter().collect();
    let world_size = calls.len() as u32;
    let members = RankSet::default().complement(world_size);
    let state = |(rank, call): (u32, Option<OpenCall>)| RankState {
        rank: Rank(rank),
        ending: Ending::Checkpoint,
        detail: String::new(),
        process_id: 1,
        saved_unix_ms: NOW_MS,
        checkpoint_ms: Some(1000),
        stall_check_ms: None,
        quiet_ns: WAITED_NS,
        threads: vec![ThreadState { number: 0, regions: Vec::new(), call: call.clone() }],
        communicators: vec![CommunicatorState {
            id: CommunicatorId::WORLD,
            members: members.clone(),
            collectives: call.and_then(|call| call.sequence).unwrap_or(811),
        }],
    };
    JobState { world_size, states: (0..).zip(calls).map(state).collect(), whereabouts: Vec::new() }
}

fn verdict(job: &JobState) -> HangVerdict {
    diagnose(job, Duration::from_secs(1)).verdict
}

fn words(job: &JobState) -> String {
    text(job, &diagnose(job, Duration::from_secs(1)), NOW_MS, 20)
}

fn cycle(ranks: impl IntoIterator<Item = u32>) -> HangVerdict {
    HangVerdict::Deadlock(ranks.into_iter().map(Rank).collect())
}

fn set(ranks: impl IntoIterator<Item = u32>) -> RankSet {
    ranks.into_iter().map(Rank).collect()
}

const QUIET: Duration = Duration::from_nanos(WAITED_NS);

#[test]
fn ranks_are_grouped_and_a_cycle_through_a_collective_is_named() {
    let mut job =
        job((0..64).map(|rank| if rank == 17 { with(Recv, 3, 9) } else { collective(Allreduce) }));
    let region = |name| OpenRegion { label: Label::region(name), elapsed_ns: WAITED_NS };
    job.states[17].threads[0].regions = vec![region("solve"), region("halo")];
    assert_eq!(
        words(&job),
        "\
Stuck: a deadlock, with the cycle of waits 3 -> 17 -> 3.
  rank 3 waits in MPI_Allreduce no. 812 for rank 17, which has not entered it
  rank 17 waits in MPI_Recv for rank 3

  63 ranks in MPI_Allreduce no. 812 for 41.0 s: 0-16, 18-63
  rank 17 in MPI_Recv from 3, tag 9 for 41.0 s, in solve/halo

The newest file is 0 ns old.
"
    );
}

#[test]
fn a_cycle_leaves_out_the_ranks_that_only_lead_into_it() {
    assert_eq!(verdict(&job([2, 3, 3, 4, 2].map(|peer| with(Recv, peer, 0)))), cycle([2, 3, 4]));
    assert_eq!(verdict(&job([with(Recv, 0, 0)])), cycle([0]));
}

#[test]
fn a_ring_of_a_hundred_thousand_sends_is_found_and_shown_briefly() {
    const RANKS: u32 = 100_000;
    let job = job((0..RANKS).map(|rank| with(Send, (rank + 1) % RANKS, 0)));
    assert_eq!(verdict(&job), cycle(0..RANKS));
    assert!(words(&job).lines().count() < 40);
}

#[test]
fn a_send_and_its_receive_are_no_cycle_unless_they_do_not_match() {
    let slow = HangVerdict::Stuck { quiet: QUIET };
    assert_eq!(verdict(&job([with(Send, 1, 5), with(Recv, 0, 5)])), slow);
    assert_eq!(verdict(&job([with(Send, 1, 5), Some(call(Recv))])), slow);
    assert_eq!(verdict(&job([with(Sendrecv, 1, 5), with(Sendrecv, 0, 5)])), slow);
    assert_eq!(verdict(&job([with(Send, 1, 5), with(Recv, 0, 6)])), cycle([0, 1]));
    assert_eq!(verdict(&job([with(Send, 1, 5), with(Send, 0, 5)])), cycle([0, 1]));
    assert_eq!(verdict(&job([with(Wait, 1, 5), with(Wait, 0, 5)])), cycle([0, 1]));
}

#[test]
fn a_wait_for_any_source_is_a_cycle_only_if_nobody_else_could_send() {
    assert_eq!(verdict(&job([Some(call(Recv)), with(Recv, 0, 1)])), cycle([0, 1]));
    assert_eq!(
        verdict(&job([Some(call(Recv)), with(Recv, 0, 1), None])),
        HangVerdict::Stalled { quiet: QUIET, unaccounted: set([2]) }
    );
}

#[test]
fn a_rank_in_finalize_waits_for_all_others() {
    assert_eq!(verdict(&job([collective(Barrier), Some(call(Finalize))])), cycle([0, 1]));
    assert!(matches!(verdict(&job([None, Some(call(Finalize))])), HangVerdict::Stalled { .. }));
}

#[test]
fn different_functions_in_one_collective_are_pointed_out() {
    let job = job([Bcast, Barrier, Bcast].map(collective));
    assert_eq!(verdict(&job), HangVerdict::Stuck { quiet: QUIET });
    assert_has(&words(&job), "The ranks disagree on collective no. 812: ");
    assert_has(&words(&job), "MPI_Barrier on rank 1");
    assert_has(&words(&job), "MPI_Bcast on ranks 0, 2");
}

#[test]
fn waits_shorter_than_two_checkpoints_need_not_have_overlapped() {
    let mut job = job([with(Recv, 1, 0), with(Recv, 0, 0)]);
    job.states[1].quiet_ns = 1_999_999_999;
    assert_eq!(verdict(&job), HangVerdict::Progressing(set([1])));
    job.states[1].quiet_ns = 2_000_000_000;
    assert_eq!(verdict(&job), cycle([0, 1]));

    job.states.iter_mut().for_each(|state| state.checkpoint_ms = Some(3_600_000));
    assert_eq!(verdict(&job), HangVerdict::Progressing(set([0, 1])));
    job.states.iter_mut().for_each(|state| state.ending = Ending::Terminated);
    assert_eq!(verdict(&job), cycle([0, 1]));
}

#[test]
fn one_rank_that_all_others_wait_for_is_no_progress_whatever_it_ends() {
    let mut job = job([with(Recv, 2, 0), with(Recv, 2, 0), None]);
    job.states[2].quiet_ns = 0;
    assert_eq!(verdict(&job), HangVerdict::HeldUp { waited: QUIET, by: set([2]) });
    job.states[1].quiet_ns = 0;
    assert_eq!(verdict(&job), HangVerdict::Progressing(set([1, 2])));
}

#[test]
fn a_listener_thread_is_shown_but_holds_up_nobody() {
    let mut job = job([None, with(Recv, 0, 0)]);
    job.states[0].threads.push(ThreadState {
        number: 1,
        regions: Vec::new(),
        call: with(Recv, 1, 4),
    });
    assert_eq!(verdict(&job), HangVerdict::Stalled { quiet: QUIET, unaccounted: set([0]) });
    assert_has(&words(&job), "1 other thread of rank 0 in MPI_Recv from 1, tag 4 for 41.0 s");
}

#[test]
fn dead_silent_and_missing_ranks_are_named() {
    let mut job = job([with(Recv, 1, 0), with(Recv, 0, 0), None]);
    job.states.pop();
    job.states[1].saved_unix_ms -= 60_000;
    assert_eq!(verdict(&job), HangVerdict::Stalled { quiet: QUIET, unaccounted: set([1, 2]) });
    assert_has(&words(&job), "There is no readable file of rank 2.");
    assert_has(&words(&job), "Checkpoints of rank 1 stopped before the others");

    (job.states[1].ending, job.states[1].detail) = (Ending::Panic, "bad\x1b[2Jmesh".into());
    assert_eq!(verdict(&job), HangVerdict::Died(set([1])));
    assert_has(&words(&job), "rank 1 panicked (bad\\u{1b}[2Jmesh)");
}

#[test]
fn the_command_reads_a_dead_jobs_folder_and_a_finished_run() {
    let sandbox = Sandbox::new();
    for state in job([with(Recv, 1, 0), with(Recv, 0, 0)]).states {
        let mut profile = RankBuilder::new(state.rank, 2, WAITED_NS).finish();
        let name = format!("out/run/rank-{}-1.mpiscope", state.rank);
        profile.states = vec![state];
        sandbox.save(&name, &profile);
    }
    assert_has(&sandbox.stdout("stuck out"), "0 -> 1 -> 0");
    assert_has(&sandbox.stdout("stuck out"), "The job no longer writes checkpoints.");
    assert_has(&sandbox.stdout("stuck out --after 1min"), "Progressing");

    sandbox.save("out/run.mpiscope", &RankBuilder::new(Rank(0), 1, 1).finish());
    assert_has(&sandbox.stdout("stuck out --watch"), "Finished");
    assert_has(&sandbox.error("stuck nowhere"), "nowhere");
}
