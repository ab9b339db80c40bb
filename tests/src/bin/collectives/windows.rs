use std::{fs::File, thread, time::Duration};

use mpi::{topology::SimpleCommunicator, traits::*};
use mpiscope::prelude::*;

const NAMES: [&str; 3] = ["a", "b", "c"];

pub fn run(world: &SimpleCommunicator) {
    two_tables_in_each_step(world);
    each_caller_of_since_last_gets_the_whole_step(world);
    in_any_order(world);
    extremes(world);
}

fn two_tables_in_each_step(world: &SimpleCommunicator) {
    let file = |name| File::create(format!("{name}.{}", world.rank())).unwrap();
    let tables = ["first", "second"].map(|name| (file(name), FlushWindow::new()));
    let calls =
        Query::new().filter(Filter::path(["step"])).select([Statistic::Sum.of(Measure::Calls)]);
    for step in 1..=3 {
        (0..step).for_each(|_| drop(scope!("step")));
        for (file, window) in &tables {
            let flush = Flush::new().window(window).format(Format::Json);
            flush.write(file, &calls, &Query::new(), world).unwrap();
        }
    }
}

/// They differ in their place in the code, their query, or their communicator.
fn each_caller_of_since_last_gets_the_whole_step(world: &SimpleCommunicator) {
    let calls = |profile: Option<mpiscope::Profile>| {
        profile.map(|profile| profile.summary().path(&["turn"]).map_or(0, |row| row.figures.calls))
    };
    for step in 1..=3 {
        (0..step).for_each(|_| drop(scope!("turn")));
        let of = |comm: &SimpleCommunicator| (comm.rank() == 0).then(|| step * comm.size() as u128);
        let copy = world.duplicate();
        aggregate(world).unwrap();
        assert_eq!(calls(Flush::new().since_last().aggregate(world).unwrap()), of(world));
        assert_eq!(calls(Flush::new().since_last().aggregate(world).unwrap()), of(world));
        let alone = (world.size() > 1).then(SimpleCommunicator::self_comm);
        for comm in [&copy].into_iter().chain(&alone) {
            assert_eq!(calls(Flush::new().since_last().aggregate(comm).unwrap()), of(comm));
        }
        for statistic in [Statistic::Min, Statistic::Max] {
            let turns = Query::new().filter(Filter::path(["turn"]));
            let (query, mut table) = (turns.select([statistic.of(Measure::Calls)]), Vec::new());
            let flush = Flush::new().since_last().format(Format::Csv);
            flush.write(&mut table, &query, &Query::new(), world).unwrap();
            let table = String::from_utf8(table).unwrap();
            assert!(world.rank() > 0 || table.trim_end().ends_with(&step.to_string()), "{table}");
        }
    }
    // Phases that follow each other are apart, also if only one rank works in one.
    for turns in [1, 2] {
        (0..turns).filter(|_| world.rank() == 0).for_each(|_| drop(scope!("turn")));
        let found = match turns {
            1 => Flush::new().since_last().aggregate(world),
            _ => Flush::new().since_last().aggregate(world),
        };
        assert_eq!(calls(found.unwrap()), (world.rank() == 0).then_some(turns));
    }
}

/// Flushes of every kind, resets, and long rests, against a count of what each has yet to see.
fn in_any_order(world: &SimpleCommunicator) {
    const SINCE_LAST: usize = 3;
    const WHOLE: usize = 4;
    let own = || Flush::new().window(&FlushWindow::new());
    let mut flushes = [own(), own(), own(), Flush::new().since_last(), Flush::new()];
    let mut unseen = [[0_u128; NAMES.len()]; 5];
    let mut state = 1_u64;
    let mut pick = |among: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % among
    };
    // From its first flush on, `since_last()` is like a window.
    flushes[SINCE_LAST].aggregate(world).unwrap();
    for _ in 0..400 {
        match pick(40) {
            0 => {
                mpiscope::reset();
                unseen = Default::default();
            }
            1 => (flushes[0], unseen[0]) = (own(), unseen[WHOLE]),
            2..14 => {
                let region = pick(NAMES.len());
                drop(scope!(NAMES[region], bytes_in = 10));
                unseen.iter_mut().for_each(|calls| calls[region] += world.size() as u128);
            }
            _ => {
                let kind = [0, 0, 0, 1, 1, 1, 2, SINCE_LAST, SINCE_LAST, WHOLE][pick(10)];
                if let Some(profile) = flushes[kind].aggregate(world).unwrap() {
                    let summary = profile.summary();
                    let figures = |name| summary.path(&[name]).map(|row| &row.figures);
                    let found = NAMES.map(|name| figures(name).map(|it| (it.calls, it.bytes_in)));
                    assert_eq!(found, unseen[kind].map(|n| (n > 0).then_some((n, Some(10 * n)))));
                }
                if kind != WHOLE {
                    unseen[kind] = Default::default();
                }
            }
        }
    }
}

/// The exact longest call of a window may be one that another flush has already taken.
fn extremes(world: &SimpleCommunicator) {
    let longest = |window: &FlushWindow| {
        let summary = Flush::new().window(window).aggregate(world).unwrap()?.summary();
        summary.path(&["nap"])?.figures.max_ns
    };
    let nap = |ms| {
        let _nap = scope!("nap");
        thread::sleep(Duration::from_millis(ms));
    };
    let [often, seldom] = [FlushWindow::new(), FlushWindow::new()];
    nap(30);
    assert_eq!(longest(&often), longest(&seldom));
    let each = [10, 1].map(|ms| {
        nap(ms);
        longest(&often)
    });
    assert_eq!(each[0].is_some(), world.rank() == 0);
    assert_eq!(longest(&seldom), each[0].max(each[1]));
}
