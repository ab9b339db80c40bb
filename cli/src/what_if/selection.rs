//! Finds the paths that a name on the command line means.

use anyhow::bail;
use mpiscope_analysis::report::OUTSIDE_REGIONS;

use crate::trace::{PathId, PathTable};

/// The paths in which a change takes effect.
pub struct Selection(Vec<bool>);

impl Selection {
    /// `name` is a region or an MPI function, or the end of a path, as in `solve/assemble`. A region
    /// stands for the regions within it too, but not for the MPI calls.
    pub fn named(paths: &PathTable, name: &str) -> anyhow::Result<Self> {
        let mut is_selected = vec![false; paths.all().len()];
        for path in paths.all().skip(1) {
            let parent = paths.parent(path);
            let is_alike = paths.label(path).is_mpi() == paths.label(parent).is_mpi();
            is_selected[path.index()] =
                is_selected[parent.index()] && is_alike || ends_with(paths, path, name);
        }
        is_selected[PathId::ROOT.index()] = name == OUTSIDE_REGIONS;
        if !is_selected.contains(&true) {
            bail!("the trace has no region or call named {name:?}; {}", choices(paths));
        }
        Ok(Self(is_selected))
    }

    pub fn has(&self, path: PathId) -> bool {
        self.0[path.index()]
    }
}

fn ends_with(paths: &PathTable, path: PathId, name: &str) -> bool {
    let mut rest = name;
    for step in paths.outwards(path) {
        let (shown, plain) = (paths.display_name(step), paths.label(step).name());
        let before = |spelling: &str| {
            rest.strip_suffix(spelling).filter(|it| it.is_empty() || it.ends_with('/'))
        };
        match [&shown, paths.name(step), &plain].into_iter().find_map(before) {
            None => return false,
            Some("") => return true,
            Some(outer) => rest = &outer[..outer.len() - 1],
        }
    }
    false
}

fn choices(paths: &PathTable) -> String {
    const MOST_NAMED: usize = 20;
    let regions = paths.all().filter(|&path| !paths.label(path).is_mpi());
    let mut names: Vec<String> = regions.map(|path| paths.display_name(path)).collect();
    names.sort();
    names.dedup();
    let more = if names.len() > MOST_NAMED { " and more" } else { "" };
    names.truncate(MOST_NAMED);
    format!("it has {}{more}", names.join(", "))
}
