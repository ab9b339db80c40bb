//! Walks the call tree that a profile keeps as a flat list.

use std::{iter, ops::Range, sync::OnceLock};

use super::{node::Node, sorted::sort_by_cost};
use crate::label::distinct_names;

/// Parents, children and names for nodes in preorder. Nodes are given by their index.
#[derive(Debug)]
pub struct Tree<'a> {
    pub nodes: &'a [Node],
    parents: Vec<Option<usize>>,
    /// One past each node's last descendant.
    ends: Vec<usize>,
    names: OnceLock<Vec<String>>,
}

impl<'a> Tree<'a> {
    pub fn new(nodes: &'a [Node]) -> Self {
        let mut ends = vec![nodes.len(); nodes.len()];
        let mut parents = Vec::with_capacity(nodes.len());
        let mut open: Vec<usize> = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            for closed in open.drain(open.len().min(node.depth.into())..) {
                ends[closed] = index;
            }
            parents.push(open.last().copied());
            open.push(index);
        }
        Self { nodes, parents, ends, names: OnceLock::new() }
    }

    pub fn parent(&self, node: usize) -> Option<usize> {
        self.parents[node]
    }

    /// From the parent outwards.
    pub fn ancestors(&self, node: usize) -> impl Iterator<Item = usize> + '_ {
        iter::successors(self.parent(node), |&ancestor| self.parent(ancestor))
    }

    pub fn descendants(&self, node: usize) -> Range<usize> {
        node + 1..self.ends[node]
    }

    /// The children of a node, or the outermost nodes for `None`.
    pub fn children(&self, parent: Option<usize>) -> impl Iterator<Item = usize> + '_ {
        let Range { start, end } =
            parent.map_or(0..self.nodes.len(), |node| self.descendants(node));
        let within = move |node: usize| (node < end).then_some(node);
        iter::successors(within(start), move |&child| within(self.ends[child]))
    }

    /// Whether an ancestor has the same label, so that flat totals already hold this node's time.
    pub fn is_recursive(&self, node: usize) -> bool {
        self.ancestors(node).any(|ancestor| self.nodes[ancestor].label == self.nodes[node].label)
    }

    /// A name that none of its siblings has.
    pub fn name(&self, node: usize) -> &str {
        &self.names.get_or_init(|| self.all_names())[node]
    }

    pub fn display_name(&self, node: usize) -> String {
        self.nodes[node].label.display_name(self.name(node))
    }

    /// Such as `solve/Grid::step`.
    pub fn display_path(&self, node: usize) -> String {
        self.steps(node).map(|step| self.display_name(step)).collect::<Vec<_>>().join("/")
    }

    pub fn path(&self, node: usize) -> Vec<String> {
        self.steps(node).map(|step| self.name(step).into()).collect()
    }

    /// From the outermost ancestor to the node itself.
    fn steps(&self, node: usize) -> impl Iterator<Item = usize> {
        iter::once(node).chain(self.ancestors(node)).collect::<Vec<_>>().into_iter().rev()
    }

    /// The node with this path.
    pub fn find<S: AsRef<str>>(&self, path: &[S]) -> Option<usize> {
        path.iter().try_fold(None, |parent, step| {
            self.children(parent).find(|&child| self.name(child) == step.as_ref()).map(Some)
        })?
    }

    /// Time on all threads after `MPI_Init` that is in none of the node's children.
    pub fn self_ns(&self, node: usize) -> u128 {
        let children = self.children(Some(node)).map(|child| self.nodes[child].sums.run_ns());
        children.fold(self.nodes[node].sums.run_ns(), u128::saturating_sub)
    }

    /// All nodes, parents before children, and siblings by descending total time.
    pub fn by_time(&self) -> Vec<usize> {
        let ascending_children = |parent| {
            let mut children: Vec<usize> = self.children(parent).collect();
            sort_by_cost(&mut children, |&child| self.nodes[child].sums.total_ns);
            children.reverse();
            children
        };
        let mut order = Vec::with_capacity(self.nodes.len());
        let mut pending = ascending_children(None);
        while let Some(node) = pending.pop() {
            order.push(node);
            pending.extend(ascending_children(Some(node)));
        }
        order
    }

    fn all_names(&self) -> Vec<String> {
        let mut names = vec![String::new(); self.nodes.len()];
        for parent in iter::once(None).chain((0..self.nodes.len()).map(Some)) {
            let labels: Vec<_> =
                self.children(parent).map(|child| &self.nodes[child].label).collect();
            for (child, name) in self.children(parent).zip(distinct_names(&labels)) {
                names[child] = name;
            }
        }
        names
    }
}
