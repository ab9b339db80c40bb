//! The pages in a real browser. One test runs all checks, as starting it takes most of the time.

use mpiscope_core::profile::{Ending, Profile};
use serde_json::json;

use crate::{
    browser::Browser,
    profiles::{self, AWKWARD_NAMES},
    support::{Sandbox, assert_has},
};

#[test]
fn pages_work_in_chromium() {
    let Some(mut browser) = Browser::start() else { return };
    for check in [
        the_report_shows_the_figures,
        the_tree_chooses_sorts_folds_and_finds,
        the_theme_follows_the_system_and_the_button,
        sites_and_hot_spots_have_tables,
        threads_memory_and_communicators_are_shown,
        the_run_is_shown_over_time,
        names_stay_text,
        the_flame_graph_is_well_formed,
        unusual_profiles_draw,
        the_scaling_page_has_its_plots,
    ] {
        check(&mut browser);
        browser.assert_quiet();
    }
}

fn open_report(browser: &mut Browser, profile: &Profile) {
    let sandbox = Sandbox::with(profile);
    sandbox.stdout("report . -o report.html");
    browser.open(&sandbox.path("report.html"));
}

fn the_report_shows_the_figures(browser: &mut Browser) {
    open_report(browser, &profiles::solver());
    assert_eq!(browser.texts("h2")[0], "Findings");
    assert_has(&browser.texts(".finding h3")[0], "rank 2 · solve / assemble");
    assert_eq!(browser.texts("#tiles dd"), ["1.00 s", "40.0%", "60.0%", "66.7%", "90.0%"]);
    assert_has(&browser.texts("#heat-map text").join("|"), "400 ms|400 ms|800 ms|400 ms");
    assert_eq!(browser.texts("#traffic text[style]").len(), 4);
    assert_has(&browser.texts("#sizes text").join("|"), "512 B");

    browser.hover("#rank-times path:last-of-type");
    assert_has(&browser.texts("#tooltip")[0], "rank 2 on node1compute: 900 ms");
}

fn the_tree_chooses_sorts_folds_and_finds(browser: &mut Browser) {
    open_report(browser, &profiles::solver());
    let names = |browser: &mut Browser| browser.texts("#tree td:first-child > span:last-of-type");
    let curve = "document.querySelector('#percentiles .line').getAttribute('d')";
    assert_eq!(names(browser), ["solve", "assemble", "MPI_Allreduce", "MPI_Send"]);
    assert_eq!(browser.texts("#chosen-name"), ["assemble"]);
    let before = browser.evaluate(curve);

    browser.click("#tree tbody tr:nth-child(3)");
    assert_eq!(browser.texts("#chosen-name"), ["MPI_Allreduce"]);
    assert_ne!(browser.evaluate(curve), before);
    assert_eq!(browser.texts("#chosen-figures dd")[3], "4.50 ms");

    browser.click("#tree th:nth-child(2) button");
    assert_eq!(names(browser), ["solve", "MPI_Send", "MPI_Allreduce", "assemble"]);
    browser.click("#tree button.twist");
    assert_eq!(names(browser), ["solve"]);
    browser.click("#search");
    browser.call("Input.insertText", json!({"text": "send"}));
    assert_eq!(names(browser), ["solve", "MPI_Send"]);
    browser.click(".finding");
    assert_eq!(browser.evaluate(curve), before);
}

fn the_theme_follows_the_system_and_the_button(browser: &mut Browser) {
    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    browser.call("Emulation.setEmulatedMedia", dark);
    open_report(browser, &profiles::solver());
    let card = "getComputedStyle(document.querySelector('section')).backgroundColor";
    assert_eq!(browser.evaluate(card), "rgb(23, 29, 38)");
    browser.click("#theme");
    assert_eq!(browser.evaluate(card), "rgb(255, 255, 255)");
}

fn sites_and_hot_spots_have_tables(browser: &mut Browser) {
    open_report(browser, &profiles::solver_with_code("relax"));
    assert_eq!(
        browser.texts("#sites tbody tr:first-child td")[..5],
        ["MPI_Send", "relax.rs:7", "relax", "solver+0x1234", "3.0%"]
    );
    assert_eq!(
        browser.texts("#hot-spots td")[..5],
        ["relax", "relax.rs:50", "solve / assemble", "100.0%", "1.54 s"]
    );
    browser.click("#hot-mode button:last-child");
    assert_eq!(
        browser.texts("#hot-spots td:nth-child(3)"),
        ["solve / assemble", "(outside regions)"]
    );
    assert_has(&browser.texts("#chosen-figures")[0], "relax:40");

    open_report(browser, &profiles::solver_with_code(AWKWARD_NAMES[0]));
    assert_eq!(
        (browser.texts("img").len(), browser.texts("#sites td")[2].as_str()),
        (0, AWKWARD_NAMES[0])
    );
}

fn threads_memory_and_communicators_are_shown(browser: &mut Browser) {
    let name = AWKWARD_NAMES[0];
    open_report(browser, &profiles::hybrid_solver(name));
    assert_eq!(browser.texts("#tiles dd")[5..], ["50.0%", "900 MiB"]);
    assert_has(&browser.texts(".finding h3")[0], "Idle cores");
    assert_eq!(browser.texts(".finding .cost").last().unwrap(), "900 MiBat its peak");
    assert_eq!(
        browser.texts("#rank-usage tbody tr:nth-child(3) td"),
        ["2", "node1", "2", "2", "1.00 s", "3.00 ms", "900 MiB", "707", "7"]
    );
    assert_has(
        &browser.texts("#memory-note")[0],
        "max 900 MiB on rank 2. It grew most in solve / assemble",
    );
    assert_eq!(
        browser.texts("#threads tbody tr:nth-child(2) td")[..4],
        ["0", name, "worker", "400 ms"]
    );
    assert_eq!(browser.texts("#communicators td")[..2], [name, "4"]);
    assert_has(&browser.texts("#blocks-note")[0], "16.0 MiB in all, of which 81.");
    assert_eq!((browser.texts("#blocks .to-self").len(), browser.texts("img").len()), (4, 0));
    // Its mean and max, the rank that computes longest, its balance, its cores and its workers.
    assert_eq!(
        browser.texts("#tree tbody tr:nth-child(2) td")[4..10],
        ["500 ms", "800 ms", "2", "63%", "1.00", "5.00 s"]
    );
}

fn the_run_is_shown_over_time(browser: &mut Browser) {
    let is_hidden = "document.querySelector('#ranks-over-time').closest('section').hidden";
    open_report(browser, &profiles::solver());
    assert_eq!(browser.evaluate(is_hidden), true);

    open_report(browser, &profiles::solver_over_time());
    assert_eq!(browser.texts("#over-time-name"), ["assemble over time"]);
    browser.hover("#chosen-over-time svg");
    assert_has(&browser.texts("#tooltip")[0], "most: 6.71 ms on rank 2mean: 4.19 ms4 calls");
    browser.hover("#ranks-over-time svg");
    assert_has(&browser.texts("#tooltip")[0], "rank 2 on node1");
    assert_has(&browser.texts("#tooltip")[0], "compute 6.71 ms, MPI 1.68 ms");
    assert_has(&browser.texts("#run")[0], "4 ranks, from 250 ms to 1.00 s");
    browser.click("#tree tbody tr:nth-child(4)");
    assert_has(&browser.texts("#chosen-over-time")[0], "too little self time");
}

fn names_stay_text(browser: &mut Browser) {
    open_report(browser, &profiles::awkward());
    let shown = browser.texts("#tree .region");
    for name in AWKWARD_NAMES {
        let spelt = name.replace('\n', r"\u{a}").replace('\u{1b}', r"\u{1b}");
        assert!(shown.contains(&spelt), "{name:?} is not in {shown:?}");
    }
    browser.hover("#heat-map svg");
    assert_eq!((browser.texts("img").len(), browser.texts("script").len()), (0, 2));
}

fn the_flame_graph_is_well_formed(browser: &mut Browser) {
    let sandbox = Sandbox::with(&profiles::awkward());
    sandbox.stdout("export . -o flame.svg");
    browser.open(&sandbox.path("flame.svg"));
    assert_eq!((browser.texts("parsererror, img").len(), browser.texts("script").len()), (0, 1));
    assert_has(&browser.texts("g > title").join("\n"), AWKWARD_NAMES[0]);
}

fn unusual_profiles_draw(browser: &mut Browser) {
    let empty = profiles::builder(0, 1, 0).finish();
    let dead = profiles::ended(profiles::solver_rank(2), Ending::Panic, "overflow");
    let binned = profiles::large(2050, 10);
    for (profile, selector, text) in [
        (empty, "#percentiles", "No region or MPI call"),
        (dead, "#warnings", "Missing ranks: 0-1, 3"),
        (binned, "#rank-times", "rank (bins of 4)"),
    ] {
        open_report(browser, &profile);
        assert_has(&browser.texts(selector)[0], text);
        let all = browser.texts("header, main").concat();
        assert!(!all.contains("NaN"));
        assert!(profile.is_complete() || !all.contains("Nothing stands out"));
        browser.assert_quiet();
    }
}

fn the_scaling_page_has_its_plots(browser: &mut Browser) {
    let sandbox = crate::scale::study();
    sandbox.stdout("scale out -o scaling.html");
    browser.open(&sandbox.path("scaling.html"));
    assert_eq!(browser.texts("#tiles dd"), ["200 ms", "8.5×", "53.1%"]);
    assert_eq!(browser.texts(".finding h3")[1], "serial stops scaling at 2 ranks");
    assert_eq!(browser.texts(".plot .line").len(), 2 + 4 + 3);
}
