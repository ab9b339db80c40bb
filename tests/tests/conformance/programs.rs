//! Compiles the programs in `tests/c`, and finds the preload library.

use std::{
    collections::HashSet,
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{self, Command},
    sync::{LazyLock, Mutex, PoisonError},
};

use mpiscope_tests::{Job, mpi_tool, succeed};

pub const RUST_PROGRAM: &str = env!("CARGO_BIN_EXE_conformance");

/// Cargo puts it beside this test.
pub fn preload_library() -> PathBuf {
    env::current_exe().expect("the test's own path").with_file_name("libmpiscope_preload.so")
}

/// The launcher gets the library too, and must not notice.
pub fn preloaded(program: impl AsRef<OsStr>, ranks: u64) -> Job {
    Job::new(program, ranks).env("LD_PRELOAD", preload_library())
}

pub fn preload_list(libraries: &[PathBuf]) -> impl AsRef<OsStr> + use<> {
    env::join_paths(libraries).expect("paths without colons")
}

/// Compiles `output` once for each run of the tests. Sources are relative to `tests/c`.
pub fn compile(compiler: &str, output: &str, arguments: &[impl AsRef<OsStr>]) -> PathBuf {
    static BUILT: LazyLock<Mutex<HashSet<PathBuf>>> = LazyLock::new(Mutex::default);
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join(output);
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !built.contains(&output) {
        // Another run of the tests may be using the last build.
        let draft = output.with_extension(process::id().to_string());
        let mut command = Command::new(compiler);
        command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("c"));
        // An MPI may lie outside the loader's path, and its Fortran compiler may have an older C library than ours.
        let own_mpi = compiler
            .rsplit_once("/bin/")
            .map(|(prefix, _)| format!("-Wl,-rpath,{prefix}/lib,--allow-shlib-undefined"));
        succeed(
            command
                .args(own_mpi)
                .args(["-g", "-I../../preload/include", "-o"])
                .arg(&draft)
                .args(arguments),
        );
        fs::rename(draft, &output).expect("the compiler's output");
        built.insert(output.clone());
    }
    output
}

pub fn shared_library(name: &str) -> PathBuf {
    let source = format!("{name}.c");
    compile(&mpi_tool("mpicc"), &format!("lib{name}.so"), &["-shared", "-fPIC", &source])
}

/// Links the preload library, after the given arguments.
pub fn linked(compiler: &str, output: &str, arguments: &[&str]) -> PathBuf {
    let library = preload_library();
    let folder = library.parent().expect("a folder").display();
    let (search, at_run_time) = (format!("-L{folder}"), format!("-Wl,-rpath,{folder}"));
    // The old kind of path comes before cargo's LD_LIBRARY_PATH, which may hold an older build.
    let link = [&search, &at_run_time, "-Wl,--disable-new-dtags", "-lmpiscope_preload"];
    compile(&mpi_tool(compiler), output, &[arguments, &link].concat())
}

/// The program in `c/suite`. It links nothing of ours.
pub fn suite(compiler: &str, output: &str, options: &[&str]) -> PathBuf {
    let sources = [
        "suite/collectives.c",
        "suite/communicators.c",
        "suite/completion.c",
        "suite/control.c",
        "suite/errors.c",
        "suite/files.c",
        "suite/main.c",
        "suite/one_sided.c",
        "suite/point_to_point.c",
        "suite/random.c",
        "suite/threads.c",
    ];
    compile(compiler, output, &[options, &sources, &["-pthread", "-ldl"]].concat())
}

pub fn plain_suite() -> PathBuf {
    suite(&mpi_tool("mpicc"), "suite", &[])
}
