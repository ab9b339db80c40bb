//! Finds the counters of a call's site, and makes a rank's rows of them.

use std::sync::atomic::Ordering::Relaxed;

use super::{
    fingerprint::{self, Fingerprints, KnownSite, LiveStack, UnwoundStack},
    numbers,
};
use crate::{
    function::MpiFunction,
    measure::measurement::{Measurement, SITE},
    profile::{
        Checker, CodeRow, CodeRows, CodeSums, Parts, PreviousCall, Profile, Stack, Verdict, require,
    },
    recorder::{
        CallSnapshot, CallTree, Counters, Hooks, LabelId, allocating,
        budget::Purpose,
        counters::{AttributeValues, Overhead},
        snapshot::{CounterRow, Extraction},
        thread::registry,
    },
};

#[derive(Debug, Default)]
pub struct Sites(Fingerprints);

impl Hooks for Sites {}

impl Sites {
    /// As [`CallTree::counters_for`], for the site that is making the call if that can be told.
    #[inline(always)]
    pub fn counters_for(
        &self,
        tree: &CallTree,
        function: MpiFunction,
        live: impl LiveStack,
    ) -> Option<&'static Counters> {
        let path_key = tree.innermost()?.child_keys.of(LabelId::of(function));
        match self.0.predicted(path_key, live) {
            None => self.at_unexpected_site(tree, function, path_key, live),
            predicted => predicted,
        }
    }

    /// For the call whose counters it has just given.
    pub fn site_of(&self, live: impl LiveStack) -> KnownSite {
        self.0.site_of(live)
    }

    #[cold]
    #[inline(never)]
    fn at_unexpected_site(
        &self,
        tree: &CallTree,
        function: MpiFunction,
        path_key: u64,
        live: impl LiveStack,
    ) -> Option<&'static Counters> {
        let plain = tree.counters_for(function)?;
        let found = self.0.search(plain, live).inspect(|it| it.add_overhead(Overhead::Call));
        Some(found.unwrap_or_else(|branch| {
            let Some(UnwoundStack { stack, words, return_address }) =
                allocating(|| live.unwind()).flatten()
            else {
                return plain;
            };
            let counters = counters_at(tree, plain, stack).unwrap_or(plain);
            counters.add_overhead(Overhead::Unwinding);
            self.0.add(branch, (live.anchor(), path_key), counters, (words, return_address));
            counters
        }))
    }
}

fn counters_at(tree: &CallTree, plain: &Counters, stack: Stack) -> Option<&'static Counters> {
    let values = AttributeValues::NONE.with(SITE, numbers::number_of(plain.path, stack)?);
    tree.cache.counters_with(plain.path, values, Purpose::Region)
}

impl Measurement for Sites {
    type Reading = ();
    /// Whether they are wanted.
    type Options = bool;

    fn places((): &(), calls: &CallSnapshot) -> usize {
        let paths = calls.threads.iter().flat_map(|thread| &thread.paths);
        paths.filter(|(counters, _)| counters.attributes.get(SITE).is_some()).count()
    }

    fn extract((): &(), &is_wanted: &bool, rows: &[CounterRow], into: &mut Extraction) {
        if !is_wanted {
            return;
        }
        let (builder, stacks) = (&mut into.builder, numbers::stacks());
        for row in rows.iter().filter(|row| row.counters.path.label.function().is_some()) {
            builder.add_part(row.placement, SiteRows::of(site_row(row, builder.bin(), &stacks)));
        }
        if numbers::ARE_TOO_MANY.load(Relaxed) {
            let most = CodeRow::MOST_RECORDED;
            let text = format!(
                "the process has more than {most} call sites: the calls of the rest are booked to an unknown site"
            );
            builder.notes.warn(builder.rank, &text);
        }
        if fingerprint::HAVE_BEEN_FORGOTTEN.load(Relaxed) {
            let text = "a thread calls MPI from very many depths of its stack, and each new one takes \
                microseconds that count as compute; MPISCOPE_SITES=off avoids that";
            builder.notes.warn(builder.rank, text);
        }
    }

    fn finish(profile: &mut Profile) {
        let most = CodeRow::most_per_rank(profile.world_size);
        let lists = profile.path_parts_mut().filter_map(|parts| parts.get_mut::<SiteRows>());
        if CodeRow::keep_costliest(lists.map(|rows| &mut rows.0).collect(), most) {
            profile.warn(format!("a rank has more than {most} call sites: the cheapest are booked to an unknown place"));
        }
    }

    fn check(checker: &mut Checker) -> Verdict {
        let profile = checker.profile;
        let mut regions = profile.nodes.iter().filter(|node| node.label.any_function().is_none());
        require(
            profile.outside.sites().is_empty() && regions.all(|node| node.parts.sites().is_empty()),
            "it has call sites outside all calls",
        )?;
        checker.check_rows(Parts::sites, "its call sites are malformed")
    }
}

/// The MPI call that the main thread is in, or else its last one.
pub fn latest_call() -> Option<PreviousCall> {
    let (main, stacks) = (registry::main()?, numbers::stacks());
    let open = main.open_calls().find_map(|call| site_of(call.node, &stacks));
    open.or_else(|| site_of(main.last_call.get()?, &stacks))
}

fn stack_of(counters: &Counters, stacks: &[&Stack]) -> Stack {
    let stack = counters.attributes.get(SITE).and_then(|number| stacks.get(number as usize));
    stack.map(|&stack| stack.clone()).unwrap_or_default()
}

fn site_of(call: &Counters, stacks: &[&Stack]) -> Option<PreviousCall> {
    Some(PreviousCall { function: call.path.label.any_function()?, stack: stack_of(call, stacks) })
}

fn site_row(row: &CounterRow, bin: u16, stacks: &[&Stack]) -> CodeRow {
    let CounterRow { counters, reading, is_main, .. } = *row;
    let sums = &reading.measures.sums;
    let sums = CodeSums {
        count: sums.calls,
        ns: sums.total_ns,
        main_ns: sums.main_ns,
        idle_ns: sums.idle_ns,
        bytes_in: sums.bytes_in,
        bytes_out: sums.bytes_out,
        before_ns: reading.before_ns,
        main_before_ns: if is_main { reading.before_ns } else { 0 },
    };
    CodeRow {
        stack: stack_of(counters, stacks),
        previous: counters.gap.previous.get().and_then(|call| site_of(call, stacks)),
        sizes: reading.measures.sizes.clone(),
        bins: vec![(bin, sums)],
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct OfSites;

type SiteRows = CodeRows<OfSites>;

impl Parts {
    /// Of an MPI call. They add up to the path's figures.
    pub fn sites(&self) -> &[CodeRow] {
        self.get::<SiteRows>().map_or(&[], |rows| &rows.0)
    }

    pub fn sites_mut(&mut self) -> &mut Vec<CodeRow> {
        &mut self.entry::<SiteRows>().0
    }
}
