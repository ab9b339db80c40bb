//! Typed queries over a saved profile, or over live ranks.
//!
//! [`Query::run`] answers one from a merged profile. For live ranks, a [`FlushPlan`] turns each rank's
//! threads into a [`PartialRows`], partials merge in any order, and the last one gives the [`Rows`].
//!
//! Every fn here is `#[inline]`, so that only a program that asks a query compiles it.

mod by_place;
mod cell;
mod column;
mod error;
mod filter;
mod group;
mod key;
mod live;
mod request;
mod rows;
mod saved;
mod tally;

pub use cell::Cell;
pub use column::{Column, Measure, Statistic};
pub use error::QueryError;
pub use filter::{Filter, Threads};
pub use key::Key;
pub use live::{FlushPlan, PartialRows};
pub use request::{Order, Query};
pub use rows::Rows;
