//! Writes one thread's events.

use std::{iter, ptr::null_mut};

use mpiscope_core::{
    function::{FunctionClass, MpiFunction},
    measure::trace::{Collective, Event, Message, PostNumber},
};
use rustc_hash::FxHashMap;

use super::{
    communicators::Communicators,
    library::{Handle, Library},
};
use crate::trace::{
    Move, Ns, PathId, Scout, Step, Steps, Trace,
    sweep::pattern::{CollectivePattern, DataFlow, operation},
};

/// In the order of `OTF2_CollectiveOp`. The next is that of a call which makes a communicator.
const OPERATIONS: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "allreduce",
    "reduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "reduce_scatter_block",
];

/// What OTF2 says of a collective at its end.
#[derive(Clone, Copy)]
struct CollectiveEnd {
    operation: u8,
    communicator: u32,
    root: u32,
    sent: u64,
    received: u64,
}

enum Request {
    Send,
    Receive,
    Collective(CollectiveEnd),
}

/// What all threads share.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub library: &'a Library,
    pub trace: &'a Trace,
    pub communicators: &'a Communicators,
    /// By path.
    pub regions: &'a [u32],
    pub start_ns: Ns,
}

struct EventWriter<'a> {
    context: Context<'a>,
    writer: Handle,
    thread: usize,
    /// Of this thread alone, as OTF2 wants a request to end where it was posted.
    scout: Scout<'a>,
    open: FxHashMap<PostNumber, Request>,
}

/// # Safety
/// `writer` is an open writer of events.
pub unsafe fn write_thread(context: Context, writer: Handle, thread: usize) -> anyhow::Result<()> {
    let (trace, rank) = (context.trace, context.trace.rank_of(thread));
    let scout =
        Scout::new(&rank.file, iter::once(trace.threads[thread].place), &rank.lasting, false);
    let mut out = EventWriter { context, writer, thread, scout, open: FxHashMap::default() };
    let (mut steps, mut path, mut now_ns) =
        (Steps::of(trace, thread), PathId::ROOT, context.start_ns);
    while let Some(step) = steps.next() {
        out.go(path, step.path, step.from)?;
        (path, now_ns) = (step.path, step.to);
        if step.has_effects {
            // Times must not fall, so all that the call starts comes before all that it ends.
            steps.effects().iter().try_for_each(|event| out.start(&step, event))?;
            steps.effects().iter().try_for_each(|event| out.end(&step, event))?;
        }
    }
    out.go(path, PathId::ROOT, now_ns)
}

/// Calls an event's function of the library, with the writer, no attributes, and the time.
macro_rules! event {
    ($out:expr, $function:ident, $ns:expr $(, $argument:expr)*) => {{
        let (library, writer, time) = ($out.context.library, $out.writer, $ns.abs_diff($out.context.start_ns));
        // SAFETY: the writer is open, and all else is plain numbers.
        library.check(unsafe { (library.$function)(writer, null_mut(), time $(, $argument)*) })
    }};
}

impl EventWriter<'_> {
    fn go(&self, from: PathId, to: PathId, ns: Ns) -> anyhow::Result<()> {
        let (regions, mut result) = (self.context.regions, Ok(()));
        self.context.trace.paths.go(from, to, &mut |step| {
            if result.is_ok() {
                result = match step {
                    Move::Leave(path) => event!(self, EvtWriter_Leave, ns, regions[path.index()]),
                    Move::Enter(path) => event!(self, EvtWriter_Enter, ns, regions[path.index()]),
                };
            }
        });
        result
    }

    /// The peer's place, the communicator and the tag.
    fn envelope(&self, Message { channel, .. }: &Message) -> Option<(u32, u32, u32)> {
        let (communicator, peer) =
            self.context.communicators.find(channel.communicator, channel.peer)?;
        Some((peer, communicator, channel.tag as u32))
    }

    /// `None` for those that OTF2's collectives have no word for, which are only regions.
    fn collective(&self, step: &Step, facts: &Collective) -> Option<CollectiveEnd> {
        use FunctionClass::{Communicator, Topology};
        let Context { trace, communicators, .. } = self.context;
        let own = trace.paths.label(step.path).function();
        let function = facts.series.map(|it| it.function).or(own).unwrap_or(MpiFunction::Barrier);
        let operation = match function.class() {
            Communicator | Topology => OPERATIONS.len(),
            // This call only makes a persistent request.
            _ if facts.series.is_some() && own == Some(function) => return None,
            _ => OPERATIONS.iter().position(|&name| name == operation(function))?,
        };
        let (gives, gets) = match CollectivePattern::of(Some(function)).flow {
            DataFlow::FromRoot => (facts.is_root, !facts.is_root),
            DataFlow::ToRoot => (!facts.is_root, facts.is_root),
            _ => (true, true),
        };
        Some(CollectiveEnd {
            operation: operation as u8,
            communicator: communicators
                .find(facts.communicator, trace.threads[self.thread].rank)?
                .0,
            root: communicators.root_of(facts),
            sent: if gives { facts.bytes } else { 0 },
            received: if gets { facts.bytes } else { 0 },
        })
    }

    fn start(&mut self, step: &Step, event: &Event) -> anyhow::Result<()> {
        // A request that this thread never completes is written as if it were blocking.
        let mut stays_open =
            |post, is_blocking: bool| !is_blocking && self.scout.end_of(post).is_some();
        match *event {
            Event::Send(it) => {
                let is_request = stays_open(it.post, it.is_blocking);
                let Some((peer, communicator, tag)) = self.envelope(&it) else { return Ok(()) };
                if !is_request {
                    return event!(
                        self,
                        EvtWriter_MpiSend,
                        step.from,
                        peer,
                        communicator,
                        tag,
                        it.bytes
                    );
                }
                self.open.insert(it.post, Request::Send);
                event!(
                    self,
                    EvtWriter_MpiIsend,
                    step.from,
                    peer,
                    communicator,
                    tag,
                    it.bytes,
                    it.post.0
                )
            }
            Event::ReceivePosted(post) if stays_open(post, false) => {
                self.open.insert(post, Request::Receive);
                event!(self, EvtWriter_MpiIrecvRequest, step.from, post.0)
            }
            Event::Collective(it) => {
                let is_request = stays_open(it.post, it.is_blocking);
                let Some(end) = self.collective(step, &it) else { return Ok(()) };
                if !is_request {
                    return event!(self, EvtWriter_MpiCollectiveBegin, step.from);
                }
                self.open.insert(it.post, Request::Collective(end));
                event!(self, EvtWriter_NonBlockingCollectiveRequest, step.from, it.post.0)
            }
            _ => Ok(()),
        }
    }

    fn end(&mut self, step: &Step, event: &Event) -> anyhow::Result<()> {
        match *event {
            Event::Received(it) | Event::Claimed(it) | Event::Freed(it) => {
                let Some((peer, communicator, tag)) = self.envelope(&it) else { return Ok(()) };
                match self.open.remove(&it.post) {
                    Some(_) => event!(
                        self,
                        EvtWriter_MpiIrecv,
                        step.to,
                        peer,
                        communicator,
                        tag,
                        it.bytes,
                        it.post.0
                    ),
                    None => {
                        event!(self, EvtWriter_MpiRecv, step.to, peer, communicator, tag, it.bytes)
                    }
                }
            }
            Event::Collective(it) if !self.open.contains_key(&it.post) => {
                let Some(CollectiveEnd { operation, communicator, root, sent, received }) =
                    self.collective(step, &it)
                else {
                    return Ok(());
                };
                event!(
                    self,
                    EvtWriter_MpiCollectiveEnd,
                    step.to,
                    operation,
                    communicator,
                    root,
                    sent,
                    received
                )
            }
            Event::Completed(post) => match self.open.remove(&post) {
                Some(Request::Send) => event!(self, EvtWriter_MpiIsendComplete, step.to, post.0),
                Some(Request::Collective(CollectiveEnd {
                    operation,
                    communicator,
                    root,
                    sent,
                    received,
                })) => {
                    event!(
                        self,
                        EvtWriter_NonBlockingCollectiveComplete,
                        step.to,
                        operation,
                        communicator,
                        root,
                        sent,
                        received,
                        post.0
                    )
                }
                Some(Request::Receive) | None => Ok(()),
            },
            _ => Ok(()),
        }
    }
}
