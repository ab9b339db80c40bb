use mpiscope_compare::{comparison::Outcome, launches::Design};
use mpiscope_core::{measure::usage::Usage, profile::Profile};

use crate::{alarms, calls, run, text, try_diff};

/// Rank 1 needs this much, and rank 0 little.
fn needing(mebibytes: &[u64]) -> Vec<Profile> {
    let launch = |mebibytes: &u64| {
        run(1_000_000, |number, rank| {
            let peak_memory_bytes = Some(if number == 1 { mebibytes << 20 } else { 1 << 20 });
            *rank.facts.usage_mut() =
                Some(Usage { ranks: 1, peak_memory_bytes, ..Usage::default() });
            rank.path("solve").add_calls(1, 1000);
        })
    };
    mebibytes.iter().map(launch).collect()
}

#[test]
fn the_peak_gates_beyond_its_threshold_and_the_scatter_of_the_launches() {
    let cases: [(&[u64], &[u64], &str, bool); 7] = [
        (&[200], &[230], "", true),
        (&[200], &[215], "", false),
        (&[20], &[27], "", false),
        (&[200], &[215], "memory = '5%'", true),
        (&[200], &[900], "memory = 'off'", false),
        (&[200, 250, 200], &[240, 260, 260], "", false),
        (&[230], &[200], "", false),
    ];
    for (base, new, rule, gates) in cases {
        let rules = format!("[[threshold]]\n{rule}");
        let report = try_diff(&needing(base), &needing(new), Design::Separate, &rules).unwrap();
        assert_eq!(report.outcome == Outcome::Regression, gates, "{base:?} {new:?} {rule}");
    }
    assert_eq!(
        alarms(&try_diff(&needing(&[200]), &needing(&[230]), Design::Separate, "").unwrap()),
        ["the peak memory of the run went from 200 to 230 MiB on its largest rank"]
    );
}

#[test]
fn a_budget_limits_the_largest_rank() {
    let check = |rules| try_diff(&needing(&[200]), &needing(&[200]), Design::Separate, rules);
    assert!(!check("[[budget]]\nmax_memory = '200 MiB'").unwrap().budgets[0].exceeded);
    assert_eq!(
        check("[[budget]]\nmax_memory = '199 MiB'").unwrap().budgets[0].to_string(),
        "(whole) has 200 MiB, and max_memory is 199 MiB"
    );
    for rules in [
        "[[budget]]\npath = 'solve'\nmax_memory = 1",
        "[[threshold]]\npath = 'solve'\nmemory = '1%'",
    ] {
        assert!(check(rules).unwrap_err().to_string().contains("a whole rank"));
    }
}

#[test]
fn runs_without_the_figure_still_compare_and_say_what_was_left_out() {
    let older = [calls(&[("solve", 1)])];
    let report = try_diff(&older, &needing(&[900]), Design::Separate, "").unwrap();
    assert!(alarms(&report).is_empty() && text(&report).contains("Peak memory is not compared"));
    let report = try_diff(&older, &older, Design::Separate, "[[budget]]\nmax_memory = 1").unwrap();
    assert!(text(&report).contains("Not checked, as these runs don't measure it: max_memory"));
}
