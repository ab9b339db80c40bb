//! The Subscriber behind `init()`. It keeps nothing for an annotation's span, where the Registry
//! would cost four times the recording.

use std::{
    cell::Cell,
    num::NonZeroU64,
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};

use mpiscope_annotations::{
    __private::{AnnotationSite, SiteKind},
    __profiler::handshake,
};
use mpiscope_core::{recorder::Token, run::with_writer};
use rustc_hash::FxHashMap;
use tracing::{
    Dispatch, Event, Id, Metadata, Subscriber,
    level_filters::LevelFilter,
    span::{Attributes, Record},
    subscriber::Interest,
};
use tracing_core::span::Current;

use super::{
    events::Events,
    foreign::{self, ForeignSpan, Visit},
    operation, removed, selection,
    uncounted::Uncounted,
};
use crate::{state::switches, sys::locked};

const SHARDS: usize = 32;

/// An ID is a fresh token with nothing behind it or, without the token's mark, a key of `foreign`.
///
/// Not a sharded-slab, which panics when a span is made in a late thread-local destructor.
struct StandaloneSubscriber {
    foreign: [Shard; SHARDS],
    events: Events,
}

/// On a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<FxHashMap<u64, StoredSpan>>);

struct StoredSpan {
    /// Shared, so that it is never used or dropped under the shard's lock.
    span: Arc<ForeignSpan>,
    metadata: &'static Metadata<'static>,
    handles: usize,
}

/// Stands in for an annotation's metadata in `Span::current()`.
static ANY_REGION: AnnotationSite = AnnotationSite::new(
    &ANY_REGION,
    "region",
    None,
    (SiteKind::Region, ""),
    false,
    (module_path!(), file!(), line!()),
);

/// Stands in for an operation's metadata, with its fields, so that its bytes can be recorded.
static ANY_OPERATION: AnnotationSite = AnnotationSite::new(
    &ANY_OPERATION,
    "operation",
    None,
    (SiteKind::Operation(0), ""),
    true,
    (module_path!(), file!(), line!()),
);

/// Says whether it is installed, which it isn't if the program has a subscriber of its own.
pub fn install_standalone_subscriber() -> bool {
    // Two tests may call `init()` at once.
    static IS_INSTALLED: OnceLock<bool> = OnceLock::new();
    let is_installed = *IS_INSTALLED.get_or_init(|| {
        switches::skip_refresh_of_interest();
        let subscriber =
            StandaloneSubscriber { foreign: Default::default(), events: Events::new() };
        tracing::subscriber::set_global_default(subscriber).is_ok()
    });
    switches::refresh_interest();
    tracing::dispatcher::get_default(|dispatch| {
        if dispatch.is::<StandaloneSubscriber>() {
            handshake::note_standalone(dispatch);
        }
    });
    is_installed
}

/// Storing a span allocates, and the allocator may make spans of its own. Those are left out.
fn unless_nested<R>(work: impl FnOnce() -> R) -> Option<R> {
    thread_local!(static IS_AT_WORK: Cell<bool> = const { Cell::new(false) });
    if IS_AT_WORK.replace(true) {
        return None;
    }
    let result = work();
    IS_AT_WORK.set(false);
    Some(result)
}

fn fresh_token() -> NonZeroU64 {
    with_writer(|writer| writer.map_or(Token::FRESH, |writer| writer.fresh_token().0))
}

impl StandaloneSubscriber {
    /// A token's upper bits number the thread that made it, so threads seldom share a shard.
    #[inline]
    fn shard(&self, id: &Id) -> Option<MutexGuard<'_, FxHashMap<u64, StoredSpan>>> {
        let shard = &self.foreign[(id.into_u64() >> Token::THREAD_SHIFT) as usize % SHARDS];
        (id.into_u64() & Token::FRESH.get() == 0).then(|| locked(&shard.0))
    }

    fn with_stored<R>(&self, id: &Id, read: impl FnOnce(&mut StoredSpan) -> R) -> Option<R> {
        self.shard(id)?.get_mut(&id.into_u64()).map(read)
    }

    #[inline(never)]
    fn store(&self, attributes: &Attributes) -> Option<Id> {
        let metadata = attributes.metadata();
        let id = Id::from_non_zero_u64(NonZeroU64::new(fresh_token().get() & !Token::FRESH.get())?);
        let stored =
            StoredSpan { span: Arc::new(ForeignSpan::new(attributes)?), metadata, handles: 1 };
        self.shard(&id)?.insert(id.into_u64(), stored);
        Some(id)
    }

    #[inline(never)]
    fn look_up(&self, id: &Id, visit: Visit) {
        visit(self.with_stored(id, |stored| stored.span.clone()).as_deref(), id);
    }

    /// Gives the span back if this was its last handle.
    fn release(&self, id: &Id) -> Option<StoredSpan> {
        let mut shard = self.shard(id)?;
        let stored = shard.get_mut(&id.into_u64())?;
        stored.handles -= 1;
        if stored.handles == 0 { shard.remove(&id.into_u64()) } else { None }
    }
}

impl Subscriber for StandaloneSubscriber {
    fn on_register_dispatch(&self, dispatch: &Dispatch) {
        removed::recognise_recorders_by(Dispatch::is::<Self>, dispatch);
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        match self.events.may_want(metadata) {
            true => Interest::sometimes(),
            false => selection::interest(metadata),
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        if metadata.is_event() {
            self.events.wants(metadata)
        } else {
            selection::is_wanted(metadata)
        }
    }

    /// tracing asks all subscribers again whenever one is made, and that is the only sign of a
    /// `try_init()` that fails.
    fn max_level_hint(&self) -> Option<LevelFilter> {
        if handshake::is_standalone_installed() && !switches::is_refreshing_interest() {
            removed::note_second_subscriber();
        }
        // While anything is recorded, a span of any level may turn out to have an `mpi_id`.
        (switches::level() == 0).then(|| self.events.finest_level().into())
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let _uncounted = Uncounted::recording();
        let stored = if handshake::accept(attributes) {
            None
        } else {
            unless_nested(|| self.store(attributes)).flatten()
        };
        stored.unwrap_or_else(|| Id::from_non_zero_u64(fresh_token()))
    }

    fn enter(&self, id: &Id) {
        foreign::on_enter(id, |visit| self.look_up(id, visit));
    }

    fn exit(&self, id: &Id) {
        foreign::on_exit(id, None, |visit| self.look_up(id, visit));
    }

    fn clone_span(&self, id: &Id) -> Id {
        self.with_stored(id, |stored| stored.handles += 1);
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let _uncounted = Uncounted::recording();
        self.release(&id).map(|stored| unless_nested(|| drop(stored))).is_some()
    }

    fn current_span(&self) -> Current {
        let Some(Token(token)) = with_writer(|writer| writer?.innermost_token()) else {
            return Current::none();
        };
        let id = Id::from_non_zero_u64(token);
        let own = if operation::is_watched(Token(token)) { &ANY_OPERATION } else { &ANY_REGION };
        let metadata = self.with_stored(&id, |stored| stored.metadata).unwrap_or(&own.metadata);
        Current::new(id, metadata)
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        foreign::on_record(id, values, |visit| self.look_up(id, visit));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        self.events.take(event);
    }
}
