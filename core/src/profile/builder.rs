//! Assembles the profile of a single rank.

use litemap::LiteMap;
use rustc_hash::FxHashMap;

use super::{
    code::{CodeRow, PathCode},
    measures::Measures,
    model::Profile,
    node::Node,
    ranks::{BinWidth, Flow, Link, Rank, RankBin, Spread},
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

/// Collects one rank's measurements, and derives the figures that can't be derived after a merge.
#[derive(Clone, Debug)]
pub struct RankBuilder {
    pub run: RunInfo,
    pub notes: Notes,
    /// Its host, CPUs, threads, and wall and measured time. The rest is filled in.
    pub facts: RankBin,
    rank: Rank,
    world_size: u32,
    /// By `NodeRef`.
    measures: Vec<Measures>,
    code: FxHashMap<NodeRef, PathCode>,
    children: FxHashMap<(NodeRef, Label), NodeRef>,
    links: LiteMap<(u16, u16), Link>,
}

impl RankBuilder {
    /// A rank that ran, and was measured, for `wall_ns`.
    pub fn new(rank: Rank, world_size: u32, wall_ns: u64) -> Self {
        Self {
            run: RunInfo::default(),
            notes: Notes::default(),
            facts: RankBin { threads: 1, wall_ns, measured_ns: wall_ns, ..RankBin::default() },
            rank,
            world_size,
            measures: vec![Measures::default()],
            code: FxHashMap::default(),
            children: FxHashMap::default(),
            links: LiteMap::new(),
        }
    }

    pub fn reserve(&mut self, paths: usize) {
        self.measures.reserve_exact(paths);
    }

    pub fn child(&mut self, parent: NodeRef, label: &Label) -> NodeRef {
        *self.children.entry((parent, label.clone())).or_insert_with(|| {
            self.measures.push(Measures::default());
            NodeRef(self.measures.len() - 1)
        })
    }

    pub fn measures(&mut self, node: NodeRef) -> &mut Measures {
        &mut self.measures[node.0]
    }

    /// Its rows may be in any order, and repeat a key.
    pub fn code(&mut self, node: NodeRef) -> &mut PathCode {
        self.code.entry(node).or_default()
    }

    fn take_code(&mut self, node: NodeRef) -> PathCode {
        let mut code = self.code.remove(&node).unwrap_or_default();
        CodeRow::tidy(&mut code.sites);
        CodeRow::tidy(&mut code.samples);
        code
    }

    /// The measures of a path such as `solve/MPI_Send`, for constructing profiles.
    pub fn path(&mut self, path: &str) -> &mut Measures {
        let node = path.split('/').fold(NodeRef::ROOT, |parent, name| {
            let function = name.starts_with("MPI_").then(|| name.parse().ok()).flatten();
            self.child(parent, &function.map_or_else(|| Label::region(name), Label::Function))
        });
        self.measures(node)
    }

    pub fn sent(&mut self, to: Rank, flow: Flow) {
        self.link(self.rank, to).sent.add(flow);
    }

    pub fn received(&mut self, from: Rank, flow: Flow) {
        self.link(from, self.rank).received.add(flow);
    }

    fn link(&mut self, from: Rank, to: Rank) -> &mut Link {
        let width = BinWidth::for_traffic(self.world_size);
        let (from, to) = (width.bin_of(from), width.bin_of(to));
        self.links.entry((from, to)).or_insert(Link { from, to, ..Link::default() })
    }

    pub fn finish(mut self) -> Profile {
        let rank = self.rank;
        let index = BinWidth::for_world(self.world_size).bin_of(rank);
        let mut nodes = Vec::with_capacity(self.measures.len());
        let labelled = std::mem::take(&mut self.children);
        let mut children: Vec<Child> =
            labelled.iter().map(|((parent, label), child)| (parent.0, label, child.0)).collect();
        children.sort_unstable();
        let below_root = self.flatten(&children, NodeRef::ROOT, 0, index, &mut nodes);
        let outside_code = self.take_code(NodeRef::ROOT);
        drop((children, self.measures));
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
            compute: Spread::of(rank, facts.measured_ns.saturating_sub(facts.mpi_ns)),
            bins: vec![facts],
            flat: flat_totals(rank, &nodes),
            nodes,
            outside_code,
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
            let measures = std::mem::take(self.measures(child));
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
                code: self.take_code(child),
            });
            let below = self.flatten(children, child, depth + 1, bin, nodes);
            if is_empty && nodes.len() == at + 1 && nodes[at].code.samples.is_empty() {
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
