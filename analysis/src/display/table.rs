//! Columns and paragraphs that fit the report's width. All text is made printable on the way in.

use rustc_hash::{FxHashMap, FxHashSet};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{escape::printable, units::starts_with_unit};

pub const WIDTH: usize = 100;
const GAP: &str = "  ";

/// Text columns on the left, which are shortened if need be, and then figures.
#[derive(Debug)]
pub struct Table {
    text_columns: usize,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<S: AsRef<str>>(text_columns: usize, headings: impl IntoIterator<Item = S>) -> Self {
        let mut table = Self { text_columns, rows: Vec::new() };
        table.row(headings);
        table
    }

    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.rows.push(Vec::new());
        cells.into_iter().for_each(|cell| self.cell(cell.as_ref()));
    }

    /// Adds to the last row.
    fn cell(&mut self, text: &str) {
        if let Some(row) = self.rows.last_mut() {
            row.push(printable(text).into());
        }
    }

    pub fn render(&self) -> String {
        self.render_within(WIDTH)
    }

    /// As wide as it takes to shorten nothing.
    pub fn render_whole(&self) -> String {
        self.render_within(usize::MAX)
    }

    fn render_within(&self, room: usize) -> String {
        const NARROWEST_TEXT: usize = 8;
        let cells = |column: usize| self.rows.iter().filter_map(move |row| row.get(column));
        let mut widths: Vec<usize> = (0..self.rows[0].len())
            .map(|column| cells(column).map(|cell| cell.width()).max().unwrap_or(0))
            .collect();
        let needed = widths.iter().sum::<usize>() + GAP.len() * widths.len().saturating_sub(1);
        for _ in room..needed {
            match widths.iter_mut().take(self.text_columns).max() {
                Some(widest) if *widest > NARROWEST_TEXT => *widest -= 1,
                _ => break,
            }
        }

        let ambiguous: Vec<FxHashSet<String>> = widths
            .iter()
            .enumerate()
            .map(|(column, &width)| ambiguous_cuts(cells(column), width))
            .collect();
        let mut text = String::new();
        for row in &self.rows {
            // Such a name goes above its figures, whole.
            let is_set_apart = |column: usize| {
                ambiguous
                    .get(column)
                    .is_some_and(|cuts| cuts.contains(&shorten(&row[column], widths[column])))
            };
            for column in (0..row.len()).filter(|&column| is_set_apart(column)) {
                text += &paragraph("", &row[column]);
            }
            let padded = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                let cell = if is_set_apart(column) { String::new() } else { shorten(cell, width) };
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                if column < self.text_columns { cell + &padding } else { padding + &cell }
            });
            text += padded.collect::<Vec<_>>().join(GAP).trim_end();
            text.push('\n');
        }
        text
    }
}

/// What two different cells would both be cut to.
fn ambiguous_cuts<'a>(cells: impl Iterator<Item = &'a String>, width: usize) -> FxHashSet<String> {
    let mut first_cut_to = FxHashMap::default();
    let is_ambiguous = |&(ref cut, cell): &(String, &'a String)| {
        *first_cut_to.entry(cut.clone()).or_insert(cell) != cell
    };
    cells
        .map(|cell| (shorten(cell, width), cell))
        .filter(is_ambiguous)
        .map(|(cut, _)| cut)
        .collect()
}

/// Cuts out the middle, since names and paths often differ only at the end.
pub fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let tail_room = width.saturating_sub(1) / 2;
    let head: String = fitting(text.chars(), width.saturating_sub(1 + tail_room)).collect();
    let tail: Vec<char> = fitting(text.chars().rev(), tail_room).collect();
    head.chars().chain(['…']).chain(tail.into_iter().rev()).collect()
}

fn fitting(characters: impl Iterator<Item = char>, room: usize) -> impl Iterator<Item = char> {
    characters.scan(0, move |used, character| {
        *used += character.width().unwrap_or(0).max(1);
        (*used <= room).then_some(character)
    })
}

/// A number and its unit are one word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_before_unit = |at: usize| {
        text[..at].ends_with(|it: char| it.is_ascii_digit()) && starts_with_unit(&text[at + 1..])
    };
    let spaces = text.match_indices(' ').map(|(at, _)| at).filter(move |&at| !is_before_unit(at));
    let mut start = 0;
    spaces.chain([text.len()]).map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// Wraps `text` after `lead`, with the later lines indented as far.
pub fn paragraph(lead: &str, text: &str) -> String {
    let room = WIDTH - lead.width();
    let mut lines: Vec<String> = Vec::new();
    for mut word in words(&printable(text)) {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= room => line.extend([" ", word]),
            _ => {
                while word.width() > room {
                    let piece: String = fitting(word.chars(), room).collect();
                    word = &word[piece.len()..];
                    lines.push(piece);
                }
                lines.push(word.into());
            }
        }
    }
    format!("{lead}{}\n", lines.join(&format!("\n{}", " ".repeat(lead.width()))))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_number_stays_with_its_unit() {
        let filler = "x".repeat(super::WIDTH - 5);
        let wrapped = |end: &str| super::paragraph("", &format!("{filler} {end}"));
        assert_eq!(wrapped("3.42 s."), format!("{filler}\n3.42 s.\n"));
        assert_eq!(wrapped("3.42 sends"), format!("{filler} 3.42\nsends\n"));
    }
}
