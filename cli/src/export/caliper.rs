//! Caliper's json-split format: a table with a row for each path and rank, and a tree of names.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use mpiscope_analysis::report::OUTSIDE_REGIONS;
use mpiscope_core::profile::{CodeSums, KnownFigures, Profile, Sums, Tree};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::leaves::{self, Leaf};
use crate::self_time;

/// Hatchet renames the times to `time` and `time (inc)`, and keeps siblings in `Node order`.
const COLUMNS: [&str; 9] = [
    "path",
    "mpi.rank",
    "Node order",
    "sum#time.duration",
    "inclusive#sum#time.duration",
    "count",
    "idle",
    "bytes_in",
    "bytes_out",
];

#[derive(Serialize)]
struct Document<'a> {
    data: CaliperData<'a>,
    columns: [&'static str; COLUMNS.len()],
    /// `is_value` is false for a column that points into `nodes`.
    column_metadata: [Value; COLUMNS.len()],
    nodes: Vec<Name<'a>>,
    #[serde(flatten)]
    run: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Name<'a> {
    label: &'a str,
    column: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<usize>,
}

/// Its index in `nodes`, its bin, its order, and then the figures of [`COLUMNS`].
type CaliperRow = (usize, u16, usize, f64, f64, u64, Option<f64>, Option<u64>, Option<u64>);

/// A path, or for `None` the time outside all of them, and the leaves below it.
struct CaliperBranch {
    node: Option<usize>,
    /// Its index in `nodes`, and that of its first leaf.
    name: usize,
    first_leaf: usize,
    leaves: Vec<Leaf>,
}

/// The rows, made as they are written: there can be millions.
struct CaliperData<'a> {
    profile: &'a Profile,
    tree: &'a Tree<'a>,
    branches: &'a [CaliperBranch],
}

impl Serialize for CaliperData<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ordered = self.branches.iter().scan(0, |order, branch| {
            let own = *order;
            *order += 1 + branch.leaves.len();
            Some(self.rows(branch, own))
        });
        serializer.collect_seq(ordered.flatten())
    }
}

impl CaliperData<'_> {
    fn rows(&self, branch: &CaliperBranch, order: usize) -> Vec<CaliperRow> {
        let run_ns = |sums: &Sums<u64>| sums.total_ns.saturating_sub(sums.startup_ns);
        let node = branch.node.map(|index| &self.tree.nodes[index]);
        let known = node.map_or(KnownFigures::default(), |node| node.known);
        let self_times = match branch.node {
            Some(index) => self_time::in_path(self.tree, index, run_ns),
            None => self_time::outside_regions(self.profile, self.tree),
        };
        let mut rows = Vec::new();
        for (place, (bin, self_ns)) in self_times.into_iter().enumerate() {
            // `offset` is 0 for the branch itself, and counts its leaves from 1.
            let mut push = |offset: usize, own_ns: u64, sums: Sums<u64>, known: KnownFigures| {
                let name = if offset == 0 { branch.name } else { branch.first_leaf + offset - 1 };
                let [own, total, idle] =
                    [own_ns, run_ns(&sums), sums.idle_ns].map(|ns| ns as f64 / 1e9);
                let idle = known.idle.then_some(idle);
                let bytes_in = known.bytes_in.then_some(sums.bytes_in);
                let bytes_out = known.bytes_out.then_some(sums.bytes_out);
                rows.push((
                    name,
                    bin,
                    order + offset,
                    own,
                    total,
                    sums.calls,
                    idle,
                    bytes_in,
                    bytes_out,
                ));
            };
            let of_bin = |leaf: &Leaf| {
                Some(leaf.bins[leaf.bins.binary_search_by_key(&bin, |entry| entry.0).ok()?].1)
            };
            let leaf_ns = |leaf| of_bin(leaf).map_or(0, |sums| sums.ns.into());
            let mut parts_ns: Vec<u128> = branch.leaves.iter().map(leaf_ns).collect();
            let left_ns = leaves::fit_into(self_ns.into(), &mut parts_ns) as u64;
            let outside = Sums { total_ns: self_ns, ..Sums::default() };
            push(0, left_ns, node.map_or(outside, |node| node.bins[place].1), known);
            let mut totals_ns = parts_ns.clone();
            for (at, leaf) in branch.leaves.iter().enumerate().rev() {
                leaf.parent.into_iter().for_each(|parent| totals_ns[parent] += totals_ns[at]);
            }
            for (at, leaf) in branch.leaves.iter().enumerate() {
                let of_caller = (totals_ns[at] > 0).then(CodeSums::default);
                let Some(CodeSums { count: calls, idle_ns, bytes_in, bytes_out, .. }) =
                    of_bin(leaf).or(of_caller)
                else {
                    continue;
                };
                let total_ns = totals_ns[at] as u64;
                let sums =
                    Sums { calls, total_ns, idle_ns, bytes_in, bytes_out, ..Sums::default() };
                push(
                    at + 1,
                    parts_ns[at] as u64,
                    sums,
                    if leaf.is_site { known } else { KnownFigures::default() },
                );
            }
        }
        rows
    }
}

pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let tree = profile.tree();
    let outside = (!profile.outside.stacks().is_empty()).then_some(None);
    let mut next_name = tree.nodes.len() + outside.iter().len();
    let in_mpi = profile.paths_in_mpi();
    let branch = |node: Option<usize>| {
        let leaves = leaves::of(profile.parts_of(node), node.is_some_and(|node| in_mpi[node + 1]));
        next_name += leaves.len();
        CaliperBranch {
            node,
            name: node.unwrap_or(tree.nodes.len()),
            first_leaf: next_name - leaves.len(),
            leaves,
        }
    };
    let branches: Vec<CaliperBranch> =
        tree.by_time().into_iter().map(Some).chain(outside).map(branch).collect();

    let paths = (0..tree.nodes.len()).map(|node| (tree.name(node), tree.parent(node)));
    let leaves = branches.iter().flat_map(|branch| {
        let parent = |leaf: &Leaf| leaf.parent.map_or(branch.name, |at| branch.first_leaf + at);
        branch.leaves.iter().map(move |leaf| (leaf.name.as_str(), Some(parent(leaf))))
    });
    let names = paths.chain(outside.map(|_| (OUTSIDE_REGIONS, None))).chain(leaves);
    let document = Document {
        data: CaliperData { profile, tree: &tree, branches: &branches },
        columns: COLUMNS,
        column_metadata: COLUMNS.map(|column| json!({ "is_value": column != "path" })),
        nodes: names.map(|(label, parent)| Name { label, column: "path", parent }).collect(),
        run: metadata(profile),
    };
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}

fn metadata(profile: &Profile) -> BTreeMap<String, String> {
    let ours = [
        ("mpi.world.size", profile.world_size.to_string()),
        ("mpiscope.run", profile.run.id.clone()),
        ("mpiscope.program", profile.run.program.clone()),
        ("mpiscope.complete", profile.is_complete().to_string()),
        ("mpiscope.ranks_per_bin", profile.bin_width().ranks().to_string()),
    ];
    let keys =
        profile.notes.keys.iter().map(|(key, (_, value))| (format!("key.{key}"), value.clone()));
    ours.into_iter().map(|(name, value)| (name.into(), value)).chain(keys).collect()
}
