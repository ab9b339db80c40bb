//! Bounds the call sites and sampled places of a profile.

use std::cmp::Reverse;

use super::{
    code::{CodeKind, CodeRow},
    model::Profile,
    place::Stack,
};

impl Profile {
    /// Keeps the costliest rows of a kind, and books the rest to an unknown place in their paths.
    /// Says whether there were too many.
    pub fn keep_costliest_code(&mut self, kind: CodeKind, most: usize) -> bool {
        let cost = |row: &CodeRow| row.total(|sums| sums.ns) + row.total(|sums| sums.before_ns);
        let mut costs: Vec<u128> = self.code().flat_map(|code| code.rows(kind)).map(cost).collect();
        if costs.len() <= most {
            return false;
        }
        costs.sort_by_cached_key(|&cost| Reverse(cost));
        for rows in self.code_mut().map(|code| code.rows_mut(kind)) {
            for row in rows.iter_mut().filter(|row| cost(row) <= costs[most]) {
                (row.stack, row.previous) = (Stack::default(), None);
            }
            CodeRow::tidy(rows);
        }
        true
    }
}
