//! The call paths of all ranks, merged by label.

use std::{iter, sync::OnceLock};

use mpiscope_analysis::report::OUTSIDE_REGIONS;
use mpiscope_core::{
    function::MpiFunction,
    label::{Label, distinct_names},
    measure::trace::TracePath,
};
use rustc_hash::FxHashMap;

use super::activity::Activity;

/// Higher than that of its parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(u32);

impl PathId {
    /// Outside all regions and calls.
    pub const ROOT: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Move {
    Leave(PathId),
    Enter(PathId),
}

struct Path {
    parent: PathId,
    label: Label,
    activity: Activity,
}

pub struct PathTable {
    paths: Vec<Path>,
    ids: FxHashMap<(PathId, Label), PathId>,
    names: OnceLock<Vec<String>>,
}

impl Default for PathTable {
    fn default() -> Self {
        let label = Label::region(OUTSIDE_REGIONS);
        let root = Path { parent: PathId::ROOT, label, activity: Activity::Work };
        Self { paths: vec![root], ids: FxHashMap::default(), names: OnceLock::new() }
    }
}

impl PathTable {
    /// The ID for each of a sound header's numbers.
    pub fn add_all(&mut self, paths: &[TracePath]) -> Vec<PathId> {
        let mut ids = vec![PathId::ROOT];
        for path in paths.iter().skip(1) {
            ids.push(self.add(ids[path.parent as usize], path.label.clone()));
        }
        ids
    }

    pub fn add(&mut self, parent: PathId, label: Label) -> PathId {
        *self.ids.entry((parent, label)).or_insert_with_key(|(_, label)| {
            // A call around other calls is an operation of the program's, and only those communicate.
            let mut outer = parent;
            while label.is_mpi() && outer != PathId::ROOT {
                self.paths[outer.index()].activity = Activity::Work;
                outer = self.paths[outer.index()].parent;
            }
            self.paths.push(Path { parent, label: label.clone(), activity: Activity::of(label) });
            self.names.take();
            PathId(self.paths.len() as u32 - 1)
        })
    }

    pub fn child(&self, parent: PathId, label: &Label) -> Option<PathId> {
        self.ids.get(&(parent, label.clone())).copied()
    }

    /// The function of a call without a path of its own, if that is to be shown. One within another
    /// is a part of that, so these paths can't grow deep.
    pub fn untimed_label(&self, around: PathId, function: u16) -> Option<Label> {
        let is_nested = [around, self.parent(around)].iter().all(|&it| self.label(it).is_mpi());
        MpiFunction::from_id(function).filter(|_| !is_nested).map(Label::Function)
    }

    /// Whether `inner` is `outer`, or lies in it.
    pub fn holds(&self, outer: PathId, inner: PathId) -> bool {
        outer == PathId::ROOT || self.outwards(inner).any(|path| path == outer)
    }

    /// The paths that a thread leaves and then enters on its way from one to another.
    pub fn go(&self, from: PathId, to: PathId, visit: &mut impl FnMut(Move)) {
        // A parent has a lower ID than its children, so the higher of two is not shared.
        if from > to {
            visit(Move::Leave(from));
            self.go(self.parent(from), to, visit);
        } else if to > from {
            self.go(from, self.parent(to), visit);
            visit(Move::Enter(to));
        }
    }

    /// Parents come before their children.
    pub fn all(&self) -> impl ExactSizeIterator<Item = PathId> + use<> {
        (0..self.paths.len() as u32).map(PathId)
    }

    /// The root is its own.
    pub fn parent(&self, path: PathId) -> PathId {
        self.paths[path.index()].parent
    }

    pub fn label(&self, path: PathId) -> &Label {
        &self.paths[path.index()].label
    }

    pub fn activity(&self, path: PathId) -> Activity {
        self.paths[path.index()].activity
    }

    /// From the path itself outwards, without the root.
    pub fn outwards(&self, path: PathId) -> impl Iterator<Item = PathId> {
        iter::successors(Some(path), |&path| Some(self.parent(path)))
            .take_while(|&path| path != PathId::ROOT)
    }

    /// One that none of its siblings has.
    pub fn name(&self, path: PathId) -> &str {
        &self.names.get_or_init(|| self.all_names())[path.index()]
    }

    pub fn display_name(&self, path: PathId) -> String {
        self.label(path).display_name(self.name(path))
    }

    /// As in JSON.
    pub fn names(&self, path: PathId) -> Vec<String> {
        let mut names: Vec<String> = self.outwards(path).map(|it| self.name(it).into()).collect();
        names.reverse();
        names
    }

    /// What people see of each path, by its names in JSON.
    pub fn display_paths(&self) -> FxHashMap<Vec<String>, String> {
        let spell = |path: PathId| {
            let mut names: Vec<String> =
                self.outwards(path).map(|it| self.display_name(it)).collect();
            names.reverse();
            names.join("/")
        };
        self.all().map(|path| (self.names(path), spell(path))).collect()
    }

    fn all_names(&self) -> Vec<String> {
        let mut names = vec![OUTSIDE_REGIONS.to_owned(); self.paths.len()];
        let mut by_parent: Vec<PathId> = self.all().skip(1).collect();
        by_parent.sort_by_key(|&path| self.parent(path));
        for siblings in by_parent.chunk_by(|&a, &b| self.parent(a) == self.parent(b)) {
            let labels: Vec<&Label> = siblings.iter().map(|&path| self.label(path)).collect();
            for (path, name) in siblings.iter().zip(distinct_names(&labels)) {
                names[path.index()] = name;
            }
        }
        names
    }
}
