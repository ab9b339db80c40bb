//! Figures and users' text in a form for people and spreadsheets.

pub(crate) mod abbreviations;
pub mod bars;
pub mod csv;
pub mod escape;
pub mod functions;
pub mod json;
pub mod table;
pub mod units;
