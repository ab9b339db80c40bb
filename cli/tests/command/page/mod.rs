//! The pages in a real browser. One test runs all checks, as starting it takes much of the time.

mod address;
mod findings;
mod other_pages;
mod printing;
mod totals;
mod traffic;
mod tree;
mod views;
mod windows;

use std::fs::{self, File};

use mpiscope_analysis::summary::{Summary, summarise};
use mpiscope_core::profile::Profile;

use crate::{browser::Browser, support::Sandbox};

type Check = fn(&mut Browser);

#[test]
fn pages_work_in_chromium() {
    check_all(Browser::chromium());
}

#[test]
#[ignore = "needs Firefox"]
fn pages_work_in_firefox() {
    check_all(Some(Browser::firefox().expect("Firefox is installed")));
}

fn check_all(browser: Option<Browser>) {
    let Some(mut browser) = browser else { return };
    let checks = [
        views::CHECKS,
        tree::CHECKS,
        address::CHECKS,
        findings::CHECKS,
        traffic::CHECKS,
        totals::CHECKS,
        other_pages::CHECKS,
        printing::CHECKS,
        windows::CHECKS,
    ];
    for check in checks.concat() {
        check(&mut browser);
        browser.assert_quiet();
    }
}

const PAGE: &str = "page.html";

/// Opens what the command writes. A reload needs the folder that this returns.
fn open_report(browser: &mut Browser, profile: &Profile) -> Sandbox {
    open_output(browser, Sandbox::with(profile), "report .")
}

fn open_output(browser: &mut Browser, sandbox: Sandbox, line: &str) -> Sandbox {
    // A comparison that finds a regression exits with 1.
    let output = sandbox.command(&format!("{line} -o {PAGE}")).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    browser.open(&sandbox.path(PAGE), "");
    sandbox
}

/// For what a profile alone can't put in a summary.
fn open_summary(
    browser: &mut Browser,
    profile: &Profile,
    change: impl FnOnce(&mut Summary),
) -> Sandbox {
    let (sandbox, mut summary) = (Sandbox::new(), summarise(profile));
    change(&mut summary);
    let mut file = File::create(sandbox.path(PAGE)).unwrap();
    mpiscope_cli::html::report(profile, summary, &mut file).unwrap();
    browser.open(&sandbox.path(PAGE), "");
    sandbox
}

/// As someone does who is sent the page and its address.
fn follow_own_link(browser: &mut Browser, sandbox: &Sandbox) {
    let (fragment, elsewhere) = (browser.evaluate::<String>("location.hash"), Sandbox::new());
    fs::copy(sandbox.path(PAGE), elsewhere.path(PAGE)).unwrap();
    browser.open(&elsewhere.path(PAGE), &fragment);
}

fn open_view(browser: &mut Browser, view: &str) {
    browser.click(&format!("#tabs [data-view={view}]"));
}

fn shown_view(browser: &mut Browser) -> String {
    browser.text("#tabs [aria-current=true]")
}

fn tree_names(browser: &mut Browser) -> Vec<String> {
    browser.texts("#tree .name")
}

/// The name in the tree's chosen row.
const CHOSEN: &str = "#tree [aria-selected] .name";
