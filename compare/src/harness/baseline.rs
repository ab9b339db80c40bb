//! Saved results. A baseline is a folder of ordinary profiles, one for each launch, named
//! `<target>.<benchmark>.<ranks>.<launch>.mpiscope`, and `programs/<target>`. Launches that
//! counted instructions are in its folder `instructions`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use mpiscope_core::{
    profile::Profile,
    store::{self, EXTENSION},
};

use super::{failure::Fallible, target::Target};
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

    pub fn ensure_exists(&self) -> Fallible {
        let Self { name, folder, .. } = self;
        let missing = || {
            format!(
                "there is no baseline {name:?} in {}: make it with --save-baseline",
                folder.display()
            )
        };
        folder.is_dir().then_some(()).ok_or_else(|| missing().into())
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
