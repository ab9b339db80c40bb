//! Fits the text report's sections to one screen.

use crate::display::table::paragraph;

/// The height of a terminal that fills a laptop's display, less a prompt and the saved file's name.
const LINES: usize = 48;

/// The tables that one screen can do without, in the order in which they go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SpareTable {
    Waiting,
    CallSites,
    Communicators,
    Threads,
    Cores,
    Blocks,
}

impl SpareTable {
    pub fn unless(self, is_needed: bool) -> Option<Self> {
        (!is_needed).then_some(self)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::CallSites => "call sites",
            Self::Communicators => "communicators",
            Self::Threads => "threads",
            Self::Cores => "busy cores",
            Self::Blocks => "blocks of collectives",
        }
    }
}

#[derive(Default)]
pub(super) struct Screen {
    sections: Vec<(String, Option<SpareTable>)>,
    left_out: Vec<&'static str>,
}

impl Screen {
    /// A section that is not `spare` always stays.
    #[inline(never)]
    pub fn add(&mut self, text: String, spare: Option<SpareTable>) {
        if !text.is_empty() {
            self.sections.push((text, spare));
        }
    }

    pub fn excess_lines(&self) -> usize {
        self.render().lines().count().saturating_sub(LINES)
    }

    /// As many as it takes to fit.
    pub fn leave_out_spare_tables(&mut self) {
        while self.excess_lines() > 0
            && let Some(table) = self.sections.iter().filter_map(|(_, spare)| *spare).min()
        {
            self.sections.retain(|(_, spare)| *spare != Some(table));
            self.left_out.push(table.name());
        }
    }

    pub fn render(&self) -> String {
        let texts: Vec<&str> = self.sections.iter().map(|(text, _)| text.as_str()).collect();
        let mut text = texts.join("\n");
        if !self.left_out.is_empty() {
            text += &paragraph("`mpiscope report --all` adds: ", &(self.left_out.join(", ") + "."));
        }
        text
    }
}
