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

pub(super) struct Section {
    text: String,
    spare: Option<SpareTable>,
}

impl Section {
    pub fn needed(text: String) -> Self {
        Self { text, spare: None }
    }

    pub fn spare(table: SpareTable, text: String) -> Self {
        Self { text, spare: Some(table) }
    }

    pub fn needed_if(self, is_needed: bool) -> Self {
        Self { spare: self.spare.filter(|_| !is_needed), ..self }
    }
}

pub(super) struct Screen {
    sections: Vec<Section>,
    left_out: Vec<&'static str>,
}

impl Screen {
    pub fn new(sections: impl IntoIterator<Item = Section>) -> Self {
        let sections = sections.into_iter().filter(|section| !section.text.is_empty()).collect();
        Self { sections, left_out: Vec::new() }
    }

    pub fn excess_lines(&self) -> usize {
        self.render().lines().count().saturating_sub(LINES)
    }

    /// As many as it takes to fit.
    pub fn leave_out_spare_tables(&mut self) {
        while self.excess_lines() > 0
            && let Some(table) = self.sections.iter().filter_map(|section| section.spare).min()
        {
            self.sections.retain(|section| section.spare != Some(table));
            self.left_out.push(table.name());
        }
    }

    pub fn render(&self) -> String {
        let texts: Vec<&str> = self.sections.iter().map(|section| section.text.as_str()).collect();
        let mut text = texts.join("\n");
        if !self.left_out.is_empty() {
            text += &paragraph("`mpiscope report --all` adds: ", &(self.left_out.join(", ") + "."));
        }
        text
    }
}
