//! A trace in Perfetto's protobuf format: tracks for each thread's calls and samples, and arrows for messages.

mod excerpt;
mod packets;
mod samples;
mod schema;

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    io::{self, Write},
};

use mpiscope_analysis::symbols::Namer;

use crate::trace::{
    self, LATEST_NS, Move, Ns, PathId,
    sweep::{Delivery, Follower, MatchedStep, sweep},
};
pub use excerpt::{Excerpt, ExcerptFlags};
use packets::{PacketWriter, Track};

/// What the file doesn't tell.
#[derive(Default)]
pub struct Exported {
    pub warnings: Vec<String>,
    /// How many messages have no arrow, as there were too many.
    pub left_out: u64,
}

/// Writes the packets as they come. The viewer sorts them.
pub fn write(excerpt: &Excerpt, out: &mut dyn Write) -> io::Result<Exported> {
    let (trace, until_ns) = (excerpt.trace, excerpt.stretch.to);
    let mut timeline = Timeline {
        excerpt,
        writer: PacketWriter::new(trace, out),
        names: trace.paths.all().map(|path| trace.paths.display_name(path)).collect(),
        current: vec![PathId::ROOT; trace.threads.len()],
        arrows: BinaryHeap::new(),
        messages: 0,
    };
    for thread in (0..trace.threads.len()).filter(|&thread| excerpt.has(thread)) {
        if trace.threads[thread].is_main() {
            timeline.writer.describe(Track::Process(thread));
        }
        timeline.writer.describe(Track::Calls(thread));
    }
    let swept = sweep(trace, &mut timeline, until_ns).map_err(io::Error::other)?;
    for (thread, &end_ns) in swept.ends.iter().enumerate() {
        timeline.go(thread, end_ns, PathId::ROOT);
    }
    let Timeline { mut writer, arrows, messages, .. } = timeline;
    (1..).zip(&arrows).for_each(|(id, Reverse(message))| writer.arrow(id, message));
    Namer::with(|namer| samples::write(excerpt, &mut writer, namer)).map_err(io::Error::other)?;
    writer.finish()?;
    // A sweep that stops early leaves messages in flight, which would seem unmatched.
    let faults = if until_ns == LATEST_NS { swept.faults } else { swept.faults.of_clocks_alone() };
    let left_out = if arrows.is_empty() { 0 } else { messages - arrows.len() as u64 };
    Ok(Exported { warnings: trace::of_faults(trace, &faults), left_out })
}

struct Timeline<'a> {
    excerpt: &'a Excerpt<'a>,
    writer: PacketWriter<'a>,
    /// By path.
    names: Vec<String>,
    /// By thread, the path whose slices are open.
    current: Vec<PathId>,
    /// The messages whose calls took longest, of so many in the excerpt.
    arrows: BinaryHeap<Reverse<Delivery>>,
    messages: u64,
}

impl Timeline<'_> {
    /// Ends the slices of one path and begins those of another, apart from what they share.
    fn go(&mut self, thread: usize, ns: Ns, to: PathId) {
        let (paths, stretch) = (&self.excerpt.trace.paths, self.excerpt.stretch);
        let (track, ns) = (Track::Calls(thread), ns.clamp(stretch.from, stretch.to));
        paths.go(std::mem::replace(&mut self.current[thread], to), to, &mut |step| match step {
            Move::Leave(_) => self.writer.end(track, ns),
            Move::Enter(path) => {
                let category = if paths.label(path).is_mpi() { "mpi" } else { "region" };
                self.writer.begin(track, ns, &self.names[path.index()], category);
            }
        });
    }
}

impl Follower for Timeline<'_> {
    type Mark = ();

    fn mark(&mut self, _: usize) {}

    fn join((): &mut (), (): &()) {}

    fn step(&mut self, thread: usize, MatchedStep { step, .. }: &MatchedStep, _: Option<&()>) {
        let stretch = self.excerpt.stretch;
        if (step.from >= stretch.from || step.to > stretch.from) && self.excerpt.has(thread) {
            self.go(thread, step.from, step.path);
        }
    }

    fn delivered(&mut self, message: &Delivery) {
        if self.excerpt.shows(message) {
            self.messages += 1;
            self.arrows.push(Reverse(*message));
            if self.arrows.len() > self.excerpt.most_arrows {
                self.arrows.pop();
            }
        }
    }
}
