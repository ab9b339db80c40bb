//! Running jobs that are asked what they are doing, by the command or by a rank that has panicked.

use std::{
    fs::{self, File},
    io::Read,
    os::fd::{FromRawFd, OwnedFd},
    path::Path,
    ptr, thread,
};

use mpiscope_tests::{Job, Running, number, succeed};
use serde_json::{Value, json};

use crate::support::*;

const MIB: u64 = 1 << 20;

fn watched(case: &str) -> Job {
    Job::new(env!("CARGO_BIN_EXE_watched"), 2).arg(case)
}

/// Its checkpoints come too seldom for the command to do without asking.
fn started(job: Job) -> Running {
    let running = job.env("MPISCOPE_CHECKPOINT", "2s").start();
    wait_for_files(&running, 2);
    running
}

/// Such as `watched.rs:20`, for the line that has this name.
fn line(name: &str) -> String {
    let mut lines = include_str!("../../src/bin/watched.rs").lines();
    format!("watched.rs:{}", lines.position(|it| it.ends_with(&format!("@{name}"))).unwrap() + 1)
}

/// Waits until `stuck` says of each job that it is stuck, with rank 1 first in the tree and doing this.
fn assert_stuck(cases: [(Job, String); 2]) {
    let waiter = format!("main ({}) -> waiting in MPI_Barrier", line("barrier"));
    let check = |(job, doing): (Job, String)| {
        let running = started(job);
        eventually(&doing, || {
            let text = succeed(&mut command(running.folder(), "stuck mpiscope-out"));
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            eprintln!("{text}");
            let (head, tree) = text.split_once("Where the ranks are rank 1 ")?;
            let (first, second) = tree.split_once(" rank 0 ")?;
            let is_right = first.contains(&doing) && second.contains(&waiter);
            (is_right && head.contains("Stuck, or in a long step")).then_some(())
        });
        running.terminate();
    };
    thread::scope(|scope| cases.into_iter().for_each(|case| _ = scope.spawn(|| check(case))));
}

#[test]
fn a_rank_that_spins_has_its_line_whatever_regions_it_ends() {
    let doing = format!("converge ({}) -> running", line("converge"));
    assert_stuck(
        ["spin", "regions"].map(|it| (watched(it).env("MPISCOPE_SAMPLE", "on"), doing.clone())),
    );
}

#[test]
fn a_rank_that_polls_has_its_call_with_or_without_samples() {
    let doing = format!("wait_for_work ({}) -> polling with MPI_Iprobe", line("poll"));
    assert_stuck(
        ["on", "off"].map(|it| (watched("poll").env("MPISCOPE_SAMPLE", it), doing.clone())),
    );
}

#[test]
fn a_rank_that_reads_a_pipe_is_blocked_and_without_stacks_has_its_last_call() {
    let blocked = format!("read_order ({}) -> blocked in a system call", line("pipe"));
    let unseen = format!("main ({}) -> somewhere after this MPI_Barrier", line("first"));
    assert_stuck([
        (watched("pipe"), blocked),
        (watched("pipe").env("MPISCOPE_SAMPLE", "off"), unseen),
    ]);
}

/// On a busy machine, a rank's answer may come too late for one try.
fn last_stretch(folder: &Path) -> Value {
    eventually("both ranks' answers", || {
        let words = "top mpiscope-out --once --format json --stretch 2s";
        let view: Value = serde_json::from_str(&succeed(&mut command(folder, words))).unwrap();
        (view["from_ns"] != 0 && view["missing_ranks"] == json!([])).then_some(view)
    })
}

#[test]
fn top_shows_the_last_stretch_alone_and_leaves_the_run_as_it_is() {
    let running = started(watched("phases"));
    let regions = |view: &Value| {
        Vec::from_iter(view["regions"].as_array().unwrap().iter().map(|row| row["name"].clone()))
    };
    let before = last_stretch(running.folder());
    fs::write(running.folder().join("switch"), "").unwrap();
    let after = eventually("the next phase alone", || {
        Some(last_stretch(running.folder())).filter(|view| regions(view) == ["refine"])
    });
    assert_eq!(regions(&before), ["relax"]);
    assert!(number(&after, "from_ns") >= number(&before, "to_ns"));
    assert_eq!(number(&after, "to_ns") - number(&after, "from_ns"), number(&after, "wall_ns"));
    assert!(number(&after, "wall_ns") >= 2_000_000_000);
    // A step sleeps for 50 ms on the later rank.
    assert_eq!(after["steps"]["path"], json!(["refine"]));
    assert!(
        (2.0..=20.5).contains(&after["steps"]["per_s"].as_f64().unwrap()),
        "{}",
        after["steps"]
    );
    let blocked_ns = |rank: usize| number(&after["per_rank"][rank]["breakdown"], "blocked_ns");
    assert!(blocked_ns(1) > 2 * blocked_ns(0) && blocked_ns(1) <= number(&after, "wall_ns"));
    assert!(after["states"].as_array().unwrap().iter().all(|it| number(it, "memory_bytes") > MIB));

    let outcome = release(running);
    assert_only_final_profile(&outcome);
    let calls = |path| number(outcome.path(path), "calls");
    assert_eq!(calls("relax") + calls("refine") + 4, calls("MPI_Allreduce"));
}

/// Both ends of a terminal of 24 lines and 80 columns.
fn terminal() -> (File, OwnedFd) {
    let size = libc::winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: the pointers are to live locals, and both new descriptors are ours.
    unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, ptr::null_mut(), ptr::null(), &size), 0);
        [ours, theirs]
            .into_iter()
            .for_each(|it| _ = libc::fcntl(it, libc::F_SETFD, libc::FD_CLOEXEC));
        (File::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs))
    }
}

#[test]
fn in_a_terminal_top_refreshes_within_its_size_and_ends_with_the_job() {
    const CLEAR: &str = "\x1b[2J";
    let (running, (mut screen, theirs)) = (started(watched("phases")), terminal());
    let mut top = command(running.folder(), "top mpiscope-out --stretch 500ms");
    let mut top = top.env("TERM", "xterm").stdout(theirs).spawn().unwrap();
    let mut bytes = Vec::new();
    let mut read_until = |wanted: &str, times: usize| {
        while String::from_utf8_lossy(&bytes).matches(wanted).count() < times {
            let mut piece = [0; 4096];
            let length = screen.read(&mut piece).unwrap();
            bytes.extend(&piece[..length]);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let shown = read_until("a second, of relax", 3);
    let frame = shown.split(CLEAR).find(|frame| frame.contains("of relax")).unwrap();
    let frame = frame.split("\r\x1b[2K").next().unwrap().replace("\x1b[H", "");
    assert!(frame.lines().count() < 24, "{frame}");
    assert!(frame.lines().all(|line| line.trim_end().chars().count() <= 80), "{frame}");
    for part in ["watched, 2 ranks: the last", "Time: ", "Efficiency: ", "Memory: ", "Ranks  state"]
    {
        assert_has(&frame, part);
    }
    fs::write(running.folder().join("switch"), "").unwrap();
    let outcome = release(running);
    read_until("the job has ended", 1);
    assert!(top.wait().unwrap().success());
    assert_only_final_profile(&outcome);
}

#[test]
fn a_folder_that_takes_no_request_gives_the_checkpoints_and_their_age() {
    let running = started(watched("phases"));
    // Root may write anywhere, but nobody can put a file in a folder's place.
    fs::create_dir(runs(running.folder())[0].join(".request")).unwrap();
    let text = succeed(&mut command(running.folder(), "top mpiscope-out --once"));
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&text, "the job can't be asked: ");
    assert_has(&text, "this is the run so far, from checkpoints that are up to ");
    running.terminate();
}

#[test]
fn a_leak_has_its_rank_region_and_rate_and_one_allocation_is_none() {
    let growth = |case| {
        let outcome = watched(case).run();
        let slots = outcome.report()["series"]["ranks"][1]["memory_bytes"].as_array().unwrap();
        let most_mib = slots.iter().filter_map(Value::as_u64).max().unwrap() / MIB;
        let mut findings = outcome.rows("findings").iter();
        (findings.find(|it| it["kind"] == "growing_memory").cloned(), most_mib)
    };
    let [(none, level_mib), (finding, leak_mib)] = ["level", "leak"].map(growth);
    assert_eq!(none, None);
    assert!((200..260).contains(&level_mib) && (140..170).contains(&(leak_mib - level_mib)));
    let finding = finding.unwrap();
    assert_eq!(
        (&finding["rank"], &finding["path"]),
        (&json!(1), &json!(["remember"])),
        "{finding}"
    );
    let evidence = finding["evidence"].as_str().unwrap();
    let rate = evidence.strip_prefix("It grows by ").and_then(|it| it.split_once(" MiB a second"));
    assert!((36.0..44.0).contains(&rate.unwrap().0.parse::<f64>().unwrap()), "{evidence}");
    assert_has(evidence, "would be used up");
}

#[test]
fn a_panic_lets_a_rank_finish_its_output_and_aborts_once_that_waits() {
    let outcome = watched("panic").start().wait();
    assert_eq!(outcome.status.code(), Some(101), "{outcome}");
    assert_eq!(outcome.file("results"), "whole");
    assert_has(&outcome.stderr, "aborting the job with code 101, as the others wait in MPI");
}
