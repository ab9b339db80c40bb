//! Where results and messages go.

use std::{
    fs::File,
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, ensure};
use clap::ValueEnum;
use mpiscope_analysis::{display::escape::printable, report};
use mpiscope_core::store;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum TableFormat {
    #[default]
    Text,
    Json,
    Csv,
}

impl From<TableFormat> for report::Format {
    fn from(format: TableFormat) -> Self {
        match format {
            TableFormat::Text => Self::Text,
            TableFormat::Json => Self::Json,
            TableFormat::Csv => Self::Csv,
        }
    }
}

/// The formats of a command that has a page too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum PageFormat {
    #[default]
    Text,
    Json,
    Csv,
    Html,
}

pub const FORMAT_HELP: &str = "How to write it [default: by the extension of FILE, else text]";

/// The `-o` flag.
#[derive(Debug, clap::Args)]
pub struct Output {
    /// Write to this file, not to stdout
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    file: Option<PathBuf>,
}

impl Output {
    /// The format that was asked for, else the one that the file's extension names, else the default.
    pub fn format<F: ValueEnum + Default>(&self, asked: Option<F>) -> F {
        asked.or_else(|| F::from_str(self.extension()?, true).ok()).unwrap_or_default()
    }

    pub fn extension(&self) -> Option<&str> {
        self.file.as_ref()?.extension()?.to_str()
    }

    /// `None` for stdout.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_deref().filter(|&path| path != Path::new("-"))
    }

    pub fn is_terminal(&self) -> bool {
        self.path().is_none() && io::stdout().is_terminal()
    }

    /// A closed pipe is no error, so the exit code stays what the command found.
    pub fn write(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let Some(path) = self.path() else {
            return buffered(io::stdout().lock(), write).context("can't write to stdout");
        };
        ensure!(
            store::read_header(path).is_err(),
            "{}: this is a saved profile, and the output would replace it",
            path.display()
        );
        File::create(path)
            .and_then(|file| buffered(file, write))
            .with_context(|| format!("can't write {}", path.display()))
    }
}

fn buffered(
    sink: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, sink);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn write_json(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub fn error(text: &str) {
    message(AnsiColor::Red.on_default().bold(), "error:", text);
}

pub fn warning(text: &str) {
    message(AnsiColor::Yellow.on_default().bold(), "warning:", text);
}

pub fn note(text: &str) {
    message(Style::new().bold(), "mpiscope:", text);
}

/// anstream drops the colour unless stderr is a terminal, and honours `NO_COLOR`.
fn message(style: Style, lead: &str, text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    // One write, so that the lines of several ranks don't mix.
    let line = format!("{style}{lead}{style:#} {}\n", lines.join("\n"));
    let _ = anstream::stderr().write_all(line.as_bytes());
}
