//! A query's answer, and its forms as a table, JSON and CSV.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use mpiscope_core::{
    histogram::QuantileScratch,
    label::{Label, distinct_names},
};
use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{
    cell::Cell,
    column::{Column, Unit},
    key::{Key, KeyValue, RowKey, Thread},
    request::{Order, Query},
    tally::RowTally,
};
use crate::{
    display::{
        csv::write_row,
        json,
        table::{Table, paragraph},
        units,
    },
    report::Format,
};

/// The answer to a query.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    group_keys: Vec<Key>,
    columns: Vec<Column>,
    rows: Vec<Vec<Cell>>,
    ranks: u32,
    user_keys: BTreeMap<String, String>,
}

/// In the query's order, and cut at its limit.
#[inline]
pub(super) fn ordered(query: &Query, rows: BTreeMap<RowKey, RowTally>) -> Vec<(RowKey, RowTally)> {
    let mut scratch = QuantileScratch::default();
    let mut figures = |tally: &RowTally| {
        query.order.iter().map(|&(by, _)| tally.cell(by, &mut scratch)).collect()
    };
    let mut rows: Vec<(Vec<Cell>, _)> =
        rows.into_iter().map(|row| (figures(&row.1), row)).collect();
    rows.sort_by(|(left, _), (right, _)| {
        let steps = left.iter().zip(right).zip(&query.order).map(|((left, right), (_, order))| {
            let ascending = left.partial_cmp(right).unwrap_or(Ordering::Equal);
            let missing_last = (*left == Cell::Missing).cmp(&(*right == Cell::Missing));
            missing_last.then(match order {
                Order::Ascending => ascending,
                Order::Descending => ascending.reverse(),
            })
        });
        steps.fold(Ordering::Equal, Ordering::then)
    });
    rows.into_iter().map(|(_, row)| row).take(query.limit.unwrap_or(usize::MAX)).collect()
}

/// A name for each label, which differs from those of its siblings, or for a flat row from all.
struct LabelNames(BTreeMap<Option<Vec<Label>>, BTreeMap<Label, String>>);

impl LabelNames {
    #[inline]
    fn new<'a>(values: impl Iterator<Item = &'a KeyValue>) -> Self {
        let mut siblings: BTreeMap<Option<&[Label]>, BTreeSet<&Label>> = BTreeMap::new();
        for value in values {
            match value {
                KeyValue::Name(label) => _ = siblings.entry(None).or_default().insert(label),
                KeyValue::Path(path) => path.iter().enumerate().for_each(|(depth, label)| {
                    siblings.entry(Some(&path[..depth])).or_default().insert(label);
                }),
                _ => {}
            }
        }
        let named = siblings.into_iter().map(|(parent, labels)| {
            let labels: Vec<&Label> = labels.into_iter().collect();
            let names = labels.iter().copied().cloned().zip(distinct_names(&labels));
            (parent.map(<[Label]>::to_vec), names.collect())
        });
        Self(named.collect())
    }

    #[inline]
    fn of(&self, parent: Option<&[Label]>, label: &Label) -> String {
        let name = self.0.get(&parent.map(<[Label]>::to_vec)).and_then(|names| names.get(label));
        name.cloned().unwrap_or_default()
    }

    #[inline]
    fn cell(&self, value: KeyValue) -> Cell {
        match value {
            KeyValue::Path(path) => Cell::Path(
                (0..path.len()).map(|at| self.of(Some(&path[..at]), &path[at])).collect(),
            ),
            KeyValue::Name(label) => Cell::Text(self.of(None, &label)),
            KeyValue::Function(function) => Cell::Text(function.name().into()),
            KeyValue::Class(class) => Cell::Text(class.name().into()),
            KeyValue::Thread(Thread::Number(number)) => Cell::Integer(number.into()),
            KeyValue::Thread(Thread::Workers) => Cell::Text("workers".into()),
            KeyValue::Rank(rank) => Cell::Integer(rank.0.into()),
            KeyValue::Host(text) | KeyValue::Place(text) => Cell::Text(text),
        }
    }
}

impl Rows {
    #[inline]
    pub(super) fn new(query: &Query, tallies: BTreeMap<RowKey, RowTally>, ranks: u32) -> Self {
        let names = LabelNames::new(tallies.keys().flatten());
        let (columns, mut scratch) = (query.shown_columns().to_vec(), QuantileScratch::default());
        let rows = ordered(query, tallies).into_iter().map(|(key, tally)| {
            let figures = columns.iter().map(|&column| tally.cell(column, &mut scratch));
            key.into_iter().map(|value| names.cell(value)).chain(figures).collect()
        });
        let (rows, group_keys) = (rows.collect(), query.keys().to_vec());
        Self { group_keys, columns, rows, ranks, user_keys: BTreeMap::new() }
    }

    /// Attaches the user's key-value pairs, replacing earlier values.
    #[doc(hidden)]
    #[must_use]
    #[inline]
    pub fn with_keys<S: ToString>(mut self, pairs: impl IntoIterator<Item = (S, S)>) -> Self {
        self.user_keys.extend(pairs.into_iter().map(|(k, v)| (k.to_string(), v.to_string())));
        self
    }

    /// The names of the keys, and then of the columns.
    #[inline]
    pub fn headings(&self) -> Vec<String> {
        let keys = self.group_keys.iter().map(|key| key.name().into());
        keys.chain(self.columns.iter().map(Column::to_string)).collect()
    }

    /// Each has a cell for each heading.
    #[inline]
    pub fn rows(&self) -> &[Vec<Cell>] {
        &self.rows
    }

    /// JSON takes one line, so that a file of many flushes is in the JSON Lines format.
    #[inline]
    pub fn write(&self, format: Format, mut out: impl Write) -> io::Result<()> {
        match format {
            Format::Text => out.write_all(self.table().as_bytes()),
            Format::Json => {
                // In one piece, as the flushes of several communicators may share a file.
                let mut line = Vec::new();
                json::write(self, json::Spacing::OneLine, &mut line)?;
                out.write_all(&line)
            }
            Format::Csv => self.write_csv(&mut out),
        }
    }

    #[inline]
    fn table(&self) -> String {
        let keys = self.group_keys.len();
        let headings = self.headings();
        let mut table = Table::new(keys, &[]);
        for name in &headings {
            table.text(&name.trim_end_matches("_ns").replace('_', " "));
        }
        for row in &self.rows {
            let figures =
                row[keys..].iter().zip(&self.columns).map(|(cell, c)| shown(cell, c.unit()));
            table.whole_row(row[..keys].iter().map(plain).chain(figures));
        }
        let pairs = self.user_keys.iter().map(|(key, value)| format!(", {key} = {value}"));
        let title = units::plural(self.ranks, "rank") + &pairs.collect::<String>();
        // The user chose the columns, and a shortened path might not tell its row from another.
        paragraph("", &title) + &table.render_whole()
    }

    #[inline]
    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let user_headings = self.user_keys.keys().map(|key| format!("key_{key}"));
        let headings: Vec<String> = self.headings().into_iter().chain(user_headings).collect();
        let rows = self.rows.iter().map(|row| {
            row.iter().map(plain).chain(self.user_keys.values().cloned()).collect::<Vec<_>>()
        });
        [headings].into_iter().chain(rows).try_for_each(|row| write_row(&row, out))
    }
}

#[inline]
fn plain(cell: &Cell) -> String {
    match cell {
        Cell::Missing => String::new(),
        Cell::Integer(value) => value.to_string(),
        Cell::Real(value) => value.to_string(),
        Cell::Text(text) => text.clone(),
        Cell::Path(steps) => steps.join("/"),
    }
}

#[inline]
fn shown(cell: &Cell, unit: Unit) -> String {
    let value = match *cell {
        Cell::Integer(count) if unit == Unit::Count => return units::count(count),
        Cell::Integer(value) => value as f64,
        Cell::Real(value) => value,
        _ => return "-".into(),
    };
    match unit {
        Unit::Nanoseconds => units::duration(value),
        Unit::Bytes => units::bytes(value),
        Unit::Count => format!("{value:.1}"),
        Unit::Rank => plain(cell),
    }
}

impl Serialize for Rows {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct JsonRow<'a>(&'a [String], &'a [Cell]);

        impl Serialize for JsonRow<'_> {
            #[inline]
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().zip(self.1))
            }
        }

        let headings = self.headings();
        let rows: Vec<JsonRow> = self.rows.iter().map(|row| JsonRow(&headings, row)).collect();
        let mut map = serializer.serialize_map(Some(4))?;
        map.serialize_entry("version", &1)?;
        map.serialize_entry("ranks", &self.ranks)?;
        map.serialize_entry("keys", &self.user_keys)?;
        map.serialize_entry("rows", &rows)?;
        map.end()
    }
}
