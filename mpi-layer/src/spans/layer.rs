//! The `tracing_subscriber::Layer`.
//!
//! It overrides no `enabled` and gives no hint of a level, as those could silence other layers.

use std::any::TypeId;

use mpiscope_annotations::__profiler::handshake;
use mpiscope_core::recorder::Overhead;
use tracing::{
    Dispatch, Id, Metadata, Subscriber,
    level_filters::LevelFilter,
    span::{Attributes, Record},
    subscriber::Interest,
};
use tracing_subscriber::{layer::Context, registry::LookupSpan};

use super::{
    foreign::{self, ForeignSpan, Visit},
    global_filter,
    per_layer::PerLayerInterest,
    removed, selection,
    uncounted::Uncounted,
};

/// Records a span as the MPI function that its field `mpi_id` names, or else as a region.
/// [`layer()`](crate::layer) makes one.
///
/// It takes other crates' spans at `INFO` and above, or those that [`Builder::spans`](crate::Builder::spans)
/// chooses. That is its own choice: other layers see what they would see without it.
///
/// A span's state is kept with the span, so a layer that is reloaded goes on where the last one
/// stopped. Two at once count nothing twice, as the second entry of an open span is a repeat.
///
/// A span's `mpi_id` is that of [`MpiFunction::id`](crate::MpiFunction::id), and with any other
/// value the span is a region. `bytes_in` and `bytes_out` may be recorded until it closes, and the
/// last value holds. `mpi_id` may be recorded late too, and the time until then stays a region's.
///
/// If the only subscriber is a scoped one, tracing turns a span off everywhere once a thread
/// outside the scope is the first to reach it. mpiscope's annotations are exempt, but other spans
/// are not.
#[derive(Debug)]
pub struct Layer {
    /// `None` until it joins a Registry, which a layer that is put in by a reload never does.
    interest: Option<PerLayerInterest>,
}

impl Layer {
    pub(crate) fn new() -> Self {
        Self { interest: None }
    }
}

struct Extension {
    id: Id,
    span: ForeignSpan,
}

impl Drop for Extension {
    /// The layer misses an exit if it is taken out while the span is entered.
    fn drop(&mut self) {
        let _uncounted = Uncounted::recording();
        foreign::exit_wholly(&self.span, &self.id);
    }
}

#[inline(never)]
fn look_up<S: Subscriber + for<'a> LookupSpan<'a>>(id: &Id, context: &Context<S>, visit: Visit) {
    let Some(span) = context.span(id) else { return };
    match span.extensions().get::<Extension>() {
        Some(extension) => visit(Some(&extension.span), id),
        None if selection::is_wanted(span.metadata()) => visit(None, id),
        None => {}
    }
}

#[inline(never)]
fn attach<S>(attributes: &Attributes, id: &Id, context: &Context<S>) -> Option<()>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    let _uncounted = Uncounted::recording();
    let (span, foreign) = (context.span(id)?, ForeignSpan::new(attributes)?);
    span.extensions_mut().replace(Extension { id: id.clone(), span: foreign });
    Some(())
}

// The Registry drops a span's extensions when it closes, which is what counts the call.
impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_register_dispatch(&self, dispatch: &Dispatch) {
        removed::recognise_recorders_by(Dispatch::is::<Self>, dispatch);
        global_filter::look_for_one_in(dispatch);
    }

    fn on_layer(&mut self, subscriber: &mut S) {
        self.interest = PerLayerInterest::register_with(subscriber);
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        self.interest.as_ref().map_or(Interest::always(), |own| own.register_callsite(metadata))
    }

    /// A filter on this layer would give the hint in its place.
    fn max_level_hint(&self) -> Option<LevelFilter> {
        global_filter::note_that_the_layer_has_no_filter();
        None
    }

    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        if id == TypeId::of::<Self>() {
            return Some(std::ptr::from_ref(self).cast());
        }
        self.interest.as_ref()?.downcast_raw(id)
    }

    #[inline]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if !handshake::accept(attributes) {
            attach(attributes, id, &context);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        foreign::on_record(id, values, |visit| look_up(id, &context, visit));
    }

    #[inline]
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        foreign::on_enter(id, |visit| look_up(id, &context, visit));
    }

    #[inline]
    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        foreign::on_exit(id, Some(Overhead::Call), |visit| look_up(id, &context, visit));
    }
}
