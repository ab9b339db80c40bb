//! A private communicator, and collectives of plain bytes over it.
//!
//! On the application's own communicator our messages could match the application's. Only bytes
//! travel, as rsmpi holds a lock during `MPI_Finalize` that its derived datatypes would take.

use std::{
    ffi::c_int,
    slice, thread,
    time::{Duration, Instant},
};

use mpi::ffi::*;
use mpiscope_core::reduction::Max;

use super::{
    constants::{self, blank_status},
    error::{MpiError, check},
    operations,
};

/// Counts are C ints, so a long message goes in pieces.
const PIECE_BYTES: usize = 1 << 30;
const TAG: c_int = 0;

#[derive(Debug)]
pub struct PrivateChannel {
    pub raw: MPI_Comm,
    pub rank: c_int,
    pub size: c_int,
}

// SAFETY: a communicator's handle is valid on every thread of the process.
unsafe impl Send for PrivateChannel {}

impl PrivateChannel {
    /// Collective over `comm`.
    ///
    /// # Safety
    /// `comm` is a valid intracommunicator, and the channel is freed or left alone by `MPI_Finalize`.
    pub unsafe fn duplicate(comm: MPI_Comm) -> Result<Self, MpiError> {
        let mut channel = Self { raw: constants::comm_null(), rank: 0, size: 0 };
        let mut group = constants::group_null();
        // SAFETY: `comm` is valid, and the pointers are to live values.
        unsafe {
            // `MPI_Comm_dup` would run the copy callbacks of the application's attributes.
            check(PMPI_Comm_group(comm, &mut group))?;
            let code = PMPI_Comm_create(comm, group, &mut channel.raw);
            PMPI_Group_free(&mut group);
            check(code)?;
            check(PMPI_Comm_set_errhandler(channel.raw, constants::errors_return()))?;
            check(PMPI_Comm_rank(channel.raw, &mut channel.rank))?;
            check(PMPI_Comm_size(channel.raw, &mut channel.size))?;
        }
        Ok(channel)
    }

    pub fn free(mut self) {
        // SAFETY: the communicator is ours, and this consumes it.
        unsafe { PMPI_Comm_free(&mut self.raw) };
    }

    /// The greatest of each value over all ranks. No rank returns before all have called it;
    /// meanwhile `waiting` is told now and then how long it has been.
    pub fn all_max(
        &self,
        mut values: [u64; 3],
        waiting: &mut dyn FnMut(Duration),
    ) -> Result<[u64; 3], MpiError> {
        operations::reduce::<Max<_>>(slice::from_mut(&mut values), |from, into, count, made| {
            // SAFETY: both buffers hold `count` values, and outlive the request.
            complete(waiting, &|request| unsafe {
                PMPI_Iallreduce(from, into, count, made.datatype, made.op, self.raw, request)
            })
        })?;
        Ok(values)
    }

    /// Gives every rank the bytes of rank 0.
    pub fn broadcast(&self, bytes: Vec<u8>) -> Result<Vec<u8>, MpiError> {
        let bytes = match self.parent() {
            Some(parent) => self.receive(parent)?,
            None => bytes,
        };
        let children: Vec<c_int> = self.children().collect();
        children.into_iter().rev().try_for_each(|child| self.send(child, &bytes))?;
        Ok(bytes)
    }

    /// In a binomial tree, in which each subtree is a run of neighbouring ranks.
    pub fn parent(&self) -> Option<c_int> {
        (self.rank > 0).then(|| self.rank & (self.rank - 1))
    }

    /// Ascending. There are at most log2(size).
    pub fn children(&self) -> impl Iterator<Item = c_int> {
        let distances = (0..self.rank.trailing_zeros().min(c_int::BITS - 1)).map(|bit| 1 << bit);
        distances.map_while(|distance| {
            self.rank.checked_add(distance).filter(|&child| child < self.size)
        })
    }

    /// A piece shorter than the longest, perhaps empty, ends the message.
    pub fn send(&self, to: c_int, bytes: &[u8]) -> Result<(), MpiError> {
        for start in (0..=bytes.len()).step_by(PIECE_BYTES) {
            let piece = &bytes[start..bytes.len().min(start + PIECE_BYTES)];
            let (data, length) = (piece.as_ptr().cast(), piece.len() as c_int);
            // SAFETY: the piece outlives the request.
            let post = |request| unsafe {
                PMPI_Isend(data, length, constants::byte(), to, TAG, self.raw, request)
            };
            complete(&mut |_| {}, &post)?;
        }
        Ok(())
    }

    /// Receives one piece, which must fit.
    pub fn receive_into(&self, from: c_int, room: &mut [u8]) -> Result<(), MpiError> {
        let (piece, length) = (room.as_mut_ptr().cast(), room.len().min(PIECE_BYTES) as c_int);
        // SAFETY: the piece has room for `length` bytes, and outlives the request.
        complete(&mut |_| {}, &|request| unsafe {
            PMPI_Irecv(piece, length, constants::byte(), from, TAG, self.raw, request)
        })
    }

    pub fn receive(&self, from: c_int) -> Result<Vec<u8>, MpiError> {
        let mut bytes = Vec::new();
        loop {
            let (mut length, mut status) = (0, blank_status());
            // SAFETY: the pointers are to live locals.
            poll(&mut |_| {}, &mut |found| unsafe {
                PMPI_Iprobe(from, TAG, self.raw, found, &mut status)
            })?;
            // SAFETY: the probe has filled in the status.
            check(unsafe { PMPI_Get_count(&status, constants::byte(), &mut length) })?;
            let start = bytes.len();
            if bytes.try_reserve_exact(length as usize).is_err() {
                // A truncated receive lets the sender go on, and its ranks count as missing.
                let _ = self.receive_into(from, &mut [0]);
                return Ok(Vec::new());
            }
            bytes.resize(start + length as usize, 0);
            self.receive_into(from, &mut bytes[start..])?;
            if (length as usize) < PIECE_BYTES {
                return Ok(bytes);
            }
        }
    }
}

fn complete(
    waiting: &mut dyn FnMut(Duration),
    post: &dyn Fn(*mut MPI_Request) -> c_int,
) -> Result<(), MpiError> {
    let mut request = constants::request_null();
    check(post(&mut request))?;
    // SAFETY: the request was just posted.
    poll(waiting, &mut |done| unsafe { PMPI_Test(&mut request, done, constants::status_ignore()) })
}

/// Waits without holding on to a core, which a rank that is still working may need.
fn poll(
    waiting: &mut dyn FnMut(Duration),
    test: &mut dyn FnMut(*mut c_int) -> c_int,
) -> Result<(), MpiError> {
    const EAGER: Duration = Duration::from_millis(2);
    const LONGEST_NAP: Duration = Duration::from_millis(1);
    let start = Instant::now();
    loop {
        // Several tests in a row: some transports move only one fragment in each.
        for _ in 0..4 {
            let mut done = 0;
            check(test(&mut done))?;
            if done != 0 {
                return Ok(());
            }
        }
        let waited = start.elapsed();
        waiting(waited);
        if waited < EAGER {
            thread::yield_now()
        } else {
            thread::sleep((waited / 16).min(LONGEST_NAP))
        }
    }
}
