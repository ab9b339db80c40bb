//! A study as text and CSV.

use std::io::{self, Write};

use mpiscope_analysis::{
    display::{
        csv::write_row,
        escape::spreadsheet_cell,
        table::{Table, paragraph},
        units::{duration, percent, plural},
    },
    report::OUTSIDE_REGIONS,
};

use super::study::{ScaledRegion, ScalingMode, Study};

const MOST_REGIONS: usize = 12;

fn percent_or_dash(fraction: Option<f64>) -> String {
    fraction.map_or_else(|| "-".into(), percent)
}

impl ScaledRegion {
    fn name(&self) -> String {
        if self.path.is_empty() { OUTSIDE_REGIONS.into() } else { self.path.join("/") }
    }
}

impl Study {
    pub fn text(&self) -> String {
        let mode = if self.mode == ScalingMode::Weak { "weak" } else { "strong" };
        let base = plural(self.runs[0].ranks, "rank");
        let mut text =
            paragraph("mpiscope: ", &format!("{}, {mode} scaling against {base}", self.program));
        text.extend(self.warnings.iter().map(|warning| paragraph("warning: ", warning)));
        [text, self.runs_table(), self.regions_table()].join("\n")
    }

    fn runs_table(&self) -> String {
        let speed_up = if self.mode == ScalingMode::Weak { "scaled speed-up" } else { "speed-up" };
        let headings = [
            "ranks",
            "runs",
            "time",
            speed_up,
            "efficiency",
            "load balance",
            "communication",
            "computation",
        ];
        let mut table = Table::new(0, &headings);
        for run in &self.runs {
            table.whole_row([
                run.ranks.to_string(),
                run.repeats.to_string(),
                duration(run.time_ns as f64),
                format!("{:.2}", run.speed_up),
                percent(run.efficiency),
                percent_or_dash(run.load_balance),
                percent_or_dash(run.communication),
                percent_or_dash(run.computation),
            ]);
        }
        table.render()
    }

    fn regions_table(&self) -> String {
        let stopped: Vec<_> =
            self.regions.iter().filter_map(|row| Some((row, row.stops_at?))).collect();
        if stopped.is_empty() {
            return "Every region that matters keeps scaling.\n".into();
        }
        let ends = [0, self.runs.len() - 1];
        let [base, largest] = ends.map(|at| plural(self.runs[at].ranks, "rank"));
        let mut table =
            Table::new(1, &["Stops scaling", "at ranks", &base, &largest, "efficiency", "lost"]);
        for (region, stops_at) in stopped.iter().take(MOST_REGIONS) {
            let [base, largest] = ends.map(|at| duration(region.self_ns[at] as f64));
            let (efficiency, lost) =
                (percent_or_dash(region.efficiency), duration(region.lost_ns as f64));
            table.whole_row([region.name(), stops_at.to_string(), base, largest, efficiency, lost]);
        }
        let mut legend = format!(
            "Times are the slowest rank's self time; lost is the excess over ideal on {largest}."
        );
        if stopped.len() > MOST_REGIONS {
            legend += &format!(" The other formats have {} more.", stopped.len() - MOST_REGIONS);
        }
        table.render() + "\n" + &paragraph("", &legend)
    }

    /// One row for each run, and one for each region in each run.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let headings = [
            "table",
            "path",
            "ranks",
            "time_ns",
            "speed_up",
            "efficiency",
            "load_balance",
            "communication",
            "computation",
        ];
        write_row(&headings.map(String::from), out)?;
        for run in &self.runs {
            let mut cells =
                vec!["run".into(), String::new(), run.ranks.to_string(), run.time_ns.to_string()];
            let ratios = [
                Some(run.speed_up),
                Some(run.efficiency),
                run.load_balance,
                run.communication,
                run.computation,
            ];
            cells.extend(ratios.map(|ratio| ratio.map(|of| of.to_string()).unwrap_or_default()));
            write_row(&cells, out)?;
        }
        for region in &self.regions {
            for (run, ns) in self.runs.iter().zip(&region.self_ns) {
                let name = spreadsheet_cell(&region.name()).into();
                let mut cells = vec!["region".into(), name, run.ranks.to_string(), ns.to_string()];
                cells.resize(headings.len(), String::new());
                write_row(&cells, out)?;
            }
        }
        Ok(())
    }
}
