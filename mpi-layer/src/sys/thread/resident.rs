//! The guest that stays, and runs errands for the program's threads.
//!
//! Those must open no file for us in the middle of the program's work, and starting a thread would
//! call its `malloc`. The resident's own table also keeps standard error as it was at the start.

use std::{
    mem, process,
    sync::Mutex,
    thread::{self, Thread},
    time::Duration,
};

use mpiscope_core::lock::{BRIEFLY, locked, locked_within};

use super::{
    guest::{Work, resting, spawn},
    task::Task,
};
use crate::sys::shield::catch_panic;

struct Errands {
    /// The one that has a resident. A forked child has none.
    process: u32,
    /// `None` until the resident has started.
    thread: Option<Thread>,
    waiting: Vec<Work>,
}

// A static, as wrappers have no other way to it.
static ERRANDS: Mutex<Errands> =
    Mutex::new(Errands { process: 0, thread: None, waiting: Vec::new() });

/// Returns once it has its own descriptors, so that the program can't change them first.
pub fn start() {
    let Some(mut errands) = locked_within(&ERRANDS, BRIEFLY) else { return };
    if errands.process != process::id() && spawn(Box::new(serve)).is_ok() {
        *errands = Errands { process: process::id(), thread: None, waiting: Vec::new() };
        drop(errands);
        errand(|| ()).wait(Duration::from_secs(1));
    }
}

pub fn is_there() -> bool {
    locked_within(&ERRANDS, BRIEFLY).is_some_and(|errands| errands.process == process::id())
}

/// Without a resident, the work is done at once.
pub fn errand<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> Task<R> {
    Task::start_with(&hand_over, work)
}

fn hand_over(work: Work) -> Result<(), Work> {
    let resident = match locked_within(&ERRANDS, BRIEFLY) {
        Some(mut errands) if errands.process == process::id() => {
            errands.waiting.push(work);
            errands.thread.clone()
        }
        _ => return Err(work),
    };
    resident.inspect(Thread::unpark);
    Ok(())
}

fn serve() {
    locked(&ERRANDS).thread = Some(thread::current());
    loop {
        let waiting = mem::take(&mut locked(&ERRANDS).waiting);
        if waiting.is_empty() {
            resting(thread::park);
        }
        waiting.into_iter().for_each(|work| _ = catch_panic(work));
    }
}
