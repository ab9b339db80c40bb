//! One CSV row for each call path and each MPI function.

use std::io::{self, Write};

use crate::{
    display::csv::write_row,
    summary::{Figures, Summary},
};

const HEADINGS: &str = "table,path,name,self_ns,calls,total_ns,main_thread_ns,idle_ns,bytes_in,bytes_out,\
    min_ns,p50_ns,p99_ns,p999_ns,max_ns,ranks,rank_min_ns,rank_mean_ns,rank_max_ns,slowest_rank,bytes_per_s";

pub(super) fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{HEADINGS}")?;
    for row in &summary.paths {
        let name = row.path.last().map_or("", String::as_str);
        write_row(&cells("path", &row.path.join("/"), name, Some(row.self_ns), &row.figures), out)?;
    }
    for row in &summary.functions {
        write_row(&cells("function", "", row.name, None, &row.figures), out)?;
    }
    Ok(())
}

fn cells(
    table: &str,
    path: &str,
    name: &str,
    self_ns: Option<u128>,
    figures: &Figures,
) -> Vec<String> {
    let short = |figure: Option<u64>| figure.map(u128::from);
    let whole_numbers = [
        self_ns,
        Some(figures.calls),
        Some(figures.total_ns),
        Some(figures.main_thread_ns),
        figures.idle_ns,
        figures.bytes_in,
        figures.bytes_out,
        short(figures.min_ns),
        short(figures.p50_ns),
        short(figures.p99_ns),
        short(figures.p999_ns),
        short(figures.max_ns),
        Some(figures.ranks.into()),
        Some(figures.rank_min_ns.into()),
        Some(figures.rank_mean_ns.into()),
        Some(figures.rank_max_ns.into()),
        Some(figures.slowest_rank.into()),
    ];
    let mut cells = vec![table.into(), path.into(), name.into()];
    cells
        .extend(whole_numbers.iter().map(|cell| cell.map(|it| it.to_string()).unwrap_or_default()));
    cells.push(figures.bytes_per_s.map(|rate| rate.round().to_string()).unwrap_or_default());
    cells
}
