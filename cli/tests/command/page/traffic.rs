//! The traffic's matrix and pairs, and the chart of sizes.

use super::{Check, open_report, open_view};
use crate::{browser::Browser, profiles, support::assert_has};

pub const CHECKS: &[Check] =
    &[the_busiest_of_nearly_equal_pairs_stands_out, equal_pairs_are_said_to_be_equal];

/// Four bytes for each cell of the matrix.
const PIXELS: &str = "[...document.querySelector('#traffic canvas').getContext('2d').getImageData(0, 0, 16, 16).data]";

fn the_busiest_of_nearly_equal_pairs_stands_out(browser: &mut Browser) {
    open_report(browser, &profiles::job(16, |rank| profiles::ring_rank(rank, 16)));
    open_view(browser, "messages");
    assert_eq!(
        browser.rows("#traffic-pairs")[0][..4],
        ["rank 5 → rank 6", "3.4%", "237 KiB", "70"]
    );
    assert_has(&browser.text("#traffic-total"), "2,000 messages");
    assert_has(&browser.text("#traffic-total"), "32 pairs");
    browser.hover("#traffic .busiest");
    assert_eq!(browser.text("#tooltip"), "rank 5 → rank 670 messages, 237 KiB");

    // The pairs differ by a tenth, and their colours by most of the scale.
    let pixels: Vec<u8> = browser.evaluate(PIXELS);
    let [busiest, quietest] =
        [(5, 6), (6, 5)].map(|(from, to)| &pixels[4 * (16 * from + to)..][..4]);
    let distance: u32 = busiest.iter().zip(quietest).map(|(a, b)| u32::from(a.abs_diff(*b))).sum();
    assert!(distance > 300, "{busiest:?} and {quietest:?}");

    assert_eq!(browser.texts("#size-legend li"), ["point-to-point: 2,000"]);
    let sizes: Vec<u64> = browser
        .evaluate("JSON.parse(document.querySelector('#data').textContent).sizes.point_to_point");
    let used: Vec<_> = sizes.into_iter().enumerate().filter(|&(_, count)| count > 0).collect();
    assert_eq!(used, [(4, 160), (7, 80), (12, 880), (13, 880)]);
}

fn equal_pairs_are_said_to_be_equal(browser: &mut Browser) {
    open_report(browser, &profiles::solver());
    open_view(browser, "messages");
    assert_eq!(browser.texts("#traffic .cell"), ["97.7 KiB"; 4]);
    assert_has(&browser.text("#sizes"), "512 B");
    browser.click("#traffic-mode button:last-child");
    assert_eq!(browser.texts("#traffic .cell"), ["100"; 4]);
    assert_eq!(browser.text("#traffic-note"), "All pairs have equally many messages.");
    assert_eq!(browser.texts("#traffic .busiest").len(), 0);
}
