//! The call sites of a path in a profile. They are saved in the format's section of code.

use crate::profile::{CodeRow, Part, Parts};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct SiteRows(pub Vec<CodeRow>);

impl Part for SiteRows {
    fn merge(&mut self, other: Self) {
        CodeRow::merge_all(&mut self.0, other.0);
    }

    fn absorb(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    fn tidy(&mut self) {
        CodeRow::tidy(&mut self.0);
    }
}

impl Parts {
    /// Of an MPI call. They add up to the path's figures.
    pub fn sites(&self) -> &[CodeRow] {
        self.get::<SiteRows>().map_or(&[], |rows| &rows.0)
    }

    pub fn sites_mut(&mut self) -> &mut Vec<CodeRow> {
        &mut self.entry::<SiteRows>().0
    }
}
