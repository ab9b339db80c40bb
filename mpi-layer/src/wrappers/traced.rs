//! An MPI call as a span, for the subscriber's other layers, inside `#[instrument_mpi]`.

use std::{
    ffi::c_int,
    sync::{Once, OnceLock},
};

use mpiscope_core::{
    function::MpiFunction,
    profile::{Bytes, Rank},
};
use tracing::{Level, Metadata, subscriber::Interest};
use tracing_core::{Callsite, callsite, field::FieldSet, identify_callsite, metadata::Kind};

use crate::{
    spans::handshake::{self, OwnSpan, field},
    state::switches::is_timed,
    sys::shielded,
};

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

/// Leaves and closes the span when it drops. Other layers' code runs in here, under a C caller,
/// so their panics must stop here too.
pub struct TracedCall {
    span: Option<OwnSpan>,
    metadata: &'static Metadata<'static>,
    /// The peer and tag that the call names.
    named: (Option<Rank>, Option<c_int>),
    pub bytes: Bytes,
    /// The sender and tag of what a receive got.
    pub matched: Option<(Option<Rank>, c_int)>,
}

impl TracedCall {
    #[inline(never)]
    pub fn start(function: MpiFunction, named: (Option<Rank>, Option<c_int>)) -> Option<Box<Self>> {
        if !is_timed(function) {
            return None;
        }
        let site = FunctionCallsite::of(function);
        shielded(|| {
            site.registered.call_once(|| callsite::register(site));
            let (id, peer) = (function.id(), named.0.map(|peer| peer.0));
            let fields = [Some(&id as _), field(&peer), field(&named.1), None, None];
            let mut span = None;
            handshake::new_span(&mut span, Interest::sometimes, site.described(), &fields);
            span.as_ref()?.enter();
            Some(Box::new(Self {
                span,
                metadata: site.described(),
                named,
                bytes: Bytes::NONE,
                matched: None,
            }))
        })
        .flatten()
    }
}

impl Drop for TracedCall {
    #[inline(never)]
    fn drop(&mut self) {
        let Some(span) = self.span.take() else { return };
        // Only what a wildcard left open: layers such as `fmt` would show a field twice.
        let peer = self
            .matched
            .and_then(|(peer, _)| peer)
            .filter(|_| self.named.0.is_none())
            .map(|peer| peer.0);
        let tag = self.matched.map(|(_, tag)| tag).filter(|_| self.named.1.is_none());
        let Bytes { incoming, outgoing } = self.bytes;
        let metadata = self.metadata;
        shielded(move || {
            span.record(
                metadata,
                &[None, field(&peer), field(&tag), Some(&incoming), Some(&outgoing)],
            );
            span.exit();
        });
    }
}
