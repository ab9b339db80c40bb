//! What to do next, where the profile can't see into the code.

use mpiscope_core::{
    measure::samples::SamplingFacts,
    profile::{Place, Profile, Tree},
};

use crate::{
    code::LINES_LEFT_TO_THE_COMMAND,
    display::units::percent,
    stacks::{SampledStack, total},
};

/// Less than this needs no explanation, however short the run.
const LEAST_NS: u128 = 50_000_000;

pub(super) fn hints(profile: &Profile, tree: &Tree, outside_regions_ns: u128) -> Vec<String> {
    unexplained(profile, tree, outside_regions_ns)
        .into_iter()
        .chain(unnamed(profile))
        .chain(python(profile))
        .collect()
}

fn unexplained(profile: &Profile, tree: &Tree, outside_regions_ns: u128) -> Option<String> {
    (profile.sampling() == SamplingFacts::default()).then_some(())?;
    // A region without children says what it is. One around the whole program doesn't.
    let around_others = (0..tree.nodes.len())
        .filter(|&node| !tree.nodes[node].label.is_mpi() && !tree.descendants(node).is_empty());
    // While a main thread waits for its pool, the workers' regions say what goes on.
    let on_workers =
        |node| tree.children(Some(node)).map(|child| tree.nodes[child].sums.worker_ns()).sum();
    let regions = around_others
        .map(|node| (tree.nodes[node].own.sum.saturating_sub(on_workers(node)), Some(node)));
    let (ns, node) = regions.chain([(outside_regions_ns, None)]).max()?;
    let share = ns as f64 / profile.rank_time_ns().max(1) as f64;
    (share >= 0.3 && ns >= LEAST_NS).then(|| {
        let place = node.map_or_else(
            || "outside all regions".into(),
            |node| format!("in {} itself", tree.display_name(node)),
        );
        format!(
            "{} of the time is {place}; run with MPISCOPE_SAMPLE=on to see inside it",
            percent(share)
        )
    })
}

/// Goes by the innermost places, weighed by their time.
fn unnamed(profile: &Profile) -> Option<String> {
    let (mut all_ns, mut nameless_ns, mut has_lines, mut module) = (0, 0, false, None);
    let mut places: Vec<(&Place, u128)> = Vec::new();
    for path in profile.path_parts() {
        for row in path.sites() {
            let ns = row.total(|sums| sums.ns) + row.total(|sums| sums.before_ns);
            places.extend(row.stack.0.first().map(|place| (place, ns)));
        }
        path.stacks().each_stack(&mut |frames, bins| {
            let line = SampledStack::of(frames).and_then(|stack| stack.users().next());
            places.extend(line.map(|frame| (&frame.place, total(bins, |sums| sums.ns))));
        });
    }
    for (place @ Place { source, .. }, ns) in places {
        all_ns += ns;
        if let Some(address) = place.unnamed().filter(|address| !address.module.is_runtime()) {
            nameless_ns += ns;
            module = module.max(Some((ns, &address.module.path)));
        }
        has_lines |= source.is_some();
    }
    if let Some((_, module)) = module.filter(|_| 2 * nameless_ns > all_ns) {
        return Some(format!(
            "{module} has no symbols here; keep it unstripped, and run `mpiscope report` where that same build is"
        ));
    }
    has_lines |= profile.notes.warnings.contains_key(LINES_LEFT_TO_THE_COMMAND);
    (all_ns > 0 && !has_lines).then(|| match profile.run.build.as_deref() {
        Some(build) => format!(
            "for files and lines, add `debug = \"line-tables-only\"` under [profile.{}] in Cargo.toml",
            if build == "debug" { "dev" } else { "release" }
        ),
        None => "for files and lines, compile with -g, or in Cargo.toml with `debug = \"line-tables-only\"`".into(),
    })
}

fn python(profile: &Profile) -> Option<String> {
    let is_python =
        profile.run.program.starts_with("python") && profile.sampling().method.is_some();
    is_python.then(|| {
        "the stacks have native functions only, and Python's own frames are unseen; use a Python profiler such as py-spy for those".into()
    })
}
