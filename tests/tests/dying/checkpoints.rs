//! Checkpoints of jobs that run, finish, or are killed.

use std::{fs, path::Path, thread, time::Duration};

use mpiscope::Profile;
use mpiscope_tests::number;

use crate::support::*;

#[test]
fn a_running_job_can_be_reported_and_leaves_only_its_profile() {
    // Checkpoints from before `MPI_Init` must go, and a rank without `init()` must write its own.
    let running = checkpointed(job("busy slow-start init-on-0", 3)).start();
    ready(&running, 3);
    wait_for_files(&running, 3);
    assert_eq!(runs(running.folder()).len(), 1);
    Saved::of(running.folder()).assert_incomplete(&[], "ranks 0-2: still running");
    assert_only_final_profile(&release(running));
}

#[test]
fn a_killed_job_counts_open_regions_and_names_unreadable_ranks() {
    let running = checkpointed(job("deadlock late-init", 2)).start();
    let processes = ready(&running, 2);
    wait_for_files(&running, 2);
    eventually("both open regions grow", || {
        let saved = Saved::of(running.folder());
        let is_open = saved.figure("solve/halo/MPI_Recv", "calls") == 2;
        (is_open && saved.figure("solve/halo", "rank_min_ns") > 200_000_000).then_some(())
    });
    send(libc::SIGKILL, processes[0]);
    let outcome = running.wait();
    assert_eq!(Saved::of(outcome.folder()).figure("step", "calls"), 2 * STEPS);

    fs::write(&rank_files(outcome.folder())[1], "damaged").unwrap();
    let saved = Saved::of(outcome.folder());
    saved.assert_incomplete(&[1], "can't read rank-00001-");
    assert_eq!(saved.figure("solve/halo", "calls"), 1);
}

#[test]
fn two_jobs_in_one_folder_leave_each_other_alone() {
    let first = checkpointed(job("deadlock", 2)).start();
    let shared = first.folder().join("mpiscope-out");
    let second = checkpointed(job("busy", 2)).env("MPISCOPE_DIR", &shared).start();
    ready(&first, 2);
    ready(&second, 2);
    wait_for_files(&first, 4);
    let second = release(second);
    let first = first.terminate();

    let summary = |run: &_| Profile::open(run).unwrap().summary();
    let (files, folders): (Vec<_>, Vec<_>) =
        entries(&shared).into_iter().partition(|run| run.is_file());
    assert_eq!((files.len(), folders.len(), rank_files(first.folder()).len()), (1, 1, 2));
    assert!(summary(&files[0]).complete && !summary(&folders[0]).complete);
    assert_eq!(summary(&files[0]).wall_ns, number(second.report(), "wall_ns"));
}

#[test]
fn local_mode_ends_with_a_complete_file_for_each_rank() {
    let outcome = checkpointed(job("brief", 2)).env("MPISCOPE", "local").run();
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    let saved = Saved::of(outcome.folder());
    assert_eq!(saved.0["complete"], true);
    assert_eq!(saved.figure("step", "calls"), 2 * STEPS);
}

/// Stops the process at a moment at which it has begun a file, and not yet put it in place.
fn stop_during_a_write(process: libc::pid_t, folder: &Path) {
    eventually("a write", || {
        (0..50).find(|&pause| {
            thread::sleep(Duration::from_micros(100 + 37 * pause));
            send(libc::SIGSTOP, process);
            // SAFETY: the process is this test's child, and this only waits for it to stop.
            unsafe { libc::waitpid(process, std::ptr::null_mut(), libc::WUNTRACED) };
            let is_writing = entries(folder).len() > 1;
            if !is_writing {
                send(libc::SIGCONT, process);
            }
            is_writing
        })
    });
}

/// Every other kill is aimed at a write. The process spends most of its time saving, as a checkpoint is due every millisecond.
fn kill_at_random(kills: u64) {
    let mut caught_writing = 0;
    for kill in 0..kills {
        let running = alone("busy serial").env("MPISCOPE_CHECKPOINT", "1ms").start();
        let process = ready(&running, 1)[0];
        wait_for_files(&running, 1);
        // Multiples of the golden ratio fall evenly, and in step with nothing.
        thread::sleep(Duration::from_millis(100).mul_f64((kill as f64 * 0.618_033_988_75).fract()));
        if kill % 2 == 1 {
            stop_during_a_write(process, &runs(running.folder())[0]);
        }
        send(libc::SIGKILL, process);
        let outcome = running.wait();
        let [file] = &rank_files(outcome.folder())[..] else { panic!("{outcome}") };
        assert!(!Profile::open(file).unwrap().summary().complete);
        caught_writing += entries(file.parent().unwrap()).len() - 1;
    }
    assert!(caught_writing as u64 >= kills / 2, "{caught_writing} of {kills} came during a write");
}

#[test]
fn a_few_sigkills_leave_readable_checkpoints() {
    kill_at_random(8);
}

/// Kills jobs of two ranks with any signal, from before `MPI_Init` to their end.
#[test]
#[ignore = "starts and kills 1,000 jobs"]
fn a_thousand_kills_at_random_moments_hang_nothing_and_leave_readable_files() {
    use libc::{SIGABRT, SIGINT, SIGKILL, SIGSEGV, SIGTERM, SIGUSR2, SIGXCPU};
    let mut files = 0;
    for kill in 0..1000 {
        let signal = [SIGKILL, SIGTERM, SIGINT, SIGABRT, SIGXCPU, SIGSEGV, SIGUSR2][kill % 7];
        let job = if kill % 10 == 0 { job("restless", 2) } else { alone("restless") };
        let interval = ["1ms", "auto", "5ms"][kill % 3];
        let mut running =
            job.env("MPISCOPE_CHECKPOINT", interval).limit(Duration::from_secs(30)).start();
        let process = running.launcher_id() as libc::pid_t;
        // Multiples of the golden ratio fall evenly, and in step with nothing.
        thread::sleep(Duration::from_millis(450).mul_f64((kill as f64 * 0.618_033_988_75).fract()));
        // A launcher that is killed outright would leave its ranks behind.
        if !running.is_over() {
            send(if kill % 10 == 0 { SIGTERM } else { signal }, process);
        }
        let outcome = running.wait();
        let finished = runs(outcome.folder())
            .into_iter()
            .filter(|run| run.extension() == Some("mpiscope".as_ref()));
        for file in finished.chain(rank_files(outcome.folder())) {
            Profile::open(&file).unwrap_or_else(|error| panic!("kill {kill}: {error}"));
            files += 1;
        }
    }
    println!("{files} files, all readable");
    assert!(files > 300);
}
