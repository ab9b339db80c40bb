//! The spans of annotations, and how mpiscope's Layer knows them.
//!
//! An annotation's span goes through the subscriber like any other, filters included. If it reaches
//! mpiscope's Layer or Subscriber, that says so here, and the annotation's guard then calls the
//! profiler itself. Its site has the label, so nothing has to be stored with the span or looked up.

use std::{
    cell::Cell,
    ptr,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use tracing::{
    Dispatch, Id, Level, Metadata, dispatcher,
    field::{Value, ValueSet},
    level_filters::{LevelFilter, STATIC_MAX_LEVEL},
    span::Attributes,
    subscriber::Interest,
};

use crate::abi::Token;

thread_local! {
    /// The address of the metadata of the span that is being made, plus 1 once it is accepted.
    static OFFERED: Cell<usize> = const { Cell::new(0) };
    /// The ID of the span that is being entered or left.
    static HANDLED: Cell<u64> = const { Cell::new(0) };
}

/// The address of tracing's global dispatcher, if that is the Subscriber of `init()`.
static STANDALONE_DISPATCH: AtomicUsize = AtomicUsize::new(0);

/// Called with that dispatcher, once it is installed.
pub fn note_standalone(dispatch: &Dispatch) {
    STANDALONE_DISPATCH.store(ptr::from_ref(dispatch).addr(), Relaxed);
}

/// Whether this thread's spans go to the Subscriber of `init()`. All that it does for an
/// annotation's span is to accept it and make up a token, so the guard can skip the four calls.
#[inline(always)]
pub fn is_standalone_current() -> bool {
    Level::INFO <= STATIC_MAX_LEVEL
        && dispatcher::get_default(|dispatch| ptr::from_ref(dispatch).addr())
            == STANDALONE_DISPATCH.load(Relaxed)
}

#[inline(always)]
pub fn is_standalone_installed() -> bool {
    STANDALONE_DISPATCH.load(Relaxed) != 0
}

/// Whether this new span is an annotation's. If so, its guard will record it.
#[inline]
pub fn accept(span: &Attributes) -> bool {
    let address = ptr::from_ref(span.metadata()).addr();
    let is_own = OFFERED.get() & !1 == address;
    if is_own {
        OFFERED.set(address | 1);
    }
    is_own
}

/// Whether an annotation's guard is behind this callback.
#[inline]
pub fn is_handled(span: &Id) -> bool {
    HANDLED.get() == span.into_u64()
}

/// Whether any subscriber may want an annotation's span.
#[inline(always)]
pub fn are_spans_enabled() -> bool {
    Level::INFO <= STATIC_MAX_LEVEL && Level::INFO <= LevelFilter::current()
}

pub fn field(value: &Option<impl Value>) -> Option<&dyn Value> {
    value.as_ref().map(|value| value as &dyn Value)
}

/// `values` has one entry for each field.
///
/// This is our one use of a hidden item of tracing-core, which has no public way to make a
/// `ValueSet`. `span!` can't stand in, as it keeps its call site to itself and fixes the name at
/// compile time. But it expands to this same call, so tracing-core 0.1 has to keep it.
#[inline]
fn value_set<'a>(metadata: &'a Metadata, values: &'a [Option<&'a dyn Value>]) -> ValueSet<'a> {
    metadata.fields().value_set_all(values)
}

/// A span that closes when it drops.
pub struct OwnSpan {
    id: Id,
    dispatch: Dispatch,
    /// Its ID, if it reached the recorder.
    pub accepted: Option<Token>,
}

/// Applies the same checks as `tracing::span!`. `fields` has one entry for each of the site's.
/// A returned span would be copied at each step on its way out, so it goes `into` an empty place.
#[inline(always)]
pub fn new_span(
    into: &mut Option<OwnSpan>,
    interest: impl FnOnce() -> Interest,
    metadata: &'static Metadata<'static>,
    fields: &[Option<&dyn Value>],
) {
    if !are_spans_enabled() {
        return;
    }
    let interest = interest();
    if interest.is_never() {
        return;
    }
    let is_always_enabled = interest.is_always();
    dispatcher::get_default(
        #[inline(always)]
        move |dispatch| {
            if !is_always_enabled && !dispatch.enabled(metadata) {
                return;
            }
            let values = value_set(metadata, fields);
            // Another layer may run annotated code in its callbacks, so the outer state is put back.
            let outer = OFFERED.replace(ptr::from_ref(metadata).addr());
            let id = dispatch.new_span(&Attributes::new(metadata, &values));
            let accepted = (OFFERED.replace(outer) & 1 == 1).then(|| id.into_non_zero_u64());
            std::mem::forget(into.replace(OwnSpan { id, dispatch: dispatch.clone(), accepted }));
        },
    );
}

impl OwnSpan {
    #[inline(always)]
    pub fn enter(&self) {
        self.handle(|| self.dispatch.enter(&self.id));
    }

    #[inline(always)]
    pub fn exit(&self) {
        self.handle(|| self.dispatch.exit(&self.id));
    }

    pub fn record(&self, metadata: &'static Metadata<'static>, fields: &[Option<&dyn Value>]) {
        let values = value_set(metadata, fields);
        self.handle(|| self.dispatch.record(&self.id, &tracing::span::Record::new(&values)));
    }

    #[inline(always)]
    fn handle(&self, callback: impl FnOnce()) {
        let outer = HANDLED.replace(self.id.into_u64());
        callback();
        HANDLED.set(outer);
    }
}

impl Drop for OwnSpan {
    #[inline(always)]
    fn drop(&mut self) {
        self.dispatch.try_close(self.id.clone());
    }
}
