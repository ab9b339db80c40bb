//! What the wrappers have missed, in words for the report.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone, Copy)]
pub enum Loss {
    /// The request table, or a call's scratch space, had no room.
    Requests,
    /// A thread left a call in a way that we didn't see.
    CallNeverReturned,
}

static HAPPENED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

impl Loss {
    #[cold]
    pub fn note(self) {
        HAPPENED[self as usize].store(true, Relaxed);
    }

    fn warning(self) -> &'static str {
        match self {
            Self::Requests => {
                "some calls and received bytes are missing: over a million requests were open at once, \
                 or memory ran short; complete requests in batches"
            }
            Self::CallNeverReturned => {
                "an MPI call never returned, so its thread's later calls are missing; let error \
                 handlers return, or leave them with longjmp or an exception"
            }
        }
    }
}

pub fn warnings() -> impl Iterator<Item = &'static str> {
    let all = [Loss::Requests, Loss::CallNeverReturned].into_iter();
    all.filter(|&loss| HAPPENED[loss as usize].load(Relaxed)).map(Loss::warning)
}
