//! The calls whose datatypes have gaps. MPI packs those, so they must not be held against plain
//! messages of their size, or the packing would pass for waiting.

use crate::{
    measure::measurement::Measurement,
    profile::{Checker, Part, Parts, SizeRow, Verdict, merge_sorted, require, sizes_fit},
    recorder::{
        Hooks,
        snapshot::{CounterRow, Extraction},
    },
    section::{Section, field_order, section_of_parts},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PackedCalls {
    /// One for each call site and size, as each may have another datatype. They are kept until their
    /// idle time has been estimated.
    pub rows: Vec<SizeRow>,
    /// From then on, each bin's time in these calls that was not idle. Ascending by bin index.
    pub transfer_ns: Vec<(u16, u64)>,
}

field_order!(PackedCalls { rows transfer_ns });

impl Part for PackedCalls {
    fn merge(&mut self, other: Self) {
        self.rows.extend(other.rows);
        let add = |a: &mut (u16, u64), b: (u16, u64)| a.1 = a.1.saturating_add(b.1);
        merge_sorted(&mut self.transfer_ns, other.transfer_ns, |a, b| a.0.cmp(&b.0), add);
    }
}

#[derive(Debug, Default)]
pub struct Packing;

impl Hooks for Packing {}

impl Measurement for Packing {
    type Reading = ();
    type Options = ();

    const SECTION: Option<Section> = section_of_parts!(b"PACK", Nodes: PackedCalls);

    fn extract((): &(), (): &(), rows: &[CounterRow], into: &mut Extraction) {
        for row in rows {
            let rows = row.reading.packed_sizes.clone();
            into.builder.add_part(row.placement, PackedCalls { rows, transfer_ns: Vec::new() });
        }
    }

    fn check(checker: &mut Checker) -> Verdict {
        let fits = |calls: &PackedCalls| {
            checker.bins_fit(&calls.transfer_ns)
                && calls.rows.chunks(1).all(|row| sizes_fit(row) && row[0].calls > 0)
        };
        let fit = checker.profile.path_parts().map(Parts::packed_calls).all(fits);
        require(fit, "its calls with packed data are malformed")
    }
}

impl Parts {
    pub fn packed_calls(&self) -> &PackedCalls {
        static NONE: PackedCalls = PackedCalls { rows: Vec::new(), transfer_ns: Vec::new() };
        self.get().unwrap_or(&NONE)
    }

    pub fn packed_calls_mut(&mut self) -> &mut PackedCalls {
        self.entry()
    }
}
