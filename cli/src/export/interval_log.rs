//! HdrHistogram's interval log: one interval, the whole run, with a tagged histogram for each path.

use std::{
    io::{self, Write},
    time::{Duration, UNIX_EPOCH},
};

use hdrhistogram::serialization::{
    V2DeflateSerializer,
    interval_log::{IntervalLogWriterBuilder, IntervalLogWriterError, Tag},
};
use mpiscope_analysis::display::escape::printable;
use mpiscope_core::{histogram::Histogram, profile::Profile};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

pub fn write(profile: &Profile, mut out: &mut dyn Write) -> io::Result<()> {
    let started = UNIX_EPOCH + Duration::from_millis(profile.run.started_unix_ms);
    let mut serializer = V2DeflateSerializer::new();
    let mut log = IntervalLogWriterBuilder::new()
        .add_comment("[Histogram log format version 1.3]")
        .add_comment(&format!(
            "Durations of single calls in ns, of run {}",
            printable(&profile.run.id)
        ))
        .with_start_time(started)
        .with_base_time(started)
        .begin_log_with(&mut out, &mut serializer)?;

    let (tree, wall) = (profile.tree(), Duration::from_nanos(profile.wall.max.value));
    for node in tree.by_time() {
        let durations = &profile.nodes[node].durations;
        let Some(histogram) = dense(durations) else {
            continue;
        };
        let tag = tag(&tree.path(node));
        match log.write_histogram(&histogram, Duration::ZERO, wall, Tag::new(&tag)) {
            Ok(()) => {}
            Err(IntervalLogWriterError::IoError(error)) => return Err(error),
            Err(other) => return Err(io::Error::other(other.to_string())),
        }
    }
    Ok(())
}

/// `None` if there are no samples, or more than the dense form can count.
fn dense(durations: &Histogram) -> Option<hdrhistogram::Histogram<u64>> {
    i64::try_from(durations.count()).ok()?;
    (durations.count() > 0).then(|| durations.to_hdr())
}

/// Tags can't hold spaces or commas, and the Java reader takes ASCII. No two paths share a tag.
fn tag(path: &[String]) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'/').add(b'%');
    let step = |name: &String| match name.as_str() {
        "" => "%".into(),
        name => utf8_percent_encode(name, ESCAPED).to_string(),
    };
    path.iter().map(step).collect::<Vec<_>>().join("/")
}
