//! Reads a report's places as the `@name`s that the programs have on those lines.

use std::{collections::BTreeMap, fs, path::Path};

use mpiscope_tests::{assert_sites_add_up, number};
use serde_json::Value;

/// `?` for a line without a name.
pub fn mark(place: &Value) -> String {
    let name = || {
        // A region's file is relative to the workspace.
        let (file, tests) = (place["file"].as_str()?, Path::new(env!("CARGO_MANIFEST_DIR")));
        let text = fs::read_to_string(tests.join("..").join(file)).ok()?;
        let line = text.lines().nth(place["line"].as_u64()? as usize - 1)?;
        Some(line.split_once(" @")?.1.split(' ').next()?.to_owned())
    };
    name().unwrap_or_else(|| "?".into())
}

/// The calls and the bytes in of each site of a function, by its marks and its callers'.
pub fn sites(report: &Value, function: &str) -> BTreeMap<String, [u64; 2]> {
    assert_sites_add_up(report);
    let mut found = BTreeMap::<String, [u64; 2]>::new();
    for site in report["sites"].as_array().unwrap() {
        if site["path"].as_array().unwrap().last().unwrap() == function {
            let places = [site].into_iter().chain(site["callers"].as_array().unwrap());
            let sums = found.entry(places.map(mark).collect::<Vec<_>>().join(" ")).or_default();
            *sums = [sums[0] + number(site, "calls"), sums[1] + number(site, "bytes_in")];
        }
    }
    found
}

#[track_caller]
pub fn assert_sites(report: &Value, function: &str, expected: &[(&str, [u64; 2])]) {
    let expected = expected.iter().map(|&(marks, sums)| (marks.into(), sums)).collect();
    assert_eq!(sites(report, function), expected, "{:#}", report["sites"]);
}
