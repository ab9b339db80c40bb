//! What a query asks for.

use serde::{Deserialize, Serialize};

use super::{
    column::{Column, Measure, Statistic},
    error::QueryError,
    filter::Filter,
    key::Key,
};

/// Which calls to look at, how to group them, and what to work out for each group.
///
/// ```
/// # use {mpiscope_analysis::query::*, mpiscope_core::function::FunctionClass};
/// // The five collectives that cost their slowest rank the most.
/// let slowest = Statistic::Max.of(Measure::Time);
/// let query = Query::new()
///     .filter(Filter::classes([FunctionClass::Collective]))
///     .group_by([Key::Function])
///     .select([slowest, Statistic::Quantile(0.99).of(Measure::Duration)])
///     .order_by(slowest, Order::Descending)
///     .limit(5);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Query {
    pub(super) filters: Vec<Filter>,
    pub(super) keys: Option<Vec<Key>>,
    pub(super) columns: Vec<Column>,
    pub(super) order: Vec<(Column, Order)>,
    pub(super) limit: Option<usize>,
}

/// Which rows come first. Rows that lack the figure always come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// The least.
    Ascending,
    /// The greatest.
    Descending,
}

const DEFAULT_COLUMNS: [Column; 7] = [
    Statistic::Sum.of(Measure::Calls),
    Statistic::Sum.of(Measure::Time),
    Statistic::Min.of(Measure::Time),
    Statistic::Mean.of(Measure::Time),
    Statistic::Max.of(Measure::Time),
    Statistic::RankOfMax.of(Measure::Time),
    Statistic::Sum.of(Measure::SelfTime),
];

impl Query {
    /// Everything by path: calls, total and self time, and the least, mean and greatest rank's time.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps only the calls that pass this filter and all earlier ones.
    #[inline]
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filters.push(filter);
        self
    }

    /// One row for each combination of these keys, and of earlier ones. No keys give one row.
    ///
    /// Time spent inside another call of the same row counts once, so neither recursion nor a
    /// region's children add to its time.
    #[inline]
    pub fn group_by(mut self, keys: impl IntoIterator<Item = Key>) -> Self {
        extend_distinct(self.keys.get_or_insert_default(), keys);
        self
    }

    /// Adds columns. The first call replaces the default ones.
    #[inline]
    pub fn select(mut self, columns: impl IntoIterator<Item = Column>) -> Self {
        extend_distinct(&mut self.columns, columns);
        self
    }

    /// Orders rows by a column, shown or not. Later calls break ties, and then the keys do.
    #[inline]
    pub fn order_by(mut self, column: Column, order: Order) -> Self {
        self.order.push((column, order));
        self
    }

    /// Keeps only the first rows.
    #[inline]
    pub fn limit(mut self, rows: usize) -> Self {
        self.limit = Some(rows);
        self
    }

    #[inline]
    pub(super) fn keys(&self) -> &[Key] {
        self.keys.as_deref().unwrap_or(&[Key::Path])
    }

    #[inline]
    pub(super) fn shown_columns(&self) -> &[Column] {
        if self.columns.is_empty() { &DEFAULT_COLUMNS } else { &self.columns }
    }

    /// Those shown, and those that only order.
    #[inline]
    pub(super) fn all_columns(&self) -> impl Iterator<Item = Column> + '_ {
        self.shown_columns().iter().copied().chain(self.order.iter().map(|&(column, _)| column))
    }

    #[inline]
    pub(super) fn tells_threads_apart(&self) -> bool {
        self.keys().contains(&Key::Thread)
            || self.filters.iter().any(|filter| matches!(filter.innermost().0, Filter::Threads(_)))
    }

    #[inline]
    pub(super) fn validate(&self) -> Result<(), QueryError> {
        self.all_columns().try_for_each(Column::validate)
    }
}

#[inline]
fn extend_distinct<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
