//! How a dying thread asks for a save. It takes no lock and allocates nothing, so a signal
//! handler may ask.

use std::{
    ffi::c_int,
    sync::atomic::{AtomicI64, AtomicU16, AtomicU64, Ordering::SeqCst},
};

use mpiscope_core::profile::Ending;

/// What can be asked for. Of several requests, the first here is the cause of the others.
const ENDINGS: [Ending; 7] = [
    Ending::Panic,
    Ending::MpiError,
    Ending::Abort,
    Ending::Crashed,
    Ending::Exit,
    Ending::Signalled,
    Ending::Terminated,
];

/// An end of the process, which it may yet survive unless that is certain.
#[derive(Clone, Copy)]
pub struct EarlyEnd {
    pub ending: Ending,
    /// The exit code, or the signal.
    pub code: Option<c_int>,
    pub is_certain: bool,
}

pub struct SaveRequests {
    /// A bit for each of [`ENDINGS`], and above those, one for each that is only possible.
    endings: AtomicU16,
    /// Each one's exit code or signal, and beyond a C int if it has none.
    codes: [AtomicI64; ENDINGS.len()],
    asked: AtomicU64,
    served: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct Ticket(u64);

impl SaveRequests {
    pub const fn new() -> Self {
        Self {
            endings: AtomicU16::new(0),
            codes: [const { AtomicI64::new(0) }; ENDINGS.len()],
            asked: AtomicU64::new(0),
            served: AtomicU64::new(0),
        }
    }

    pub fn ask(&self, EarlyEnd { ending, code, is_certain }: EarlyEnd) -> Ticket {
        if let Some(at) = ENDINGS.iter().position(|&known| known == ending) {
            self.codes[at].store(code.map_or(i64::MAX, i64::from), SeqCst);
            self.endings.fetch_or(1 << if is_certain { at } else { ENDINGS.len() + at }, SeqCst);
        }
        Ticket(self.asked.fetch_add(1, SeqCst) + 1)
    }

    pub fn is_any_pending(&self) -> bool {
        self.endings.load(SeqCst) != 0
    }

    pub fn is_served(&self, ticket: Ticket) -> bool {
        self.served.load(SeqCst) >= ticket.0
    }

    pub fn serve(&self, save: impl FnOnce(EarlyEnd)) {
        let ticket = self.asked.load(SeqCst);
        if let endings @ 1.. = self.endings.swap(0, SeqCst) {
            let first = endings.trailing_zeros() as usize;
            let at = first % ENDINGS.len();
            let code = self.codes[at].load(SeqCst).try_into().ok();
            save(EarlyEnd { ending: ENDINGS[at], code, is_certain: first == at });
        }
        self.served.store(ticket, SeqCst);
    }
}
