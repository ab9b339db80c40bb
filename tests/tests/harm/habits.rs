//! Programs with the habits of real codes behave under `mpiscope run` as they do bare.

use std::path::{Path, PathBuf};

use mpiscope_tests::{Job, Outcome, mpi_tool, mpiscope_command};

use crate::{
    programs::{compile, preload_library},
    support::*,
};

fn built(name: &str, options: &[&str]) -> PathBuf {
    let arguments = [&["harm/habits.c", "-pthread", "-lm", "-ldl"], options].concat();
    compile(&mpi_tool("mpicc"), name, &arguments)
}

fn habits() -> PathBuf {
    built("habits", &[])
}

/// Runs it both ways, after the shell's commands in `set_up`, and gives the profiled run.
#[track_caller]
fn alike(set_up: &str, program: &Path, habit: &str) -> Outcome {
    let shell =
        || Job::without_launcher("sh").args(["-c", &format!("{set_up}\nexec \"$@\""), "sh"]);
    let run = shell().arg(mpiscope_command()).args(["run", "--preload"]).arg(preload_library());
    let [with, without] = [run, shell()].map(|job| job.arg(program).arg(habit).run());
    let others =
        with.stderr.split_inclusive('\n').filter(|line| !line.starts_with("mpiscope: warning"));
    assert_eq!((&with.stdout, &others.collect()), (&without.stdout, &without.stderr), "{habit}");
    assert!(!with.stdout.is_empty());
    with
}

#[track_caller]
fn alike_and_profiled(set_up: &str, program: &Path, habit: &str) -> Outcome {
    let outcome = alike(set_up, program, habit);
    assert_only_final_profile(&outcome);
    assert!(outcome.traffic("communicate/MPI_Iprobe")[0] >= 100_000, "{outcome}");
    outcome
}

#[test]
fn our_threads_have_room_for_the_programs_thread_locals() {
    let program = built("habits-with-thread-locals", &["-DTHREAD_LOCAL_MIB=6"]);
    alike_and_profiled("ulimit -s unlimited || ulimit -s hard", &program, "none");
}

#[test]
fn floating_point_traps_do_not_spring_on_us() {
    alike_and_profiled("export MPISCOPE_CHECKPOINT=1ms", &habits(), "float-traps");
}

#[test]
fn errno_dlerror_and_floating_point_flags_stay() {
    let outcome = alike_and_profiled("", &habits(), "thread-state");
    assert_has(&outcome.stdout, &format!("errno {}\nflags 0\nlibnowhere.so", libc::EDOM));
}

#[test]
fn a_handler_may_call_mpi_while_the_program_allocates() {
    alike_and_profiled("", &habits(), "call-in-handler");
}

#[test]
fn a_stack_may_end_in_garbage() {
    alike_and_profiled("", &habits(), "coroutine");
}

#[test]
fn our_files_take_no_descriptor_of_the_programs() {
    let outcome = alike_and_profiled("export MPISCOPE_CHECKPOINT=1ms", &habits(), "descriptors");
    assert!(outcome.stdout.starts_with("0 opens"), "{outcome}");
}

#[test]
fn the_process_ends_with_the_programs_last_thread() {
    let outcome = alike_and_profiled("", &habits(), "main-thread-exit");
    assert_eq!(outcome.stdout, "the last thread ends\nthe exit handlers run\n");
}

#[test]
fn a_child_does_not_load_us() {
    assert!(alike_and_profiled("", &habits(), "child").stdout.starts_with("[][]\n0\n"));
    alike_and_profiled("export LD_PRELOAD=libm.so.6 ASAN_OPTIONS=verbosity=0", &habits(), "child");
}

#[test]
fn an_ignored_signal_stays_ignored() {
    assert_has(&alike_and_profiled("trap '' PIPE", &habits(), "broken-pipe").stdout, "wrote -1");
}

#[test]
fn sampling_keeps_off_a_small_signal_stack() {
    alike_and_profiled("export MPISCOPE_SAMPLE=on", &habits(), "small-signal-stack");
}

#[test]
fn a_launchers_variables_alone_stop_nothing() {
    let farm = "export SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=6";
    assert_eq!(alike(&format!("{farm} MPISCOPE=off"), &habits(), "none").stdout, "done\n");
    assert_eq!(alike(farm, &habits(), "none").warnings_with("joined only 1 of them").len(), 1);
}

#[test]
fn an_exception_may_leave_a_handler() {
    let arguments = ["harm/throwing.cpp", "-fnon-call-exceptions"];
    let outcome = alike("", &compile(&mpi_tool("mpicxx"), "throwing", &arguments), "none");
    assert_eq!(outcome.stdout, "caught 11\ncaught 11\n");
    assert_only_final_profile(&outcome);
}

#[test]
fn address_sanitizer_accepts_us() {
    let program = built("habits-with-asan", &["-fsanitize=address"]);
    // MPI itself leaks.
    alike_and_profiled("export ASAN_OPTIONS=detect_leaks=0", &program, "child");
}

#[test]
fn thread_sanitizer_reports_nothing_of_ours() {
    let program = built("habits-with-tsan", &["-fsanitize=thread"]);
    let set_up =
        "export UCX_MEM_EVENTS=n MPISCOPE_CHECKPOINT=1ms MPISCOPE_SAMPLE=on MPISCOPE_TRACE=on";
    assert_eq!(alike(set_up, &program, "none").report()["complete"], true);
}
