//! Assembles the profile of a single rank.

use litemap::LiteMap;
use rustc_hash::FxHashMap;

use super::{
    bin::RankBin,
    measures::Measures,
    model::Profile,
    node::Node,
    parts::Parts,
    place::SourceLine,
    ranks::{BinWidth, Blocks, Flow, Link, Rank, Spread},
    run::{IdleMethod, Notes, RunInfo},
    tree::Tree,
};
use crate::label::Label;

/// A path within a [`RankBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeRef(usize);

impl NodeRef {
    /// The empty path.
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Debug, Default)]
pub(super) struct DraftNode {
    measures: Measures,
    pub source: Option<SourceLine>,
    parts: Parts,
}

/// Collects one rank's measurements, and derives the figures that can't be derived after a merge.
#[derive(Clone, Debug)]
pub struct RankBuilder {
    pub run: RunInfo,
    pub notes: Notes,
    /// Its host, CPUs, threads, parts, and wall and measured time. The rest is filled in.
    pub facts: RankBin,
    /// Of the run as a whole.
    pub(crate) run_parts: Parts,
    pub(crate) rank: Rank,
    pub(crate) world_size: u32,
    /// By `NodeRef`.
    drafts: Vec<DraftNode>,
    children: FxHashMap<(NodeRef, Label), NodeRef>,
    links: LiteMap<(u16, u16), Link>,
    /// By the sender's bin.
    blocks: LiteMap<u16, Flow>,
}

impl RankBuilder {
    /// A rank that ran, and was measured, for `wall_ns`.
    pub fn new(rank: Rank, world_size: u32, wall_ns: u64) -> Self {
        Self {
            run: RunInfo::default(),
            notes: Notes::default(),
            facts: RankBin { threads: 1, wall_ns, measured_ns: wall_ns, ..RankBin::default() },
            run_parts: Parts::default(),
            rank,
            world_size,
            drafts: vec![DraftNode::default()],
            children: FxHashMap::default(),
            links: LiteMap::new(),
            blocks: LiteMap::new(),
        }
    }

    pub fn reserve(&mut self, paths: usize) {
        self.drafts.reserve_exact(paths);
        self.children.reserve(paths);
    }

    pub fn child(&mut self, parent: NodeRef, label: &Label) -> NodeRef {
        *self.children.entry((parent, label.clone())).or_insert_with(|| {
            self.drafts.push(DraftNode::default());
            NodeRef(self.drafts.len() - 1)
        })
    }

    pub fn measures(&mut self, node: NodeRef) -> &mut Measures {
        &mut self.draft(node).measures
    }

    pub fn parts(&mut self, node: NodeRef) -> &mut Parts {
        &mut self.draft(node).parts
    }

    pub(super) fn draft(&mut self, node: NodeRef) -> &mut DraftNode {
        &mut self.drafts[node.0]
    }

    /// The bin that this rank belongs to.
    pub fn bin(&self) -> u16 {
        BinWidth::for_world(self.world_size).bin_of(self.rank)
    }

    /// A path such as `solve/MPI_Send`, for constructing profiles.
    pub fn node(&mut self, path: &str) -> NodeRef {
        path.split('/').fold(NodeRef::ROOT, |parent, name| {
            let function = name.starts_with("MPI_").then(|| name.parse().ok()).flatten();
            self.child(parent, &function.map_or_else(|| Label::region(name), Label::Function))
        })
    }

    /// The measures of such a path.
    pub fn path(&mut self, path: &str) -> &mut Measures {
        let node = self.node(path);
        self.measures(node)
    }

    pub fn sent(&mut self, to: Rank, flow: Flow) {
        if self.is_in_world(to) {
            self.link(self.rank, to).sent.add(flow);
        }
    }

    pub fn received(&mut self, from: Rank, flow: Flow) {
        if self.is_in_world(from) {
            self.link(from, self.rank).received.add(flow);
        }
    }

    pub fn received_blocks(&mut self, from: Rank, flow: Flow) {
        if self.is_in_world(from) {
            let from = BinWidth::for_traffic(self.world_size).bin_of(from);
            self.blocks.entry(from).or_default().add(flow);
        }
    }

    /// MPICH 5 calls a send to a rank that doesn't exist a success, once the program's error
    /// handler has run. A profile with such a peer would be refused whole.
    fn is_in_world(&self, peer: Rank) -> bool {
        peer.0 < self.world_size
    }

    fn link(&mut self, from: Rank, to: Rank) -> &mut Link {
        let width = BinWidth::for_traffic(self.world_size);
        let (from, to) = (width.bin_of(from), width.bin_of(to));
        self.links.entry((from, to)).or_insert(Link { from, to, ..Link::default() })
    }

    /// The first step of [`Self::finish`].
    pub(crate) fn assemble(mut self) -> Profile {
        let rank = self.rank;
        let index = self.bin();
        self.drafts.iter_mut().for_each(|draft| draft.parts.tidy());
        let mut nodes = Vec::with_capacity(self.drafts.len());
        let labelled = std::mem::take(&mut self.children);
        let mut children: Vec<Child> =
            labelled.iter().map(|((parent, label), child)| (parent.0, label, child.0)).collect();
        children.sort_unstable();
        let below_root = self.flatten(&children, NodeRef::ROOT, 0, index, &mut nodes);
        let outside = std::mem::take(self.parts(NodeRef::ROOT));
        let to = BinWidth::for_traffic(self.world_size).bin_of(rank);
        let blocks = self.blocks.iter().map(|(&from, &flow)| Blocks { from, to, flow });
        drop((children, self.drafts));
        drop(labelled);
        let facts =
            RankBin { index, ranks: 1, first_rank: rank, mpi_ns: below_root.mpi_ns, ..self.facts };
        Profile {
            run: self.run,
            world_size: self.world_size,
            expected_ranks: self.world_size,
            ranks: [rank].into_iter().collect(),
            ended_normally: true,
            idle_method: IdleMethod::default(),
            notes: self.notes,
            wall: Spread::of(rank, facts.wall_ns),
            measured: Spread::of(rank, facts.measured_ns),
            compute: Spread::of(rank, facts.compute_ns()),
            bins: vec![facts],
            flat: flat_totals(rank, &nodes),
            nodes,
            outside,
            parts: self.run_parts,
            blocks: blocks.filter(|blocks| blocks.flow.count > 0).collect(),
            links: self.links.values().copied().filter(|link| link.flow().count > 0).collect(),
            states: Vec::new(),
            unread_sections: Vec::new(),
        }
    }

    /// Appends the subtrees in preorder, leaving out those in which nothing was measured.
    fn flatten(
        &mut self,
        children: &[Child],
        parent: NodeRef,
        depth: u16,
        bin: u16,
        nodes: &mut Vec<Node>,
    ) -> MainTime {
        let mut all = MainTime::default();
        let first = children.partition_point(|&(of, ..)| of < parent.0);
        for &(_, label, child) in children[first..].iter().take_while(|(of, ..)| *of == parent.0) {
            let (label, child) = (label.clone(), NodeRef(child));
            let DraftNode { measures, source, parts } = std::mem::take(self.draft(child));
            let (at, is_mpi, is_empty) = (nodes.len(), label.is_mpi(), measures.is_empty());
            let Measures { known, sums, durations, sizes } = measures;
            nodes.push(Node {
                depth,
                label,
                known,
                sums: sums.widen(),
                durations,
                sizes,
                total: Spread::of(self.rank, sums.total_ns),
                main: Spread::of(self.rank, sums.main_ns),
                compute: Spread::default(),
                own: Spread::default(),
                bins: vec![(bin, sums)],
                source,
                parts,
            });
            let below = self.flatten(children, child, depth + 1, bin, nodes);
            if is_empty && nodes.len() == at + 1 && !nodes[at].parts.need_path() {
                nodes.pop();
                continue;
            }
            let mpi_ns = if is_mpi { sums.main_ns } else { below.mpi_ns };
            nodes[at].compute = Spread::of(self.rank, sums.main_ns.saturating_sub(mpi_ns));
            nodes[at].own = Spread::of(self.rank, sums.main_ns.saturating_sub(below.total_ns));
            all.total_ns = all.total_ns.saturating_add(sums.main_ns);
            all.mpi_ns = all.mpi_ns.saturating_add(mpi_ns);
        }
        all
    }
}

#[derive(Default)]
struct MainTime {
    total_ns: u64,
    mpi_ns: u64,
}

/// A parent's index, a label, and the index of the parent's child with that label.
type Child<'a> = (usize, &'a Label, usize);

fn flat_totals(rank: Rank, nodes: &[Node]) -> Vec<(Label, Spread)> {
    let tree = Tree::new(nodes);
    // As children of one root, they sort by label.
    let outermost = (0..nodes.len()).filter(|&index| !tree.is_recursive(index));
    let mut outermost: Vec<Child> = outermost.map(|at| (0, &nodes[at].label, at)).collect();
    outermost.sort_unstable();
    let total = |same: &[Child]| {
        let times = same.iter().map(|&(.., at)| nodes[at].total.max.value);
        (same[0].1.clone(), Spread::of(rank, times.fold(0, u64::saturating_add)))
    };
    outermost.chunk_by(|a, b| a.1 == b.1).map(total).collect()
}
