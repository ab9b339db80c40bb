//! What each view of the report shows.

use mpiscope_analysis::summary::{CauseRow, CriticalPathRow, TraceRow, WaitKind, WaitRow};

use super::{Check, open_report, open_summary, open_view, shown_view};
use crate::{
    browser::Browser,
    profiles::{self, AWKWARD_NAMES, MS},
    support::assert_has,
};

pub const CHECKS: &[Check] = &[
    the_overview_shows_the_figures,
    sites_and_hot_spots_have_tables,
    threads_memory_and_communicators_are_shown,
    the_run_is_shown_over_time,
    a_trace_adds_the_critical_path_and_the_waits,
    estimated_times_are_marked,
    names_stay_text,
    an_empty_run_says_so,
];

fn the_overview_shows_the_figures(browser: &mut Browser) {
    open_report(browser, &profiles::solver());
    assert_eq!(browser.texts("#tabs button"), ["Overview", "Messages", "MPI calls", "Run"]);
    assert_eq!(browser.texts("#tiles dd"), ["1.00 s", "40.0%", "60.0%", "66.7%", "90.0%"]);
    assert_has(&browser.texts("#heat-map text").join("|"), "400 ms|400 ms|800 ms|400 ms");
    assert!(!browser.text("main").contains('~'));
    browser.hover("#rank-times path:last-of-type");
    assert_has(&browser.text("#tooltip"), "rank 2 on node1compute: 900 ms");
}

fn sites_and_hot_spots_have_tables(browser: &mut Browser) {
    let name = AWKWARD_NAMES[0];
    open_report(browser, &profiles::solver_with_code(name));
    assert_has(&browser.text("#chosen-figures"), "'hit'\">:40");
    open_view(browser, "lines");
    let site = &browser.rows("#sites")[0];
    assert_eq!(
        [&site[0], &site[2], &site[3], &site[4]],
        ["MPI_Send", name, "solver+0x1234", "3.0%"]
    );
    assert!(site[1].ends_with(".rs:7"), "{site:?}");
    assert_eq!(browser.rows("#hot-spots")[0][2..5], ["solve / assemble", "100.0%", "1.54 s"]);
    browser.click("#hot-mode button:last-child");
    assert_eq!(
        browser.texts("#hot-spots td:nth-child(3)"),
        ["solve / assemble", "(outside regions)"]
    );
    assert_eq!(browser.texts("img").len(), 0);
}

fn threads_memory_and_communicators_are_shown(browser: &mut Browser) {
    let name = AWKWARD_NAMES[0];
    open_report(browser, &profiles::hybrid_solver(name));
    assert_eq!(browser.texts("#tiles dd")[5..], ["50.0%", "900 MiB"]);
    assert_eq!(
        browser.texts("#tree th")[4..11],
        ["mean", "max", "slowest", "compute", "balance", "cores", "workers"]
    );
    assert_eq!(
        browser.rows("#tree")[1][4..11],
        ["500 ms", "800 ms", "2", "500 ms", "63%", "1.00", "5.00 s"]
    );
    assert_eq!(
        browser.rows("#rank-usage")[2],
        ["2", "node1", "2", "2", "1.00 s", "3.00 ms", "900 MiB", "707", "7"]
    );
    assert_has(
        &browser.text("#memory-note"),
        "max 900 MiB on rank 2. It grew most in solve / assemble",
    );
    assert_eq!(browser.rows("#threads")[1][..4], ["0", name, "worker", "400 ms"]);
    assert_eq!(browser.rows("#communicators")[0][..2], [name, "4"]);
    open_view(browser, "messages");
    assert_has(&browser.text("#blocks-total"), "16 blocks and 16.0 MiB in all");
    assert_has(&browser.text("#blocks-note"), "% of the bytes stayed on their own ranks");
    assert_eq!((browser.texts("#blocks .to-self").len(), browser.texts("img").len()), (4, 0));
}

fn the_run_is_shown_over_time(browser: &mut Browser) {
    open_report(browser, &profiles::solver_over_time());
    assert_has(&browser.text("#run"), "4 ranks, from 250 ms to 1.00 s");
    open_view(browser, "time");
    assert_eq!(browser.text("#over-time-name"), "assemble over time");
    assert_eq!(browser.texts("#path-over-time .line").len(), 3);
    browser.hover("#path-over-time svg");
    assert_has(
        &browser.text("#tooltip"),
        "most: 6.71 ms on rank 2mean: 4.19 ms4 calls of about 4.19 ms",
    );
    browser.hover("#ranks-over-time svg");
    assert_has(&browser.text("#tooltip"), "rank 2 on node1");
    assert_has(&browser.text("#tooltip"), "compute 6.71 ms, MPI 1.68 ms");
    browser.click("#over-time-mode button:last-child");
    assert_has(&browser.text("#path-over-time"), "self time of a call (ms)");
}

fn a_trace_adds_the_critical_path_and_the_waits(browser: &mut Browser) {
    let path = |last: &str| vec!["solve".to_owned(), last.to_owned()];
    let cause = |path, rank, ms| CauseRow { rank, path, place: Default::default(), ns: ms * MS };
    let causes = vec![cause(path("assemble"), 2, 300), cause(Vec::new(), 1, 100)];
    open_summary(browser, &profiles::solver(), |summary| {
        summary.critical_path = vec![
            CriticalPathRow {
                path: path("assemble"),
                place: Default::default(),
                rank: 2,
                ns: 600 * MS,
            },
            CriticalPathRow { path: Vec::new(), place: Default::default(), rank: 0, ns: 150 * MS },
        ];
        summary.waits = vec![WaitRow {
            path: path("MPI_Allreduce"),
            rank: 3,
            kind: WaitKind::Collective,
            count: 75,
            ns: 400 * MS,
            late_rank: 2,
            causes: causes.clone(),
        }];
        summary.wait_causes = causes;
        summary.trace = Some(TraceRow {
            ranks: 4,
            events: 2400,
            from_ns: 250 * MS,
            to_ns: 1000 * MS,
            is_whole: false,
            covers_profile: false,
            serialisation: Some(0.95),
            transfer: None,
            corrected_calls: 3,
            clock_correction_ns: 2000,
        });
    });
    browser.click(".finding .evidence button:nth-child(2)");
    assert_eq!(shown_view(browser), "Critical path");
    assert_eq!(
        browser.texts("#wait-causes .marked td"),
        ["solve / assemble", "2", "300 ms", "75.0%"]
    );
    assert_eq!(
        browser.rows("#critical-path"),
        [
            ["solve / assemble", "2", "600 ms", "80.0%"],
            ["(outside regions)", "0", "150 ms", "20.0%"]
        ]
    );
    let main_cause = "solve / assemble on rank 2 (75.0%)";
    assert_eq!(
        browser.rows("#waits"),
        [["solve / MPI_Allreduce", "3", "400 ms", "75", "a member", "2", main_cause]]
    );
    assert_eq!(
        browser.texts("#trace-figures dd"),
        ["250 ms to 1.00 s", "2,400 on 4 ranks", "95.0%", "3 calls, up to 2.00 µs"]
    );
}

fn estimated_times_are_marked(browser: &mut Browser) {
    open_summary(browser, &profiles::solver(), |summary| {
        summary.paths[3].figures.is_estimated = true;
        summary.functions[1].figures.is_estimated = true;
    });
    let (tree, functions) = (browser.rows("#tree"), browser.rows("#functions"));
    assert_eq!(tree[3][..6], ["MPI_Send", "~5.0%", "~5.0%", "400", "~50.0 ms", "~50.0 ms"]);
    assert_eq!(functions[1][..3], ["MPI_Send", "~5.0%", "~200 ms"]);
    assert!(!tree[2].concat().contains('~') && !functions[0].concat().contains('~'));
    for note in ["#tree-note", "#functions-note"] {
        assert_has(&browser.text(note), "~ Only some of these polls were timed");
    }
}

fn names_stay_text(browser: &mut Browser) {
    open_report(browser, &profiles::awkward());
    let shown = browser.texts("#tree .region");
    for name in AWKWARD_NAMES {
        let spelt = name.replace('\n', r"\u{a}").replace('\u{1b}', r"\u{1b}");
        assert!(shown.contains(&spelt), "{name:?} is not in {shown:?}");
    }
    // Its many warnings must leave the findings on the first screen.
    assert!(browser.is_in_sight("#findings"));
    browser.hover("#heat-map svg");
    assert_eq!((browser.texts("img").len(), browser.texts("script").len()), (0, 3));
}

fn an_empty_run_says_so(browser: &mut Browser) {
    open_report(browser, &profiles::builder(0, 1, 0).finish());
    assert_has(&browser.text("#findings"), "No region or MPI call");
    assert_eq!(browser.texts("#tabs button"), ["Overview", "Run"]);
    assert!(!browser.texts("header, main").concat().contains("NaN"));
}
