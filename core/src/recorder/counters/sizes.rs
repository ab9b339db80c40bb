//! What one thread counts for one path by message size.

use std::iter::once;

use crate::{
    profile::{SizeClass, SizeRow},
    recorder::{
        budget::{Purpose, allocate_into},
        shared::{Counter, Minimum, Slot},
    },
};

#[derive(Debug, Default)]
pub(crate) struct SizeCounters {
    pub messages: Counter,
    pub calls: Counter,
    pub bytes: Counter,
    pub total_ns: Counter,
    pub shortest: Minimum,
}

/// Most paths keep to one class of sizes, which then needs no table.
#[derive(Debug)]
struct SizeClasses {
    first_smallest: u64,
    /// From there to the class's largest size.
    first_width: u64,
    first: SizeCounters,
    others: Slot<[Slot<SizeCounters>; SizeClass::COUNT]>,
}

#[derive(Debug, Default)]
pub(crate) struct Sizes(Slot<SizeClasses>);

impl Sizes {
    #[inline(always)]
    pub fn of(&self, bytes: u64) -> Option<&'static SizeCounters> {
        let known = self.0.get().and_then(|classes| {
            match bytes.wrapping_sub(classes.first_smallest) <= classes.first_width {
                true => Some(&classes.first),
                false => classes.others.get()?[usize::from(SizeClass::of(bytes).0)].get(),
            }
        });
        known.or_else(|| self.add_class(SizeClass::of(bytes)))
    }

    #[cold]
    fn add_class(&self, class: SizeClass) -> Option<&'static SizeCounters> {
        let classes = allocate_into(&self.0, Purpose::Totals, || SizeClasses {
            first_smallest: class.smallest(),
            first_width: class.largest() - class.smallest(),
            first: SizeCounters::default(),
            others: Slot::default(),
        })?;
        if classes.first_smallest == class.smallest() {
            return Some(&classes.first);
        }
        let others = allocate_into(&classes.others, Purpose::Totals, || {
            std::array::from_fn(|_| Slot::default())
        })?;
        allocate_into(&others[usize::from(class.0)], Purpose::Totals, SizeCounters::default)
    }

    /// Ascending by class.
    pub fn read(&self) -> Vec<SizeRow> {
        let mut rows: Vec<SizeRow> = Vec::with_capacity(self.all().count());
        for (class, counters) in self.all() {
            let row = SizeRow {
                class,
                messages: counters.messages.get(),
                calls: counters.calls.get(),
                bytes: counters.bytes.get().into(),
                total_ns: counters.total_ns.get().into(),
                min_ns: counters.shortest.get(),
            };
            rows.insert(rows.partition_point(|row| row.class < class), row);
        }
        rows
    }

    pub fn messages(&self) -> u64 {
        self.all().fold(0, |sum, (_, counters)| sum.wrapping_add(counters.messages.get()))
    }

    pub fn forget_shortest(&self) {
        self.all().for_each(|(_, counters)| _ = counters.shortest.take());
    }

    fn all(&self) -> impl Iterator<Item = (SizeClass, &'static SizeCounters)> {
        self.0.get().into_iter().flat_map(|classes| {
            let others = (0..).zip(classes.others.get().into_iter().flatten());
            once((SizeClass::of(classes.first_smallest), &classes.first))
                .chain(others.filter_map(|(class, slot)| Some((SizeClass(class), slot.get()?))))
        })
    }
}
