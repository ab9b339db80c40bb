//! Finds a cycle in who waits for whom.

use std::collections::{BTreeMap, HashMap};

use mpiscope_core::{
    function::{FunctionClass, MpiFunction},
    profile::{CommunicatorId, CommunicatorState, OpenCall, Rank},
};

use super::job::JobState;

/// A collective is a node of its own, so that n ranks waiting for m others take n + m edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum WaitNode {
    Rank(Rank),
    Collective(CommunicatorId, u64),
    Finalize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    OnPath,
    Done,
}

struct WaitForGraph<'a> {
    job: &'a JobState,
    waits: &'a BTreeMap<Rank, &'a OpenCall>,
}

/// `waits` holds the ranks that have been blocked for long. The cycle starts at its lowest rank.
pub fn find(job: &JobState, waits: &BTreeMap<Rank, &OpenCall>) -> Option<Vec<Rank>> {
    let graph = WaitForGraph { job, waits };
    let mut visits = HashMap::new();
    for &start in waits.keys() {
        // The path so far, each node with the successors that are left to try.
        let mut path: Vec<(WaitNode, std::vec::IntoIter<WaitNode>)> = Vec::new();
        let mut next = Some(WaitNode::Rank(start));
        loop {
            match next.map(|node| (node, visits.get(&node))) {
                Some((node, None)) => {
                    visits.insert(node, Visit::OnPath);
                    path.push((node, graph.awaited_by(node).into_iter()));
                }
                Some((node, Some(Visit::OnPath))) => {
                    let nodes = path.iter().map(|&(step, _)| step);
                    return Some(ranks_from_lowest(nodes.skip_while(|&step| step != node)));
                }
                Some((_, Some(Visit::Done))) => {}
                None => visits.extend(path.pop().map(|(node, _)| (node, Visit::Done))),
            }
            let Some((_, successors)) = path.last_mut() else { break };
            next = successors.next();
        }
    }
    None
}

fn ranks_from_lowest(nodes: impl Iterator<Item = WaitNode>) -> Vec<Rank> {
    let mut ranks: Vec<_> = nodes
        .filter_map(|node| if let WaitNode::Rank(rank) = node { Some(rank) } else { None })
        .collect();
    let lowest = (0..ranks.len()).min_by_key(|&at| ranks[at]).unwrap_or(0);
    ranks.rotate_left(lowest);
    ranks
}

impl WaitForGraph<'_> {
    fn awaited_by(&self, node: WaitNode) -> Vec<WaitNode> {
        let waiting = self.waits.iter().map(|(&rank, &call)| (rank, call));
        let ranks = |is_awaited: &dyn Fn(Rank, &OpenCall) -> bool| {
            let awaited = waiting.clone().filter(|&(rank, call)| is_awaited(rank, call));
            awaited.map(|(rank, _)| WaitNode::Rank(rank)).collect()
        };
        match node {
            WaitNode::Rank(rank) => self.awaited_by_rank(rank).into_iter().collect(),
            WaitNode::Finalize => {
                ranks(&|_, call| call.function.known() != Some(MpiFunction::Finalize))
            }
            WaitNode::Collective(id, sequence) => ranks(&|rank, _| {
                self.communicator(rank, id).is_some_and(|comm| comm.collectives < sequence)
            }),
        }
    }

    fn awaited_by_rank(&self, rank: Rank) -> Option<WaitNode> {
        let call = self.waits.get(&rank)?;
        if call.function.known() == Some(MpiFunction::Finalize) {
            return Some(WaitNode::Finalize);
        }
        if let Some(sequence) = call.sequence {
            return Some(WaitNode::Collective(call.communicator?, sequence));
        }
        let peer = self.peer_of(rank, call)?;
        let is_answered = self.waits.get(&peer).is_some_and(|theirs| {
            peer != rank
                && self.peer_of(peer, theirs).is_none_or(|their_peer| their_peer == rank)
                && could_be_one_transfer(call, theirs)
        });
        (!is_answered).then_some(WaitNode::Rank(peer))
    }

    /// A wait for any source has a peer too, if only one other rank could send.
    fn peer_of(&self, rank: Rank, call: &OpenCall) -> Option<Rank> {
        call.peer.or_else(|| {
            let members = &self.communicator(rank, call.communicator?)?.members;
            let is_pair = members.count() == 2 && Side::of(call) == Side::Receives;
            members.iter().take(2).find(|&member| is_pair && member != rank)
        })
    }

    fn communicator(&self, rank: Rank, id: CommunicatorId) -> Option<&CommunicatorState> {
        self.job.state(rank)?.communicators.iter().find(|comm| comm.id == id)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Sends,
    Receives,
    /// A wait for requests, or an exchange.
    Either,
}

impl Side {
    pub fn of(call: &OpenCall) -> Self {
        use MpiFunction::*;
        match call.function.known() {
            Some(Send | Ssend | Bsend | Rsend) => Self::Sends,
            Some(Recv | Probe | Mprobe | Sendrecv | Sendrecv_replace) => Self::Receives,
            _ => Self::Either,
        }
    }
}

/// A send and the receive that matches it are slow, not deadlocked.
fn could_be_one_transfer(ours: &OpenCall, theirs: &OpenCall) -> bool {
    let is_exchange = |call: &OpenCall| {
        matches!(call.function.known(), Some(MpiFunction::Sendrecv | MpiFunction::Sendrecv_replace))
    };
    let sides = (Side::of(ours), Side::of(theirs));
    let is_opposite = sides.0 != sides.1 || is_exchange(ours) || is_exchange(theirs);
    theirs.function.class() == FunctionClass::PointToPoint
        && theirs.sequence.is_none()
        && ours.communicator == theirs.communicator
        && ours.tag.zip(theirs.tag).is_none_or(|(ours, theirs)| ours == theirs)
        && is_opposite
}
