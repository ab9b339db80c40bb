//! Books the blocks that a collective has received to their senders.

use std::cell::RefCell;

use mpiscope_core::profile::{BinWidth, Rank};

use super::{arguments::TransferMode, booking::TrafficBooker, requests::with_table};
use crate::ffi::{communicator, constants, handles::Handle};

/// Takes the blocks of one call that has succeeded.
pub struct BlockSink<'a> {
    booker: TrafficBooker<'a>,
    mode: TransferMode,
    /// Those of a persistent collective, for each of its starts.
    kept: RefCell<Vec<(Rank, u64)>>,
}

impl<'a> BlockSink<'a> {
    #[inline(always)]
    pub fn new(booker: TrafficBooker<'a>, mode: TransferMode) -> Self {
        Self { booker, mode, kept: RefCell::default() }
    }

    /// Each block has its sender and its bytes.
    pub fn add(&self, blocks: &mut dyn Iterator<Item = (Rank, u64)>) {
        let Some(world) = communicator::find(constants::comm_world()) else { return };
        // A counter for each sender would grow with the job, and the matrix has only bins.
        let width = BinWidth::for_traffic(world.size as u32);
        for (from, bytes) in blocks {
            let from = width.first_rank(width.bin_of(from));
            match self.mode {
                TransferMode::Persistent(_) => {
                    let mut kept = self.kept.borrow_mut();
                    if kept.try_reserve(1).is_ok() {
                        kept.push((from, bytes));
                    }
                }
                _ => self.booker.block(from, bytes),
            }
        }
    }

    /// # Safety
    /// The call has written the request in `mode`.
    #[inline(always)]
    pub unsafe fn finish(self) {
        if let TransferMode::Persistent(handle) = self.mode {
            // SAFETY: passed on from the caller.
            let handle = unsafe { *handle }.key();
            with_table(|table| table.blocks.insert(handle, self.kept.into_inner()));
        }
    }
}
