//! The callers' view: who has called a sampled function, and who has called those.

use std::collections::BTreeMap;

use anyhow::bail;
use mpiscope_analysis::{
    display::{functions::brief, table::Table},
    report::Length,
    stacks::{name_of, place_of, total},
};
use mpiscope_core::profile::Profile;

#[derive(Default)]
struct Callers {
    ns: u128,
    by_place: BTreeMap<String, Callers>,
}

/// `wanted` is a function's whole name, or its last steps.
pub fn text(profile: &Profile, wanted: &str, length: Length) -> anyhow::Result<String> {
    let is_wanted = |name: &str| {
        let before =
            [name.to_owned(), brief(name)].map(|it| it.strip_suffix(wanted).map(String::from));
        before.iter().flatten().any(|before| before.is_empty() || before.ends_with("::"))
    };
    let (mut functions, mut all_ns) = (Callers::default(), 0);
    let calls =
        profile.nodes.iter().map(|node| node.label.is_mpi().then(|| node.label.name().to_string()));
    for (path, call) in profile.path_parts().zip([None].into_iter().chain(calls)) {
        path.stacks().each_stack(&mut |frames, bins| {
            let ns = total(bins, |sums| sums.ns);
            all_ns += ns;
            let names: Vec<String> =
                frames.iter().map(|frame| name_of(frame)).chain(call.clone()).collect();
            // The outermost, so that a function which recurs has its time once.
            let Some(at) = names.iter().position(|name| is_wanted(name)) else { return };
            let callers = frames[..at].iter().rev().map(|frame| place_of(frame).to_string());
            [names[at].clone()].into_iter().chain(callers).fold(&mut functions, |callee, place| {
                let caller = callee.by_place.entry(place).or_default();
                caller.ns += ns;
                caller
            });
        });
    }
    match (all_ns, functions.by_place.is_empty()) {
        (0, _) => bail!("the run has no samples; record it with MPISCOPE_SAMPLE=on"),
        (_, true) => bail!(
            "no sample has a function {wanted:?}; `mpiscope report --all` lists those that there are"
        ),
        _ => {}
    }
    let mut table = Table::new(1, &["Function and its callers", "of CPU", "CPU time"]);
    for (name, function) in functions.costliest_first() {
        let least_ns = if length == Length::Screen { function.ns / 50 } else { 0 };
        function.add_rows(&mut table, (name, 0), least_ns, all_ns);
    }
    Ok(if length == Length::Screen { table.render() } else { table.render_whole() })
}

impl Callers {
    fn costliest_first(&self) -> Vec<(&String, &Self)> {
        let mut all = Vec::from_iter(&self.by_place);
        all.sort_by_key(|(_, caller)| std::cmp::Reverse(caller.ns));
        all
    }

    fn add_rows(
        &self,
        table: &mut Table,
        (name, depth): (&str, usize),
        least_ns: u128,
        all_ns: u128,
    ) {
        let lead = if depth == 0 { String::new() } else { format!("{}< ", " ".repeat(depth)) };
        table.row(&(lead + name)).percent(self.ns as f64 / all_ns as f64).time(self.ns);
        for (place, caller) in
            self.costliest_first().into_iter().filter(|(_, it)| it.ns >= least_ns)
        {
            caller.add_rows(table, (place, depth + 1), least_ns, all_ns);
        }
    }
}
