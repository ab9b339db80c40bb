//! Figures and users' text in a form for people and spreadsheets.

pub mod csv;
pub mod escape;
pub mod functions;
pub mod table;
pub mod units;
