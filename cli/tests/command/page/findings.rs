//! The first screen, and the way from a finding to its evidence.

use mpiscope_core::measure::usage::Descheduled;

use super::{CHOSEN, Check, open_report, open_view, shown_view};
use crate::{
    browser::Browser,
    profiles::{self, MS},
    support::assert_has,
};

pub const CHECKS: &[Check] = &[
    the_first_screen_says_what_where_and_what_next,
    each_finding_leads_to_its_evidence,
    a_command_in_advice_is_set_as_code,
];

fn the_first_screen_says_what_where_and_what_next(browser: &mut Browser) {
    open_report(browser, &profiles::solver_with_code("relax"));
    assert_eq!(
        browser.text(".finding h3"),
        "Load imbalance · rank 2 · solve / assemble · relax.rs:50"
    );
    assert_eq!(browser.text(".finding .cost"), "300 ms30.0% of the run");
    assert_has(&browser.text(".finding .next"), "Next: Share this work out");
    assert!(browser.is_in_sight(".finding") && browser.is_in_sight("#tabs"));
    assert_eq!(browser.each::<String>(".finding", "getComputedStyle(e).cursor")[0], "pointer");

    browser.click(".finding .evidence button");
    assert_eq!(shown_view(browser), "Flame graph");
    assert_eq!(browser.text("#flame .chosen span"), "relax");
    assert!(browser.is_in_sight("#flame .chosen"));
}

fn each_finding_leads_to_its_evidence(browser: &mut Browser) {
    open_report(browser, &profiles::hybrid_solver("pool"));
    assert_has(&browser.text(".finding h3"), "Idle cores");
    assert_eq!(browser.text(".finding:last-child .cost"), "900 MiBat its peak");
    browser.click(".finding:last-child h3");
    assert_eq!(shown_view(browser), "Ranks");
    assert_eq!(browser.text("#rank-usage [aria-selected] td"), "2");
    assert!(browser.is_in_sight("#rank-usage [aria-selected]"));

    open_view(browser, "tree");
    browser.click("#fold");
    open_view(browser, "run");
    browser.click(".finding h3");
    assert_eq!([shown_view(browser), browser.text(CHOSEN)], ["Call tree", "assemble"]);
    assert!(browser.is_in_sight(CHOSEN));
}

fn a_command_in_advice_is_set_as_code(browser: &mut Browser) {
    let mut profile = profiles::hybrid_solver("pool");
    for usage in profile.bins.iter_mut().filter_map(|bin| bin.usage_mut().as_mut()) {
        usage.descheduled = Some(Descheduled { main_ns: 500 * MS, workers_ns: 500 * MS });
    }
    open_report(browser, &profile);
    assert_has(&browser.text(".finding .next code"), "srun --");
}
