use std::{fs::File, thread, time::Duration};

use mpi::{topology::SimpleCommunicator, traits::*};
use mpiscope::prelude::*;

const NAMES: [&str; 3] = ["a", "b", "c"];

pub fn run(world: &SimpleCommunicator) {
    two_tables_in_each_step(world);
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
                unseen[SINCE_LAST] = Default::default();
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
