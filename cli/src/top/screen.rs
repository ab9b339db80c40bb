//! A view as text that fits a terminal.

use std::collections::BTreeMap;

use mpiscope_analysis::{
    display::{
        bars::bar,
        table::{Table, paragraph_within},
        units::{bytes, duration, percent, plural},
    },
    report::main_parts,
    summary::Summary,
};
use mpiscope_core::profile::{Rank, RankSet};

use super::{ranks::RankNow, view::View};

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub lines: usize,
}

/// The tables share the lines that the first paragraphs leave.
pub fn screen(view: &View, Size { columns, lines }: Size) -> String {
    const MOST_FUNCTIONS: usize = 8;
    let mut text = String::new();
    for (lead, line) in overview(view) {
        text += &paragraph_within(columns, &lead, &line);
    }
    // Each table has a blank line, its headings and a line for what is left out.
    let left = lines.saturating_sub(text.lines().count() + 5).max(4);
    let of_functions = (left / 2).min(MOST_FUNCTIONS);
    let tables = [functions(&view.summary, of_functions), ranks(&view.states, left - of_functions)];
    for table in tables.into_iter().flatten() {
        text += &format!("\n{}", table.render_within(columns));
    }
    text
}

/// Paragraphs, each with its lead.
fn overview(view: &View) -> Vec<(String, String)> {
    let summary = &view.summary;
    let stretch = match view.so_far {
        Some(_) => format!("the last {} of", duration(summary.wall_ns as f64)),
        None => "all".into(),
    };
    let (program, ranks) = (&summary.run.program, plural(summary.ranks, "rank"));
    let mut all = Vec::new();
    let mut add = |lead: &str, line: String| all.push((lead.into(), line));
    add("", format!("{program}, {ranks}: {stretch} {}", duration(view.to_ns as f64)));
    add("Time: ", main_parts(summary));
    if let Some(now) = summary.efficiency {
        let whole = view.so_far.as_ref().unwrap_or(summary);
        let before = view.so_far.as_ref().and_then(|it| it.efficiency);
        let before =
            before.map(|it| format!(", {} so far", percent(it.parallel))).unwrap_or_default();
        let [parallel, balance] = [now.parallel, now.load_balance].map(percent);
        add("Efficiency: ", format!("{parallel} (balance {balance}){before} {}", trend(whole)));
    }
    if let Some(steps) = &view.steps {
        let digits = if steps.per_s < 100.0 { 2 } else { 0 };
        add("Steps: ", format!("{:.digits$} a second, of {}", steps.per_s, steps.path.join("/")));
    }
    if let Some((memory, host)) = view
        .so_far
        .as_ref()
        .unwrap_or(summary)
        .memory
        .as_ref()
        .and_then(|it| Some((it, it.hosts.first()?)))
    {
        let size = |size: u64| bytes(size as f64);
        let left =
            host.available_bytes.map(|it| format!(", {} left", size(it))).unwrap_or_default();
        let ours = memory.profiler_bytes.filter(|&it| it >= 1 << 20);
        let ours =
            ours.map(|it| format!("; the profiler has {} a rank", size(it))).unwrap_or_default();
        let used = size(host.resident_bytes);
        add("Memory: ", format!("{used} on {}{left}{ours}", host.host));
    }
    if !summary.missing_ranks.is_empty() {
        let missing: RankSet = summary.missing_ranks.iter().copied().map(Rank).collect();
        add(
            "warning: ",
            format!("these figures lack {}: {missing}", plural(missing.count(), "rank")),
        );
    }
    summary.warnings.iter().for_each(|warning| add("warning: ", warning.clone()));
    for (number, finding) in (1..).zip(&summary.findings) {
        let more = match finding.cost_ns {
            0 => finding.evidence.clone(),
            ns => format!("It costs up to {:.0}%.", 100.0 * ns as f64 / summary.measured_ns as f64),
        };
        add(&format!("{number}. "), format!("{} {more}", finding.headline));
    }
    if summary.findings.is_empty() {
        let note = summary.caveats.first().map(|it| format!(", but {it}")).unwrap_or_default();
        add("", format!("No findings{note}."));
    }
    all
}

/// The share of the ranks' time outside MPI, over the whole run.
fn trend(summary: &Summary) -> String {
    const COLUMNS: usize = 24;
    let Some(series) = &summary.series else { return String::new() };
    let slots = series.ranks.first().map_or(0, |rank| rank.compute_ns.len());
    let step = slots.div_ceil(COLUMNS).max(1);
    let of_column = |first: usize| {
        let (mut outside_ns, mut all_ns) = (0.0, 0.0);
        for rank in &series.ranks {
            for (&compute_ns, &mpi_ns) in
                rank.compute_ns.iter().zip(&rank.mpi_ns).skip(first).take(step)
            {
                outside_ns += compute_ns as f64;
                all_ns += compute_ns as f64 + mpi_ns as f64;
            }
        }
        // A blank would be taken for the end of a word.
        bar((outside_ns / all_ns).max(0.1))
    };
    (0..slots).step_by(step).map(of_column).collect()
}

/// The user's own functions and MPI's, by their share of the ranks' time. Without samples, regions stand in.
fn functions(summary: &Summary, most: usize) -> Option<Table> {
    let sampled = summary.sampled_functions.iter().filter(|row| !row.is_library);
    let mut rows =
        Vec::from_iter(sampled.map(|row| (row.place.briefly(), row.self_ns + row.library_ns)));
    if rows.is_empty() {
        let regions = summary.paths.iter().filter(|row| row.mpi_ns < row.figures.main_thread_ns);
        rows.extend(regions.map(|row| (row.path.join("/"), row.main_thread_self_ns)));
    }
    rows.extend(
        summary.functions.iter().map(|row| (row.name.to_string(), row.figures.main_thread_ns)),
    );
    rows.retain(|(_, ns)| *ns > summary.rank_time_ns / 1000);
    rows.sort_by_key(|(_, ns)| std::cmp::Reverse(*ns));
    let mut table = Table::new(1, &["Function", "share"]);
    for (name, ns) in rows.iter().take(most) {
        table.row(name).percent(*ns as f64 / summary.rank_time_ns as f64);
    }
    (!rows.is_empty()).then_some(table)
}

/// One row for each rank if they fit, and else for all that do the same, the fewest first.
fn ranks(states: &[RankNow], most: usize) -> Option<Table> {
    let mut groups = BTreeMap::<_, Vec<&RankNow>>::new();
    for now in states {
        let alone = (states.len() <= most).then_some(now.rank);
        groups.entry((alone, &now.state, &now.path)).or_default().push(now);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(Vec::len);
    let mut table = Table::new(3, &["Ranks", "state", "in", "most memory"]);
    for group in groups.iter().take(most) {
        let ranks: RankSet = group.iter().map(|now| Rank(now.rank)).collect();
        table.row(&ranks.to_string()).text(&group[0].state).text(&group[0].path.join("/"));
        table.bytes(group.iter().filter_map(|now| now.memory_bytes).max());
    }
    if let Some(rest) = groups.get(most..).filter(|rest| !rest.is_empty()) {
        let memory = rest.iter().flatten().filter_map(|now| now.memory_bytes).max();
        let count: usize = rest.iter().map(Vec::len).sum();
        table.row(&format!("{count} more")).text("").text("").bytes(memory);
    }
    table.drop_blank_text_columns();
    (!states.is_empty()).then_some(table)
}
