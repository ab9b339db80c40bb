//! The MPI sessions that are open, and the world as they see it (MPI 4.0, section 11.3).

#![cfg_attr(not(has_sessions), allow(dead_code))]

use std::sync::Mutex;

use mpi::ffi::MPI_Group;

use super::handles::{Handle, HandleKey};
use crate::sys::locked;

/// Each with its group of the process set `mpi://WORLD`, if it was begun before `MPI_Init`.
/// A static, as sessions may begin before anything of ours has.
static OPEN: Mutex<Vec<(HandleKey, Option<HandleKey>)>> = Mutex::new(Vec::new());

pub fn is_any_open() -> bool {
    !locked(&OPEN).is_empty()
}

/// It stays ours. `None` once `MPI_Init` has made `MPI_COMM_WORLD`.
pub fn world_group() -> Option<MPI_Group> {
    let newest = locked(&OPEN).iter().rev().find_map(|&(_, world)| world);
    newest.filter(|_| !super::library::has_started()).map(MPI_Group::of)
}

/// Gives this process's rank in the world and the world's size, unless `MPI_Init` has run.
///
/// # Safety
/// The session has just been begun.
#[cfg(has_sessions)]
pub unsafe fn note_begun(session: mpi::ffi::MPI_Session) -> Option<(i32, i32)> {
    use mpi::ffi::{PMPI_Group_from_session_pset, PMPI_Group_rank, PMPI_Group_size};
    let (mut group, mut rank, mut size) = (super::constants::group_null(), 0, 0);
    // SAFETY: every session has this process set, and the pointers are to live locals.
    let has_world = !super::library::has_started()
        && unsafe {
            PMPI_Group_from_session_pset(session, c"mpi://WORLD".as_ptr(), &mut group) == 0
                && PMPI_Group_rank(group, &mut rank) == 0
                && PMPI_Group_size(group, &mut size) == 0
        };
    locked(&OPEN).push((session.0.key(), has_world.then(|| group.key())));
    has_world.then_some((rank, size))
}

/// Called before the session ends, as our group must not outlive it.
#[cfg(has_sessions)]
pub fn note_ending(session: mpi::ffi::MPI_Session) {
    let mut open = locked(&OPEN);
    let ending = open.iter().position(|&(key, _)| key == session.0.key()).map(|at| open.remove(at));
    drop(open);
    if let Some((_, Some(group))) = ending {
        // SAFETY: the group is ours, and its session is still open.
        unsafe { mpi::ffi::PMPI_Group_free(&mut MPI_Group::of(group)) };
    }
}
