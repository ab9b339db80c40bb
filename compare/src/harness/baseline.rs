//! Saved results. A baseline is a folder of ordinary profiles, one for each launch, named
//! `<target>.<benchmark>.<ranks>.<launch>.mpiscope`, and `programs/<target>`. Launches that
//! counted instructions are in its folder `instructions`.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use mpiscope_core::{
    profile::Profile,
    store::{self, EXTENSION},
};

use super::{arguments::BenchArguments, failure::Fallible, job::Job, target::Target};
use crate::launches::{BenchmarkRecord, CostKind, ProgramId};

pub fn program_id(program: &Path) -> io::Result<ProgramId> {
    Ok(ProgramId(crc32fast::hash(&fs::read(program)?)))
}

/// One target's part of a baseline.
pub struct Baseline {
    pub name: String,
    folder: PathBuf,
    target: String,
}

impl Baseline {
    pub fn new(root: &Path, name: &str, target: &Target) -> Fallible<Self> {
        if name.is_empty() || name.starts_with('.') {
            return Err(format!(
                "{name:?} can't name a baseline: start it with a letter or a digit"
            )
            .into());
        }
        let folder = root.join(name.split('.').map(file_name).collect::<Vec<_>>().join("."));
        Ok(Self { name: name.into(), folder, target: file_name(&target.name) })
    }

    /// The benchmarks' launches at all rank counts.
    pub fn load(&self, benchmarks: &[&str], measure: CostKind) -> Fallible<Vec<Profile>> {
        let files = benchmarks.iter().map(|name| self.files(&self.prefix(name), measure));
        let files = files.collect::<Fallible<Vec<_>>>()?.concat();
        Ok(files.iter().map(|file| store::read(file)).collect::<Result<_, _>>()?)
    }

    /// Replaces the launches of one benchmark at one rank count.
    pub fn save(&self, launches: &[Profile]) -> Fallible {
        let Some(record) = launches.first().and_then(BenchmarkRecord::read) else { return Ok(()) };
        let prefix = format!("{}{}.", self.prefix(&record.name), launches[0].expected_ranks);
        let measure = CostKind::of(&launches[0]);
        let mut stale = self.files(&prefix, measure)?;
        for (number, launch) in (1..).zip(launches) {
            let file =
                measure.folder_in(&self.folder).join(format!("{prefix}{number:03}.{EXTENSION}"));
            store::write(&file, launch).map_err(|error| self.failed(&error))?;
            stale.retain(|old| *old != file);
        }
        Ok(stale.iter().try_for_each(fs::remove_file).map_err(|error| self.failed(&error))?)
    }

    pub fn program(&self) -> PathBuf {
        self.folder.join("programs").join(&self.target)
    }

    pub fn keep_program(&self, target: &Target) -> Fallible {
        let (kept, draft) = (self.program(), self.program().with_extension("tmp"));
        let copied = fs::create_dir_all(self.folder.join("programs"))
            .and_then(|()| fs::copy(&target.program, &draft))
            .and_then(|_| fs::rename(&draft, kept));
        Ok(copied.map_err(|error| self.failed(&error))?)
    }

    fn prefix(&self, benchmark: &str) -> String {
        format!("{}.{}.", self.target, file_name(benchmark))
    }

    fn files(&self, prefix: &str, measure: CostKind) -> Fallible<Vec<PathBuf>> {
        let folder = measure.folder_in(&self.folder);
        let names = fs::read_dir(&folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = match names {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            names => names.map_err(|error| self.failed(&error))?,
        };
        names.retain(|name| {
            name.to_str().is_some_and(|name| name.starts_with(prefix) && name.ends_with(EXTENSION))
        });
        names.sort();
        Ok(names.iter().map(|name| folder.join(name)).collect())
    }

    fn failed(&self, error: &io::Error) -> String {
        format!("{}: {error}", self.folder.display())
    }
}

/// Different names give different file names, without dots or slashes.
fn file_name(name: &str) -> String {
    let spelt = name.chars().map(|character| match character {
        '-' | '_' => character.into(),
        _ if character.is_alphanumeric() => character.into(),
        _ => character.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect::<String>(),
    });
    spelt.collect()
}

/// The baseline that a run is held against, and whether its program is launched again.
pub struct Gate<'a> {
    arguments: &'a BenchArguments,
    pub baseline: Baseline,
    /// What is compared: saved launches, or those of the kept program in their place.
    pub launches: Vec<Profile>,
    /// Saved launches of the other measure, which show that the kept program has a benchmark.
    others: Vec<Profile>,
    /// `None` if no program is kept.
    kept_program: Option<ProgramId>,
    /// For each title, why its saved times were compared in place of fresh ones.
    pub not_alternated: BTreeMap<String, String>,
}

impl<'a> Gate<'a> {
    pub fn open(
        baseline: Baseline,
        benchmarks: &[&str],
        arguments: &'a BenchArguments,
    ) -> Fallible<Self> {
        if !baseline.folder.is_dir() {
            let (name, folder) = (&baseline.name, baseline.folder.display());
            let problem = format!("there is no baseline {name:?} in {folder}");
            return Err(format!("{problem}: make it with --save-baseline").into());
        }
        let [launches, others] = match arguments.measure() {
            CostKind::Time => [CostKind::Time, CostKind::Instructions],
            CostKind::Instructions => [CostKind::Instructions, CostKind::Time],
        }
        .map(|measure| baseline.load(benchmarks, measure));
        let (launches, kept_program) = (launches?, program_id(&baseline.program()).ok());
        if arguments.alternate && !launches.is_empty() && kept_program.is_none() {
            let missing = baseline.program().display().to_string();
            return Err(format!("--alternate needs {missing}, which --save-baseline keeps").into());
        }
        let (others, not_alternated) = (others.unwrap_or_default(), BTreeMap::new());
        Ok(Self { arguments, baseline, launches, others, kept_program, not_alternated })
    }

    pub fn saved(&self, benchmark: &str, ranks: u32) -> Option<&Profile> {
        self.launches.iter().find(|run| is_of(run, benchmark, ranks))
    }

    /// `None` if the saved launches will do or must do, and for a benchmark that the baseline lacks.
    pub fn program_to_launch(&mut self, job: &Job) -> Fallible<Option<PathBuf>> {
        let BenchArguments { alternate, no_alternate, append, .. } = *self.arguments;
        let saved = self.saved(&job.benchmark, job.ranks);
        let other = self.others.iter().find(|run| is_of(run, &job.benchmark, job.ranks));
        let Some(known) = saved.or(other) else { return Ok(None) };
        let is_replaced = ProgramId::read(known).is_some_and(|id| Some(id) != self.kept_program);
        let obstacle = match self.kept_program {
            _ if alternate => return Ok(Some(self.baseline.program())),
            _ if job.counts_instructions && saved.is_some() => return Ok(None),
            _ if no_alternate => "--no-alternate was given",
            _ if append => "--append adds to launches from other times",
            None => "the baseline keeps no program",
            Some(_) if is_replaced => "a later run has replaced the baseline's program",
            Some(_) => return Ok(Some(self.baseline.program())),
        };
        self.do_without_program(job, obstacle).map(|()| None)
    }

    /// Falls back on the saved launches, unless there are none or the user has insisted.
    pub fn do_without_program(&mut self, job: &Job, obstacle: &str) -> Fallible {
        if self.arguments.alternate {
            return Err(obstacle.into());
        }
        if self.saved(&job.benchmark, job.ranks).is_none() {
            let (name, title) = (&self.baseline.name, job.title());
            return Err(format!(
                "the baseline {name:?} has no results of {title}, and {obstacle}. Save them with \
                 --save-baseline, {} --instructions",
                if job.counts_instructions { "with" } else { "without" }
            )
            .into());
        }
        self.not_alternated.insert(job.title(), obstacle.into());
        Ok(())
    }

    /// Takes fresh launches of the kept program in place of the saved ones.
    pub fn replace(&mut self, job: &Job, launches: Vec<Profile>) {
        self.launches.retain(|run| !is_of(run, &job.benchmark, job.ranks));
        self.launches.extend(launches);
    }
}

pub fn is_of(run: &Profile, benchmark: &str, ranks: u32) -> bool {
    run.expected_ranks == ranks
        && BenchmarkRecord::read(run).is_some_and(|record| record.name == benchmark)
}
