//! The rare observers of a call. Inside `#[instrument_mpi]`, a call is also a span, for the
//! subscriber's other layers.

use std::{
    cell::Cell,
    ffi::c_int,
    mem::ManuallyDrop,
    sync::{Once, OnceLock},
};

use mpiscope_core::{
    function::MpiFunction,
    measure::trace::is_tracing,
    profile::{Bytes, Rank},
    run::Writer,
};
use tracing::{Level, Metadata, subscriber::Interest};
use tracing_core::{Callsite, callsite, field::FieldSet, identify_callsite, metadata::Kind};

use crate::{
    spans::handshake::{self, OwnSpan, field},
    sys::catch_panic,
};

/// A peer's world rank and a tag, each where it is known.
pub type PeerAndTag = (Option<Rank>, Option<c_int>);

/// Whether the thread is inside `#[instrument_mpi]`, under a subscriber that could see a call's span.
/// That of `init()` has no other layer, so a region of this kind costs its calls nothing there.
pub fn are_spans_wanted(writer: &Writer) -> bool {
    writer.watchers.get() > 0 && !handshake::is_standalone_current()
}

/// A span's name is fixed in its call site, so each function has one, made on first use.
struct FunctionCallsite {
    function: MpiFunction,
    metadata: OnceLock<Metadata<'static>>,
    registered: Once,
}

impl FunctionCallsite {
    fn of(function: MpiFunction) -> &'static Self {
        const FUNCTIONS: usize = MpiFunction::ALL.len();
        static SITES: [OnceLock<Box<FunctionCallsite>>; FUNCTIONS] =
            [const { OnceLock::new() }; FUNCTIONS];
        let new =
            || Box::new(Self { function, metadata: OnceLock::new(), registered: Once::new() });
        SITES[usize::from(function.id())].get_or_init(new)
    }

    fn described(&'static self) -> &'static Metadata<'static> {
        self.metadata.get_or_init(|| {
            let fields = FieldSet::new(
                &["mpi_id", "peer", "tag", "bytes_in", "bytes_out"],
                identify_callsite!(self),
            );
            Metadata::new(
                self.function.name(),
                "mpiscope::mpi",
                Level::INFO,
                None,
                None,
                None,
                fields,
                Kind::SPAN,
            )
        })
    }
}

impl Callsite for FunctionCallsite {
    /// The subscriber is asked for each span instead.
    fn set_interest(&self, _: Interest) {}

    fn metadata(&self) -> &Metadata<'_> {
        Self::of(self.function).described()
    }
}

/// What observes one call beside the profile: the trace, and the call's span.
///
/// Other layers' code runs in here, under a C caller, so their panics must stop here too.
#[derive(Default)]
pub struct Observers {
    are_any: Cell<bool>,
    /// `close_span` runs on every way out, so a call without a span needs no check as this drops.
    span: ManuallyDrop<Cell<Option<Box<CallSpan>>>>,
}

struct CallSpan {
    span: OwnSpan,
    metadata: &'static Metadata<'static>,
    /// The peer and tag that the call names.
    named: PeerAndTag,
    /// The sender and tag of a receive, where a wildcard left them open.
    matched: PeerAndTag,
    bytes: Bytes,
}

impl Observers {
    /// Whether there may be a trace or a span to tell.
    #[inline]
    pub fn are_any(&self) -> bool {
        self.are_any.get()
    }

    /// Notes whether the call that is about to begin has any, and says so.
    #[cold]
    #[inline(never)]
    pub fn confirm(&self, writer: &Writer) -> bool {
        self.are_any.set(is_tracing() || are_spans_wanted(writer));
        self.are_any()
    }

    #[cold]
    pub fn open_span(&self, function: MpiFunction, named: PeerAndTag) {
        self.span.set(catch_panic(|| CallSpan::enter(function, named)).flatten());
    }

    #[cold]
    pub fn add_bytes(&self, bytes: Bytes) {
        self.update(|span| span.bytes = span.bytes.plus(bytes));
    }

    /// Notes who a receive turned out to be from. Layers such as `fmt` would show a named field twice.
    #[cold]
    pub fn note_match(&self, peer: Option<Rank>, tag: c_int) {
        self.update(|span| {
            span.matched.0 = peer.filter(|_| span.named.0.is_none());
            span.matched.1 = span.named.1.is_none().then_some(tag);
        });
    }

    fn update(&self, change: impl FnOnce(&mut CallSpan)) {
        if let Some(mut span) = self.span.take() {
            change(&mut span);
            self.span.set(Some(span));
        }
    }

    #[cold]
    pub fn close_span(&self) {
        if let Some(span) = self.span.take() {
            catch_panic(|| span.exit());
        }
    }
}

impl CallSpan {
    fn enter(function: MpiFunction, named: PeerAndTag) -> Option<Box<Self>> {
        let site = FunctionCallsite::of(function);
        site.registered.call_once(|| callsite::register(site));
        let (metadata, id, peer) = (site.described(), function.id(), named.0.map(|peer| peer.0));
        let fields = [Some(&id as _), field(&peer), field(&named.1), None, None];
        let mut span = None;
        handshake::new_span(&mut span, Interest::sometimes, metadata, &fields);
        let span = span?;
        span.enter();
        Some(Box::new(Self { span, metadata, named, matched: (None, None), bytes: Bytes::NONE }))
    }

    fn exit(self) {
        let (peer, tag) = (self.matched.0.map(|peer| peer.0), self.matched.1);
        let Bytes { incoming, outgoing } = self.bytes;
        let fields = [None, field(&peer), field(&tag), Some(&incoming), Some(&outgoing)];
        self.span.record(self.metadata, &fields);
        self.span.exit();
    }
}
