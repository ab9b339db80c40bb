//! Reads the `MPISCOPE*` variables. A bad value gets one warning, and counts as not set.

use std::{ffi::OsString, time::Duration};

use super::{
    choices::{
        Checkpoints, Choices, INTERVALS, LEVELS, Mode, REPORTS, RING_SIZES, Report, Sampling,
        Tracing, absolute, checked_interval, checked_level, checked_report, checked_ring,
    },
    functions::Functions,
    spans::{DIRECTIVES, SpanChoice},
};

struct Reader<F> {
    variable: F,
    complaints: Vec<String>,
}

impl<F: Fn(&str) -> Option<OsString>> Reader<F> {
    /// `parse` gets the value trimmed and in lower case, and as it is.
    fn read<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str, OsString) -> Result<T, String>,
    ) -> Option<T> {
        let value = (self.variable)(name).filter(|value| !value.is_empty())?;
        let text = value.to_string_lossy().into_owned();
        let complain = |fault| self.complaints.push(format!("{name}={text:?} is ignored: {fault}"));
        parse(&text.trim().to_lowercase(), value).map_err(complain).ok()
    }

    /// For a value that is one of the `expected` words.
    fn word<T>(&mut self, name: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
        self.read(name, |word, _| parse(word).ok_or_else(|| format!("expected {expected}")))
    }
}

fn switch(word: &str) -> Option<bool> {
    match word {
        "on" | "1" | "true" | "yes" => Some(true),
        "off" | "0" | "false" | "no" => Some(false),
        _ => None,
    }
}

fn interval(word: &str) -> Option<Duration> {
    checked_interval(humantime::parse_duration(word).ok()?)
}

pub(super) fn read(variable: impl Fn(&str) -> Option<OsString>) -> Choices {
    let mut reader = Reader { variable, complaints: Vec::new() };
    let (checkpoints, rings) =
        (format!("auto, never, or {INTERVALS}"), format!("on, off, or {RING_SIZES}"));
    let samplings = "auto, on, off, or a time of at least 1ms, such as 10ms";
    Choices {
        mode: reader.word("MPISCOPE", "on, off or local", |word| match word {
            "local" => Some(Mode::Local),
            _ => switch(word).map(|on| if on { Mode::On } else { Mode::Off }),
        }),
        level: reader.word("MPISCOPE_LEVEL", LEVELS, |word| checked_level(word.parse().ok()?)),
        spans: reader.read("MPISCOPE_SPANS", |_, text| {
            SpanChoice::parse(&text.to_string_lossy())
                .ok_or_else(|| format!("expected {DIRECTIVES}"))
        }),
        sync: reader.word("MPISCOPE_SYNC", "on or off", switch),
        report: reader.read("MPISCOPE_REPORT", |word, path| {
            let report = match word {
                "stderr" => Report::Stderr,
                "stdout" => Report::Stdout,
                "none" => Report::None,
                _ => Report::File(path.into()),
            };
            checked_report(report).ok_or_else(|| format!("expected {REPORTS}"))
        }),
        directory: reader
            .read("MPISCOPE_DIR", |word, path| Ok((word != "none").then(|| absolute(path.into())))),
        checkpoints: reader.word("MPISCOPE_CHECKPOINT", &checkpoints, |word| match word {
            "auto" => Some(Checkpoints::Auto),
            "never" | "none" | "off" => Some(Checkpoints::Never),
            _ => interval(word).map(Checkpoints::Every),
        }),
        finalize_patience: reader.word("MPISCOPE_FINALIZE_WAIT", INTERVALS, interval),
        functions: reader
            .read("MPISCOPE_FUNCTIONS", |_, list| Functions::parse(&list.to_string_lossy())),
        sites: reader.word("MPISCOPE_SITES", "on or off", switch),
        times_all_polls: reader.word("MPISCOPE_POLLS", "auto or all", |word| {
            matches!(word, "auto" | "all").then_some(word == "all")
        }),
        sampling: reader.word("MPISCOPE_SAMPLE", samplings, |word| {
            let timed = interval(word).map(Sampling::Every);
            (word == "auto")
                .then_some(Sampling::Auto)
                .or(switch(word).map(Sampling::switched))
                .or(timed)
        }),
        counters: reader.word("MPISCOPE_COUNTERS", "on or off", switch),
        tracing: reader.word("MPISCOPE_TRACE", &rings, |word| {
            let sized = || checked_ring(word.parse::<bytesize::ByteSize>().ok()?.0);
            switch(word).map(Tracing::switched).or_else(sized)
        }),
        complaints: reader.complaints,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choices(name: &str, value: &str) -> Choices {
        read(|asked| (asked == name).then(|| value.into()))
    }

    #[test]
    fn each_bad_value_gets_one_warning_that_names_it() {
        for (name, value) in [
            ("MPISCOPE", "maybe"),
            ("MPISCOPE_LEVEL", "4"),
            ("MPISCOPE_LEVEL", "-1"),
            ("MPISCOPE_SPANS", "solver=loud"),
            ("MPISCOPE_SYNC", "barrier"),
            ("MPISCOPE_REPORT", "report.xml"),
            ("MPISCOPE_CHECKPOINT", "30"),
            ("MPISCOPE_CHECKPOINT", "0s"),
            ("MPISCOPE_FINALIZE_WAIT", "soon"),
            ("MPISCOPE_SITES", "3"),
            ("MPISCOPE_POLLS", "some"),
            ("MPISCOPE_TRACE", "256"),
            ("MPISCOPE_TRACE", "1TiB"),
            ("MPISCOPE_SAMPLE", "10us"),
            ("MPISCOPE_FUNCTIONS", "MPI_Sned"),
        ] {
            let [complaint] = &choices(name, value).complaints[..] else {
                panic!("{name}={value}")
            };
            assert!(complaint.starts_with(&format!("{name}={value:?} is ignored")), "{complaint}");
        }
    }

    #[test]
    fn case_and_spaces_do_not_matter() {
        assert_eq!(choices("MPISCOPE", " OFF ").mode, Some(Mode::Off));
        assert_eq!(
            choices("MPISCOPE_TRACE", "256 MiB").tracing,
            Some(Tracing::Ring { bytes: 256 << 20 })
        );
        assert_eq!(choices("MPISCOPE_DIR", "None").directory, Some(None));
        assert_eq!(
            choices("MPISCOPE_CHECKPOINT", "500ms").checkpoints,
            Some(Checkpoints::Every(Duration::from_millis(500)))
        );
    }
}
