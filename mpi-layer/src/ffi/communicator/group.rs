//! The world ranks of a group's members.

use std::ffi::c_int;

use mpi::ffi::*;
use mpiscope_core::{
    memory,
    profile::{Rank, RankSet},
};

use crate::ffi::{constants, error::check, library, sessions};

/// World ranks by rank in a group. Most groups are evenly spaced, and take no memory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    Strided {
        first: c_int,
        stride: c_int,
        size: c_int,
    },
    /// Negative for a process outside the world.
    Listed(Vec<c_int>),
}

/// `PMPI_Comm_group` or `PMPI_Comm_remote_group`.
pub type GroupOf = unsafe extern "C" fn(MPI_Comm, *mut MPI_Group) -> c_int;

impl Group {
    /// Translates the first `most` members. Each may cost MPI a search of the whole world.
    ///
    /// # Safety
    /// `comm` is valid, and has the group that `group_of` asks for.
    pub unsafe fn translate(comm: MPI_Comm, group_of: GroupOf, most: c_int) -> Option<Self> {
        let (mut group, mut world, mut size) =
            (constants::group_null(), constants::group_null(), 0);
        let of_session = sessions::world_group();
        // SAFETY: both arrays have `size` entries, and each group is freed once.
        unsafe {
            (of_session.is_some() || library::has_started()).then_some(())?;
            check(group_of(comm, &mut group)).ok()?;
            match of_session {
                Some(group) => world = group,
                None => _ = PMPI_Comm_group(constants::comm_world(), &mut world),
            }
            PMPI_Group_size(group, &mut size);
            size = size.min(most);
            let translated = memory::has_room(2 * size_of::<c_int>() * size as usize).then(|| {
                let (ranks, mut world_ranks) = (Vec::from_iter(0..size), vec![-1; size as usize]);
                PMPI_Group_translate_ranks(
                    group,
                    size,
                    ranks.as_ptr(),
                    world,
                    world_ranks.as_mut_ptr(),
                );
                Self::of(world_ranks)
            });
            PMPI_Group_free(&mut group);
            if of_session.is_none() {
                PMPI_Group_free(&mut world);
            }
            translated
        }
    }

    fn of(world_ranks: Vec<c_int>) -> Self {
        let first = world_ranks.first().copied().unwrap_or(0);
        let stride = world_ranks.get(1).map_or(1, |second| second - first);
        match world_ranks.iter().all(|&rank| rank >= 0)
            && world_ranks.is_sorted_by(|a, b| b - a == stride)
        {
            true => Self::Strided { first, stride, size: world_ranks.len() as c_int },
            false => Self::Listed(world_ranks),
        }
    }

    pub fn size(&self) -> c_int {
        match self {
            Self::Strided { size, .. } => *size,
            Self::Listed(ranks) => ranks.len() as c_int,
        }
    }

    #[inline]
    pub fn world_rank(&self, rank: c_int) -> Option<Rank> {
        let world_rank = match self {
            Self::Strided { first, stride, size } => {
                (0..*size).contains(&rank).then(|| first + stride * rank)?
            }
            Self::Listed(ranks) => *ranks.get(usize::try_from(rank).ok()?)?,
        };
        world_rank.try_into().ok().map(Rank)
    }

    pub fn is_within_world(&self) -> bool {
        !matches!(self, Self::Listed(ranks) if ranks.iter().any(|&rank| rank < 0))
    }

    pub fn members(&self) -> RankSet {
        match *self {
            Self::Strided { first, stride: 1, size } => {
                RankSet::from_ranges(std::iter::once(first as u32..(first + size) as u32).collect())
            }
            _ => (0..self.size()).filter_map(|rank| self.world_rank(rank)).collect(),
        }
    }
}
