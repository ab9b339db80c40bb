//! A rank's neighbours in a communicator's topology (MPI 4.0, section 8.6).

use std::ffi::c_int;

use mpi::ffi::*;

use mpiscope_core::measure::trace::Event;

use crate::ffi::{communicator, constants};

/// Their ranks, in the order of the blocks of a neighbourhood collective.
#[derive(Default)]
pub struct Neighbours {
    sources: Vec<c_int>,
    destinations: Vec<c_int>,
}

impl Neighbours {
    /// # Safety
    /// `comm` is valid, and `rank` is this process's in it.
    pub unsafe fn of(comm: MPI_Comm, rank: c_int) -> Self {
        let (mut topology, mut count) = (0, 0);
        // SAFETY: each query suits the topology, and each array has room for its answer.
        unsafe {
            PMPI_Topo_test(comm, &mut topology);
            if topology == constants::cartesian() {
                PMPI_Cartdim_get(comm, &mut count);
                let shift = |dimension| {
                    let (mut below, mut above) = (0, 0);
                    PMPI_Cart_shift(comm, dimension, 1, &mut below, &mut above);
                    [below, above]
                };
                Self::both_ways((0..count).flat_map(shift).collect())
            } else if topology == constants::graph() {
                PMPI_Graph_neighbors_count(comm, rank, &mut count);
                let mut ranks = with_spare(count);
                PMPI_Graph_neighbors(comm, rank, count, ranks.as_mut_ptr());
                ranks.pop();
                Self::both_ways(ranks)
            } else if topology == constants::distributed_graph() {
                let (mut ins, mut outs) = (0, 0);
                PMPI_Dist_graph_neighbors_count(comm, &mut ins, &mut outs, &mut count);
                let [mut sources, mut in_weights, mut destinations, mut out_weights] =
                    [ins, ins, outs, outs].map(with_spare);
                let (from, to) = (sources.as_mut_ptr(), destinations.as_mut_ptr());
                PMPI_Dist_graph_neighbors(
                    comm,
                    ins,
                    from,
                    in_weights.as_mut_ptr(),
                    outs,
                    to,
                    out_weights.as_mut_ptr(),
                );
                sources.pop();
                destinations.pop();
                Self { sources, destinations }
            } else {
                Self::default()
            }
        }
    }

    fn both_ways(ranks: Vec<c_int>) -> Self {
        Self { sources: ranks.clone(), destinations: ranks }
    }

    /// Each block that comes from a real rank: its index, and that rank.
    pub fn sources(&self) -> impl Iterator<Item = (c_int, c_int)> {
        real(&self.sources)
    }

    /// The indices of the blocks that go to a real rank.
    pub fn destinations(&self) -> impl Iterator<Item = c_int> {
        real(&self.destinations).map(|(index, _)| index)
    }

    /// What the trace says of them.
    ///
    /// # Safety
    /// `comm` is theirs, and valid.
    pub unsafe fn events(&self, comm: MPI_Comm) -> Vec<Event> {
        let sides = [(&self.sources, true), (&self.destinations, false)].into_iter();
        let all = sides.flat_map(|(ranks, is_source)| real(ranks).map(move |it| (it.1, is_source)));
        // SAFETY: passed on from the caller, and each neighbour is a rank of `comm`.
        let in_world = |peer| unsafe { communicator::world_rank(comm, peer) };
        all.filter_map(|(peer, is_source)| {
            Some(Event::Neighbour { rank: in_world(peer)?, is_source })
        })
        .collect()
    }
}

/// One more entry than needed, so that no pointer dangles.
fn with_spare(count: c_int) -> Vec<c_int> {
    vec![0; count as usize + 1]
}

fn real(ranks: &[c_int]) -> impl Iterator<Item = (c_int, c_int)> {
    (0..).zip(ranks.iter().copied()).filter(|&(_, rank)| rank != constants::proc_null())
}
