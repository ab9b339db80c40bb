//! A trace in Perfetto's protobuf format: a track for each thread of each rank, and arrows for messages.

mod excerpt;
mod schema;

use std::io::{self, Write};

use mpiscope_analysis::display::escape::printable;
use prost::Message;

use crate::trace::{Ns, PathId, Trace};
use excerpt::Arrow;
pub use excerpt::{Excerpt, ExcerptFlags};
use schema::{
    DebugAnnotation, EventType, ProcessDescriptor, ThreadDescriptor, TracePacket, TrackDescriptor,
    TrackEvent,
};

/// One end of an arrow, which is an instant within its call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ArrowEnd {
    step: usize,
    /// A receive comes just before its step, and a send just after it.
    is_send: bool,
    arrow: usize,
}

/// Writes the excerpt's packets a thread at a time. The viewer sorts them.
pub fn write(excerpt: &Excerpt, out: &mut dyn Write) -> io::Result<()> {
    let trace = &excerpt.matched.trace;
    let ends_of = |(arrow, it): (usize, &Arrow)| {
        [(trace.entry(it.sent), true), (trace.exit(it.received), false)]
            .map(|(step, is_send)| ArrowEnd { step, is_send, arrow })
    };
    let mut ends: Vec<ArrowEnd> = excerpt.arrows.iter().enumerate().flat_map(ends_of).collect();
    ends.sort_unstable();
    let names = trace.paths.all().map(|path| printable(&trace.paths.display_name(path)).into());
    let mut writer = PacketWriter {
        excerpt,
        trace,
        names: names.collect(),
        start_ns: trace.start_ns(),
        bytes: Vec::new(),
        out,
    };
    for rank in trace.ranks.iter().filter(|rank| excerpt.has(rank.rank)) {
        // The viewer takes the ID 0 for the idle process, and sorts by the others.
        let pid = Some(rank.rank.0.wrapping_add(1) as i32);
        let process_name = Some(format!("rank {} ({})", rank.rank, printable(&rank.host)));
        let process = Some(ProcessDescriptor { pid, process_name });
        let uuid = Some(track_of(trace.threads.len() + rank.threads.start));
        writer.describe(TrackDescriptor { uuid, process, thread: None })?;
        for index in rank.threads.clone() {
            let (tid, name) = match &*trace.threads[index].name {
                _ if trace.is_main(index) => (pid, "main"),
                name => {
                    let tid = (trace.world_size as usize + 1 + index) as i32;
                    (Some(tid), if name.is_empty() { "worker" } else { name })
                }
            };
            let thread =
                Some(ThreadDescriptor { pid, tid, thread_name: Some(printable(name).into()) });
            writer.describe(TrackDescriptor {
                uuid: Some(track_of(index)),
                process: None,
                thread,
            })?;
            writer.write_thread(index, &ends)?;
        }
    }
    Ok(())
}

fn track_of(thread: usize) -> u64 {
    thread as u64 + 1
}

struct PacketWriter<'a> {
    excerpt: &'a Excerpt<'a>,
    trace: &'a Trace,
    /// By path.
    names: Vec<String>,
    start_ns: Ns,
    bytes: Vec<u8>,
    out: &'a mut dyn Write,
}

impl PacketWriter<'_> {
    fn write_thread(&mut self, index: usize, ends: &[ArrowEnd]) -> io::Result<()> {
        let (trace, stretch) = (self.trace, self.excerpt.stretch);
        let thread = &trace.threads[index];
        let first = ends.partition_point(|end| end.step < thread.steps.start);
        let (mut ends, mut current) = (ends[first..].iter().peekable(), PathId::ROOT);
        for step in thread.steps.clone() {
            let ns = trace.times[step].clamp(stretch.from, stretch.to);
            while let Some(end) = ends.next_if(|end| end.step == step && !end.is_send) {
                self.mark(index, ns, end)?;
            }
            let is_shown = step < thread.last_step()
                && trace.times[step] < stretch.to
                && (trace.times[step] >= stretch.from || trace.times[step + 1] > stretch.from);
            let path = if is_shown { trace.step_paths[step] } else { PathId::ROOT };
            self.go(index, ns, (current, path))?;
            current = path;
            while let Some(end) = ends.next_if(|end| end.step == step) {
                self.mark(index, ns, end)?;
            }
        }
        Ok(())
    }

    /// Ends the slices of one path and begins those of another, apart from what they share.
    fn go(&mut self, thread: usize, ns: Ns, (from, to): (PathId, PathId)) -> io::Result<()> {
        let paths = &self.trace.paths;
        // A parent has a lower ID than its children, so the higher of two is not shared.
        if from > to {
            self.event(thread, ns, EventType::SliceEnd, TrackEvent::default())?;
            self.go(thread, ns, (paths.parent(from), to))
        } else if to > from {
            self.go(thread, ns, (from, paths.parent(to)))?;
            let event = TrackEvent {
                name: Some(self.names[to.index()].clone()),
                category: Some(if paths.label(to).is_mpi() { "mpi" } else { "region" }.into()),
                ..TrackEvent::default()
            };
            self.event(thread, ns, EventType::SliceBegin, event)
        } else {
            Ok(())
        }
    }

    fn mark(&mut self, thread: usize, ns: Ns, end: &ArrowEnd) -> io::Result<()> {
        let Arrow { sent, received, tag, bytes } = self.excerpt.arrows[end.arrow];
        let [from, to] = [sent, received].map(|call| i64::from(self.trace.thread_of(call).rank.0));
        let facts = [("from", from), ("to", to), ("tag", tag.into()), ("bytes", bytes as i64)];
        let annotation = |(name, value): (&str, i64)| DebugAnnotation {
            name: Some(name.into()),
            int_value: Some(value),
        };
        let id = Some(end.arrow as u64 + 1);
        let event = TrackEvent {
            name: Some(if end.is_send { "sent" } else { "received" }.into()),
            category: Some("message".into()),
            debug_annotations: facts.map(annotation).into(),
            flow_id: id.filter(|_| end.is_send),
            terminating_flow_id: id.filter(|_| !end.is_send),
            ..TrackEvent::default()
        };
        self.event(thread, ns, EventType::Instant, event)
    }

    fn event(
        &mut self,
        thread: usize,
        ns: Ns,
        kind: EventType,
        event: TrackEvent,
    ) -> io::Result<()> {
        let event =
            TrackEvent { r#type: Some(kind.into()), track_uuid: Some(track_of(thread)), ..event };
        let timestamp = Some(ns.abs_diff(self.start_ns));
        self.packet(TracePacket { timestamp, track_event: Some(event), ..TracePacket::default() })
    }

    fn describe(&mut self, track: TrackDescriptor) -> io::Result<()> {
        self.packet(TracePacket { track_descriptor: Some(track), ..TracePacket::default() })
    }

    fn packet(&mut self, packet: TracePacket) -> io::Result<()> {
        let packet = Some(TracePacket { trusted_packet_sequence_id: Some(1), ..packet });
        self.bytes.clear();
        schema::Trace { packet }.encode(&mut self.bytes).map_err(io::Error::other)?;
        self.out.write_all(&self.bytes)
    }
}
