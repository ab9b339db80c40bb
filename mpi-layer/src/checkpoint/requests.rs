//! How a dying thread asks for a save. It takes no lock and allocates nothing, so a signal
//! handler may ask.

use std::{
    ffi::c_int,
    sync::atomic::{AtomicI64, AtomicU8, AtomicU64, Ordering::SeqCst},
};

use mpiscope_core::profile::Ending;

/// What can be asked for. Of several requests, the first here is the cause of the others.
const ENDINGS: [Ending; 4] = [Ending::Panic, Ending::Abort, Ending::Exit, Ending::Terminated];

pub struct SaveRequests {
    /// A bit for each of [`ENDINGS`].
    endings: AtomicU8,
    /// Beyond a C int while there is none.
    code: AtomicI64,
    asked: AtomicU64,
    served: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct Ticket(u64);

impl SaveRequests {
    pub const fn new() -> Self {
        Self {
            endings: AtomicU8::new(0),
            code: AtomicI64::new(i64::MAX),
            asked: AtomicU64::new(0),
            served: AtomicU64::new(0),
        }
    }

    pub fn ask(&self, ending: Ending, code: Option<c_int>) -> Ticket {
        if let Some(code) = code {
            self.code.store(code.into(), SeqCst);
        }
        let bit = ENDINGS.iter().position(|&known| known == ending);
        self.endings.fetch_or(bit.map_or(0, |bit| 1 << bit), SeqCst);
        Ticket(self.asked.fetch_add(1, SeqCst) + 1)
    }

    pub fn is_served(&self, ticket: Ticket) -> bool {
        self.served.load(SeqCst) >= ticket.0
    }

    pub fn serve(&self, save: impl FnOnce(Ending, Option<c_int>)) {
        let ticket = self.asked.load(SeqCst);
        let first = self.endings.swap(0, SeqCst).trailing_zeros() as usize;
        if let Some(&ending) = ENDINGS.get(first) {
            save(ending, self.code.load(SeqCst).try_into().ok());
        }
        self.served.store(ticket, SeqCst);
    }
}
