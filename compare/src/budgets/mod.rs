//! Thresholds for comparisons and absolute budgets, from a TOML file.

mod check;
mod file;
mod pattern;
mod rules;

pub use check::Checked;
pub use file::{BudgetError, BudgetRules, Thresholds};
pub use rules::BudgetKey;
