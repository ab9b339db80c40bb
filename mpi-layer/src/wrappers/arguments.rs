//! A call's arguments, grouped. Making a group reads nothing; its methods may.

use std::ffi::c_int;

use mpi::ffi::*;
use mpiscope_core::{profile::Rank, recorder::DataLayout};

use super::datatypes;
use crate::ffi::{
    communicator, constants,
    handles::{Handle, HandleKey},
};

/// When a call's transfer happens.
#[derive(Clone, Copy)]
pub enum TransferMode {
    Now,
    Posted(*mut MPI_Request),
    /// At each `MPI_Start`.
    Persistent(*mut MPI_Request),
}

/// A count of some datatype.
#[derive(Clone, Copy)]
pub struct TypedCount {
    count: i64,
    datatype: MPI_Datatype,
}

#[inline]
pub fn data(count: impl Into<i64>, datatype: MPI_Datatype) -> TypedCount {
    TypedCount { count: count.into(), datatype }
}

pub fn no_data() -> TypedCount {
    data(0, constants::byte())
}

impl TypedCount {
    #[allow(dead_code, reason = "only partitioned calls use it, which not every MPI has")]
    pub fn times(self, factor: c_int) -> Self {
        Self { count: self.count.saturating_mul(factor.into()), ..self }
    }

    /// With `MPI_NO_OP`, the origin buffer is ignored.
    pub fn unless_no_op(self, op: MPI_Op) -> Self {
        if op == constants::no_op() { no_data() } else { self }
    }

    /// # Safety
    /// A call has just accepted these as significant arguments.
    #[inline]
    pub unsafe fn bytes(self) -> u64 {
        // With a count of 0 the type may be `MPI_DATATYPE_NULL`, and sizing that aborts the job.
        if self.count <= 0 {
            return 0;
        }
        // SAFETY: the datatype is valid.
        (self.count as u64).saturating_mul(unsafe { datatypes::size(self.datatype) })
    }

    /// # Safety
    /// A call has just accepted these as significant arguments.
    #[inline]
    pub unsafe fn layout(self) -> DataLayout {
        if self.count > 0 {
            // SAFETY: the datatype is valid unless the count is 0.
            unsafe { datatypes::layout(self.datatype) }
        } else {
            DataLayout::Contiguous
        }
    }
}

/// An array of counts, of either width.
#[derive(Clone, Copy)]
pub enum CountArray {
    Int(*const c_int),
    Large(*const MPI_Count),
}

impl From<*mut c_int> for CountArray {
    fn from(counts: *mut c_int) -> Self {
        Self::Int(counts)
    }
}

impl From<*mut MPI_Count> for CountArray {
    fn from(counts: *mut MPI_Count) -> Self {
        Self::Large(counts)
    }
}

/// A collective's buffer, with one block for each peer.
#[derive(Clone, Copy)]
pub enum PeerBlocks {
    Each(TypedCount),
    Varying(CountArray, MPI_Datatype),
    Typed(CountArray, *const MPI_Datatype),
}

pub fn each(count: impl Into<i64>, datatype: MPI_Datatype) -> PeerBlocks {
    PeerBlocks::Each(data(count, datatype))
}

pub fn varying(counts: impl Into<CountArray>, datatype: MPI_Datatype) -> PeerBlocks {
    PeerBlocks::Varying(counts.into(), datatype)
}

pub fn typed(counts: impl Into<CountArray>, datatypes: *const MPI_Datatype) -> PeerBlocks {
    PeerBlocks::Typed(counts.into(), datatypes)
}

impl PeerBlocks {
    /// Whether the call has a count for each block.
    pub fn vary(self) -> bool {
        !matches!(self, Self::Each(_))
    }

    /// Gives the bytes of the block with an index. One datatype for all is sized only once.
    ///
    /// # Safety
    /// A call has just accepted these as significant arguments, and no index is beyond its blocks.
    pub unsafe fn sizes(self) -> impl FnMut(c_int) -> u64 {
        let mut common_size = None;
        // SAFETY: the indices are within the arrays, and the datatypes are valid where counts aren't 0.
        move |index| unsafe {
            let count = match self {
                Self::Each(block) => block.count,
                Self::Varying(counts, _) | Self::Typed(counts, _) => match counts {
                    CountArray::Int(counts) => i64::from(*counts.add(index as usize)),
                    CountArray::Large(counts) => *counts.add(index as usize),
                },
            };
            match self {
                _ if count <= 0 => 0,
                Self::Typed(_, datatypes) => data(count, *datatypes.add(index as usize)).bytes(),
                Self::Each(TypedCount { datatype, .. }) | Self::Varying(_, datatype) => (count
                    as u64)
                    .saturating_mul(*common_size.get_or_insert_with(|| datatypes::size(datatype))),
            }
        }
    }

    /// The bytes of the blocks with these indices.
    ///
    /// # Safety
    /// As for [`Self::sizes`].
    pub unsafe fn bytes(self, indices: impl Iterator<Item = c_int>) -> u64 {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                Self::Each(block) => TypedCount {
                    count: block.count.saturating_mul(indices.count() as i64),
                    ..block
                }
                .bytes(),
                _ => indices.map(self.sizes()).fold(0, u64::saturating_add),
            }
        }
    }
}

/// A message's envelope (MPI 4.0, section 3.2.3), with the rank at its other end.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub rank: c_int,
    pub tag: c_int,
    pub comm: MPI_Comm,
}

#[inline]
pub fn to(rank: c_int, tag: c_int, comm: MPI_Comm) -> Envelope {
    Envelope { rank, tag, comm }
}

pub use to as from;

/// What another rank has to match: the communicator, with a tag or the number of a collective.
#[derive(Clone, Copy, Debug, Default)]
pub struct Matching {
    pub comm: HandleKey,
    pub number: i64,
}

impl From<Envelope> for Matching {
    #[inline]
    fn from(Envelope { tag, comm, .. }: Envelope) -> Self {
        Self { comm: comm.key(), number: tag.into() }
    }
}

impl Envelope {
    #[inline]
    pub fn is_proc_null(self) -> bool {
        self.rank == constants::proc_null()
    }

    /// `None` for a wildcard, and for a process of another job.
    ///
    /// # Safety
    /// A call has just accepted this envelope.
    #[inline]
    pub unsafe fn world_rank(self) -> Option<Rank> {
        // SAFETY: passed on from the caller.
        unsafe { communicator::world_rank(self.comm, self.rank) }
    }
}
