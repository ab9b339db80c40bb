//! One value of a row.

use serde::Serialize;

/// One value of a row.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Cell {
    /// Not measured.
    Missing,
    /// An exact figure, a rank or a thread.
    Integer(u128),
    /// A mean or a standard deviation.
    Real(f64),
    /// A name.
    Text(String),
    /// A call path, outermost first.
    Path(Vec<String>),
}
