//! Says how runs differ in ways that are not the program's doing.

use std::collections::BTreeSet;

use mpiscope_core::profile::{IdleMethod, Profile};

use crate::launches::BenchmarkRecord;

type Trait = (&'static str, fn(&Profile) -> String);

/// Differences that make a comparison meaningless.
pub fn obstacles(base: &[&Profile], new: &[&Profile]) -> Vec<String> {
    let traits: [Trait; 4] = [
        ("rank counts", |run| run.expected_ranks.to_string()),
        ("builds", |run| run.run.build.clone().unwrap_or_else(|| "preloaded".into())),
        ("region levels", |run| run.run.level.to_string()),
        ("MPISCOPE_SYNC settings", |run| {
            if run.idle_method == IdleMethod::Synchronised { "on" } else { "off" }.into()
        }),
    ];
    let unfinished = base.iter().chain(new).filter(|run| !run.is_complete());
    let unfinished = unfinished.map(|run| format!("run {} did not end normally", run.run.id));
    differences(&traits, base, new).chain(unfinished).collect()
}

/// Differences that may be the very thing under test.
pub fn remarks(base: &[&Profile], new: &[&Profile]) -> Vec<String> {
    let traits: [Trait; 3] = [
        ("arguments", |run| match BenchmarkRecord::read(run) {
            Some(_) => String::new(),
            None if run.run.arguments.is_empty() => "none".into(),
            None => format!("`{}`", run.run.arguments.join(" ")),
        }),
        ("MPI libraries", |run| {
            let library = run.run.mpi_library.as_deref().unwrap_or("none");
            library.split([',', '\n']).next().unwrap_or_default().into()
        }),
        ("hosts of rank 0", |run| run.bins.first().map(|bin| bin.host.clone()).unwrap_or_default()),
    ];
    differences(&traits, base, new).map(|text| format!("T{}.", &text[1..])).collect()
}

fn differences<'a>(
    traits: &'a [Trait],
    base: &'a [&Profile],
    new: &'a [&Profile],
) -> impl Iterator<Item = String> + 'a {
    traits.iter().filter_map(move |(name, of)| {
        let [base, new] =
            [base, new].map(|side| side.iter().map(|run| of(run)).collect::<BTreeSet<_>>());
        (base.union(&new).count() > 1).then(|| {
            let [base, new] = [base, new].map(|values| Vec::from_iter(values).join(" and "));
            format!("the {name} differ ({base} in the base, {new} on the new side)")
        })
    })
}
