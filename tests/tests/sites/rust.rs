//! A Rust program that has `init()` and no annotation.

use std::path::Path;

use mpiscope_tests::{Job, number, outside_cargo, outside_target, succeed};

use crate::{
    RUST_PROGRAM,
    lines::{assert_sites, mark, sites},
    support::{assert_has, command},
};

/// Six steps on two ranks.
fn assert_known_sites(program: &Path) {
    let outcome = Job::new(program, 2).arg("calls").run();
    let report = outcome.report();
    assert_sites(
        report,
        "MPI_Allreduce",
        &[
            ("dot first-dot main", [12, 96]),
            ("dot second-dot main", [6, 48]),
            ("dot bottom recursion", [2, 16]),
            ("dot bottom descend", [10, 80]),
        ],
    );
    assert_sites(report, "MPI_Barrier", &[("inlined inliner main", [12, 0])]);
    let receives: Vec<_> = sites(report, "MPI_Irecv")
        .into_iter()
        .map(|(marks, sums)| (marks[..4].to_owned(), sums))
        .collect();
    assert_eq!(receives, [("long".into(), [12, 3600]), ("shor".into(), [12, 120])]);
    let dot = outcome.rows("sites").iter().find(|site| mark(site) == "dot").unwrap();
    assert!(dot["function"].as_str().unwrap().ends_with("sites::dot"), "{dot}");
    assert!(!report["hints"].to_string().contains("line-tables-only"));
}

#[test]
fn each_call_has_its_line_and_callers() {
    assert_known_sites(RUST_PROGRAM.as_ref());
}

fn assert_known_sites_in_profile(profile: &str) {
    let build = ["build", "--bin", "outside-sites", "--profile", profile];
    succeed(outside_cargo("release").args(build));
    assert_known_sites(&outside_target().join(profile).join("outside-sites"));
}

#[test]
#[ignore = "makes a release build of its own, which takes minutes from cold"]
fn so_it_has_in_a_plain_release() {
    assert_known_sites_in_profile("plain");
}

#[test]
#[ignore = "makes a release build of its own, which takes minutes from cold"]
fn so_it_has_under_fat_lto() {
    assert_known_sites_in_profile("release");
}

#[test]
fn without_line_tables_the_report_says_how_to_add_them() {
    let job = Job::new("./sites", 2).arg("calls");
    succeed(
        std::process::Command::new("strip")
            .args(["--strip-debug", RUST_PROGRAM, "-o"])
            .arg(job.folder().join("sites")),
    );
    let outcome = job.run();
    assert_has(
        outcome.rows("hints")[0].as_str().unwrap(),
        "`debug = \"line-tables-only\"` under [profile.dev]",
    );
    let dots: Vec<_> =
        outcome.rows("sites").iter().filter(|site| site["function"] == "sites::dot").collect();
    assert_eq!((dots.len(), dots.iter().map(|site| number(site, "calls")).sum()), (4, 30));
    assert!(dots.iter().all(|site| site["line"].is_null() && site["address"].is_string()));
}

#[test]
fn a_finding_names_the_lines_around_the_late_work() {
    let outcome = Job::new(RUST_PROGRAM, 2).arg("late").env("MPISCOPE_SAMPLE", "off").run();
    let first = &outcome.rows("findings")[0];
    assert_eq!((number(first, "rank"), mark(&first["site"])), (1, "dot".into()), "{first}");
    let line = |name: &str| {
        1 + include_str!("../../src/bin/sites.rs")
            .lines()
            .position(|line| line.ends_with(name))
            .unwrap()
    };
    let [before, dot, after] = ["@before-work", "@dot", "@after-work"].map(line);
    let text = first["text"].as_str().unwrap();
    assert_has(
        text,
        &format!(
            "between sites.rs:{before} (MPI_Barrier) and sites.rs:{dot} (MPI_Allreduce, from sites.rs:{after}), in sites::late"
        ),
    );
    assert_has(text, &format!("waits for it in MPI_Allreduce at sites.rs:{dot}"));

    let site = outcome.rows("sites").iter().find(|site| mark(site) == "dot").unwrap();
    let peak = &site["peaks"]["before_ns"];
    assert!(peak["rank"] == 1 && number(peak, "value") >= 999_000_000, "{site}");
    let gaps_ns: u64 = outcome.rows("sites").iter().map(|site| number(site, "before_ns")).sum();
    assert!(gaps_ns <= number(outcome.report(), "outside_regions_ns"));

    let text = succeed(&mut command(outcome.folder(), "report mpiscope-out"));
    assert!(!text.contains("Call tree"), "{text}");
    for part in
        ["Work before", "Call site", &format!("sites.rs:{dot}  sites::dot"), "MPISCOPE_SAMPLE=on"]
    {
        assert_has(&text, part);
    }
}

#[test]
fn ranks_that_take_turns_to_be_late_are_each_found() {
    let outcome = Job::new(RUST_PROGRAM, 2).arg("both-late").run();
    let blamed = outcome
        .rows("findings")
        .iter()
        .map(|finding| (finding["rank"].as_u64(), mark(&finding["site"])));
    let mut blamed: Vec<_> = blamed.take(2).collect();
    blamed.sort();
    assert_eq!(
        blamed,
        [(Some(0), "before-work".into()), (Some(1), "dot".into())],
        "{:#}",
        outcome.report()["findings"]
    );
}

#[test]
fn the_command_groups_and_exports_by_site() {
    let outcome = Job::new(RUST_PROGRAM, 2).arg("calls").run();
    let run = |words: &str| succeed(&mut command(outcome.folder(), words));
    let rows = run(
        "query mpiscope-out --function MPI_Allreduce --group-by site,rank --select sum_calls --format csv",
    );
    let mut calls: Vec<_> =
        rows.lines().skip(1).map(|row| row.rsplit(',').next().unwrap()).collect();
    calls.sort();
    assert_eq!(calls, ["1", "1", "3", "3", "5", "5", "6", "6"], "{rows}");

    let total = |stacks: &str| {
        stacks
            .lines()
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum::<u64>()
    };
    let [with, without] = ["", " --paths-only"]
        .map(|flag| run(&format!("export mpiscope-out --format folded{flag}")));
    assert_eq!(
        (with.matches("MPI_Allreduce;sites::dot (sites.rs:").count(), total(&with)),
        (4, total(&without))
    );
    assert_has(&without, "\nMPI_Allreduce ");
    assert_eq!(
        run("export mpiscope-out --format caliper")
            .matches("\"label\":\"sites::dot (sites.rs:")
            .count(),
        4
    );
}

#[test]
fn sites_can_be_switched_off() {
    let outcome = Job::new(RUST_PROGRAM, 2).arg("calls").env("MPISCOPE_SITES", "off").run();
    assert_eq!(
        (outcome.rows("sites").len(), outcome.traffic("MPI_Allreduce")),
        (0, [30, 240, 240])
    );
    let refused = command(outcome.folder(), "query mpiscope-out --group-by site").output().unwrap();
    assert_has(&String::from_utf8_lossy(&refused.stderr), "recorded without call sites");
}
