//! Starts a job's ranks, and sees to it that they end.
//!
//! A benchmark may rightly run for long, so no limit on the whole launch would do. Rank 0 prints a
//! heartbeat while it makes progress, and the launch is stopped once that has been missing for too long.

use std::{
    env,
    ffi::OsString,
    io::{self, BufRead, BufReader},
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use mpiscope_core::{profile::Profile, store};
use tempfile::TempDir;

use super::{
    failure::Fallible,
    job::Job,
    surroundings,
    target::Target,
    watchdog::{HEARTBEAT, stalled},
};
use crate::launches::{GRACE, Reach, stop};

/// Lets Open MPI 4 and 5 run as root and on few cores, as CI needs. Other MPIs do so unasked.
const PERMISSIONS: [(&str, &str); 4] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
];

pub struct Launcher {
    /// Empty in a build without MPI, whose program is started directly.
    words: Vec<String>,
    scratch: TempDir,
}

/// A launcher that has been started.
pub struct Running {
    pub child: Child,
    _session: TempDir,
}

/// The arguments with which libtest runs one test, and adds little to its output.
pub fn only_the_test(name: &str) -> [&str; 5] {
    [name, "--exact", "--include-ignored", "--nocapture", "--quiet"]
}

impl Launcher {
    /// Results pass through a folder in `shared`, which the node of rank 0 must see.
    pub fn new(setting: Option<&str>, target: &Target, shared: &Path) -> Fallible<Self> {
        let words =
            match (&target.mpi_library, setting.filter(|command| !command.trim().is_empty())) {
                (None, _) => Vec::new(),
                (_, Some(command)) => shlex::split(command)
                    .ok_or(format!("the launcher `{command}` has an open quote"))?,
                (Some(library), None) => vec![default_launcher(library)],
            };
        let scratch = std::fs::create_dir_all(shared).and_then(|()| {
            tempfile::Builder::new().prefix(".launch-").tempdir_in(std::path::absolute(shared)?)
        });
        Ok(Self {
            words,
            scratch: scratch.map_err(|error| format!("{}: {error}", shared.display()))?,
        })
    }

    /// A folder that the ranks can answer through.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// `prepare` adds the program's arguments, and says where its output goes.
    pub fn start(
        &self,
        program: &Path,
        ranks: u32,
        prepare: impl FnOnce(&mut Command) -> io::Result<()>,
    ) -> Fallible<Running> {
        let ranks = ranks.to_string();
        let mut words: Vec<OsString> =
            self.words.iter().map(|word| word.replace("{ranks}", &ranks).into()).collect();
        if !words.is_empty() && !self.words.iter().any(|word| word.contains("{ranks}")) {
            words.extend(["-n".into(), ranks.into()]);
        }
        words.push(program.into());
        let mut command = Command::new(&words[0]);
        prepare(command.args(&words[1..]).stdin(Stdio::null()))?;
        // Open MPI launchers that start together, as in tests, race to make one session folder.
        let session = tempfile::tempdir()?;
        let settings = PERMISSIONS.map(|(name, value)| (name, Path::new(value))).into_iter();
        let settings = settings.chain([("OMPI_MCA_orte_tmpdir_base", session.path())]);
        command.envs(settings.filter(|(name, _)| env::var_os(name).is_none()));
        surroundings::leave_task(&mut command);
        let child = command.spawn().map_err(|error| {
            format!(
                "can't start `{}`: {error}. --launcher or MPISCOPE_LAUNCHER names another",
                words[0].display()
            )
        })?;
        Ok(Running { child, _session: session })
    }

    pub fn launch(&self, program: &Path, arguments: &[&str], job: &Job) -> Fallible<Profile> {
        let job = Job { result: self.folder().join("result"), ..job.clone() };
        let argument = job.to_argument()?;
        let mut running = self.start(program, job.ranks, |command| {
            command.args(arguments).arg(argument).stdout(Stdio::piped());
            Ok(())
        })?;
        let Some(status) = supervise(&mut running.child, job.timeout + GRACE)? else {
            stop(&mut running.child, Reach::Process)?;
            return Err(stalled(&job.title(), job.timeout).into());
        };
        if !status.success() {
            return Err(format!("{} failed ({status})", job.title()).into());
        }
        let profile = store::read(&job.result)
            .map_err(|error| format!("{} left no result: {error}", job.title()))?;
        std::fs::remove_file(&job.result)?;
        Ok(profile)
    }
}

/// Passes the job's stdout on to stderr, which keeps ours for the results. `None` if the job is
/// without a heartbeat for longer than `patience`.
fn supervise(child: &mut Child, patience: Duration) -> io::Result<Option<ExitStatus>> {
    let (heart, beats) = mpsc::channel();
    if let Some(stdout) = child.stdout.take() {
        thread::spawn(move || {
            let (mut reader, mut line) = (BufReader::new(stdout), Vec::new());
            while reader.read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
                let before_beat =
                    line.strip_suffix(HEARTBEAT.as_bytes()).inspect(|_| _ = heart.send(()));
                // Unlike a plain write, this is captured in a test.
                eprint!("{}", String::from_utf8_lossy(before_beat.unwrap_or(&line)));
                line.clear();
            }
        });
    }
    let mut last_beat = Instant::now();
    while last_beat.elapsed() < patience {
        // Waking seldom keeps this process off the ranks' cores.
        match beats.recv_timeout(Duration::from_millis(500)) {
            Ok(()) => last_beat = Instant::now(),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => thread::sleep(Duration::from_millis(2)),
        }
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
    }
    Ok(None)
}

/// Debian installs several MPIs side by side, and its plain `mpirun` may belong to another.
fn default_launcher(mpi_library: &str) -> String {
    let flavours = [("MPICH", "mpirun.mpich"), ("Open MPI", "mpirun.openmpi")];
    let path = env::var_os("PATH").unwrap_or_default();
    let folder = env::split_paths(&path).find(|folder| folder.join("mpirun").is_file());
    let own = flavours.into_iter().find(|(name, launcher)| {
        mpi_library.starts_with(name)
            && folder.as_ref().is_some_and(|at| at.join(launcher).is_file())
    });
    own.map_or("mpirun", |(_, launcher)| launcher).into()
}
