//! Thresholds for comparisons and absolute budgets, from a TOML file.

mod check;
mod file;
mod key;
mod pattern;
mod rules;
mod thresholds;
mod values;

pub use check::Checked;
pub use file::{BudgetError, BudgetRules};
pub use key::BudgetKey;
pub use thresholds::Thresholds;
