//! Finds out whether every program of the job carries mpiscope, where the launcher shows several.
//!
//! One that doesn't would never answer a collective, and might mistake ours for its own. So the first
//! rank of each program, its *leader*, answers through MPI's name service:
//!
//! 1. Rank 0 publishes a call. A leader that sees it in time publishes an answer.
//! 2. Rank 0 publishes that all are there only if it has seen every answer in time.
//! 3. A leader that has answered waits for that verdict. One that hasn't knows it already.
//! 4. Each leader publishes the verdict for the other ranks of its program.
//!
//! So all reach one verdict, however late any of them is.

use std::{
    thread,
    time::{Duration, Instant},
};

use mpiscope_core::profile::Rank;

use crate::{ffi::names::NameService, sys::launcher};

pub const WARNING: &str = "some programs of this job don't carry mpiscope, so each rank that does \
    has saved a file of its own; add it to the others for one report of all ranks";

/// `MPI_Init` has just lined up the ranks.
const PATIENCE: Duration = Duration::from_secs(3);

const ALL_THERE: &str = "all";
const SOME_MISSING: &str = "some";

/// False where that can't be told.
pub fn is_anyone_missing(rank: Rank, world_size: u32) -> bool {
    let leaders = launcher::first_ranks(world_size);
    let Some(&leader) = leaders.iter().rfind(|&&leader| leader <= rank) else { return false };
    if leaders.len() == 1 {
        return false;
    }
    let board = Board { names: NameService::open(), run_id: launcher::run_id() };
    // Without the service, every rank learns so here.
    if !board.publish("started", rank, "yes") {
        return false;
    }
    let deadline = Some(Instant::now() + PATIENCE);
    let verdict_of = |rank| board.wait_for("verdict", rank, None).is_some_and(|it| it == ALL_THERE);
    if rank != leader {
        return !verdict_of(leader);
    }
    let are_all_there = match rank {
        Rank(0) => leaders[1..].iter().all(|&it| board.wait_for("answer", it, deadline).is_some()),
        // That rank 0 has started is its call.
        _ => {
            board.wait_for("started", Rank(0), deadline).is_some()
                && board.publish("answer", rank, "yes")
                && verdict_of(Rank(0))
        }
    };
    board.publish("verdict", rank, if are_all_there { ALL_THERE } else { SOME_MISSING });
    !are_all_there
}

struct Board {
    names: NameService,
    /// Jobs may share a name service.
    run_id: String,
}

impl Board {
    fn name(&self, topic: &str, rank: Rank) -> String {
        format!("mpiscope-{}-{topic}-{rank}", self.run_id)
    }

    fn publish(&self, topic: &str, rank: Rank, value: &str) -> bool {
        self.names.publish(&self.name(topic, rank), value)
    }

    fn wait_for(&self, topic: &str, rank: Rank, deadline: Option<Instant>) -> Option<String> {
        let mut nap = Duration::from_millis(1);
        loop {
            let found = self.names.look_up(&self.name(topic, rank));
            if found.is_some() || deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return found;
            }
            // One server answers all ranks.
            thread::sleep(nap);
            nap = (2 * nap).min(Duration::from_millis(250));
        }
    }
}
