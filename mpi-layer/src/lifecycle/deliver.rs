//! Saves the final profile and writes its report.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use mpiscope_analysis::{
    report::{self, Format, Length},
    summary::{summarise, summarise_for_text},
};
use mpiscope_core::{profile::Profile, store};

use crate::{
    checkpoint::CHECKPOINTS,
    state::{session, settings::Destination},
    sys::{masks::without_write_signals, print, say, shown},
};

/// Returns whether the profile is safely on disk.
pub fn deliver(mut profile: Profile) -> bool {
    let is_failure_known = CHECKPOINTS.drop_repeated_warning(&mut profile);
    let session = session::lock();
    let delivery = Delivery {
        directory: session.settings.directory(),
        destination: session.settings.report(),
        is_spawned: session.is_spawned,
        is_failure_known,
    };
    drop(session);
    without_write_signals(|| delivery.save_and_report(&profile))
}

struct Delivery {
    directory: Option<PathBuf>,
    destination: Destination,
    is_spawned: bool,
    /// Whether the user has been told already that nothing can be saved.
    is_failure_known: bool,
}

impl Delivery {
    fn save_and_report(&self, profile: &Profile) -> bool {
        let file =
            self.directory.as_ref().map(|directory| store::run_file(directory, &profile.run.id));
        let saved = file.map(|file| (store::write(&file, profile), shown(&file)));
        let mut summary = match self.destination {
            Destination::File(_, format) if format != Format::Text => summarise(profile),
            _ => summarise_for_text(profile),
        };
        let (mut footer, mut unsaved) = (String::new(), None);
        match &saved {
            Some((Ok(()), file)) => footer = format!("Saved as {file}\n"),
            Some((Err(error), file)) => {
                unsaved = Some(format!("the profile can't be saved as {file}: {error}"))
            }
            None => {}
        }
        // The terminal gets one warning of a kind, and a file gets them all.
        let repeated = unsaved.take_if(|_| self.is_failure_known);
        let is_for_file = matches!(self.destination, Destination::File(..));
        summary.warnings.extend(unsaved.clone().or(repeated.filter(|_| is_for_file)));
        // For when no report on the terminal shows them.
        let say_warnings = || {
            let raised = profile.notes.warnings.keys().chain(&unsaved);
            raised.for_each(|warning| say(format_args!("warning: {warning}")));
        };

        let as_text = |length| report::text(&summary, length) + &footer;
        match &self.destination {
            Destination::Stderr => print(libc::STDERR_FILENO, &as_text(Length::Screen)),
            Destination::Stdout => print(libc::STDOUT_FILENO, &as_text(Length::Screen)),
            Destination::None => say_warnings(),
            Destination::File(path, format) => {
                let path = self.report_path(path.as_ref(), &profile.run.id);
                let mut bytes = Vec::new();
                let written = match format {
                    Format::Text => bytes.write_all(as_text(Length::Full).as_bytes()),
                    _ => report::write(&summary, *format, Length::Full, &mut bytes),
                };
                match written.and_then(|()| write_report(&path, &bytes)) {
                    Ok(()) => say_warnings(),
                    Err(error) => {
                        say(format_args!(
                            "the report can't be written to {}: {error}; here it is",
                            shown(&path)
                        ));
                        print(libc::STDERR_FILENO, &as_text(Length::Screen));
                    }
                }
            }
        }
        matches!(saved, Some((Ok(()), _)))
    }

    /// A spawned job inherits its parent's settings, and must not overwrite its parent's report.
    fn report_path(&self, path: &Path, run_id: &str) -> PathBuf {
        match path.extension().filter(|_| self.is_spawned) {
            Some(extension) => {
                path.with_extension(format!("{run_id}.{}", extension.to_string_lossy()))
            }
            None => path.into(),
        }
    }
}

/// A link, pipe or device is written through; a plain file is replaced whole.
fn write_report(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if !found.is_file() => fs::write(path, bytes),
        _ => store::replace_file(path, bytes),
    }
}
