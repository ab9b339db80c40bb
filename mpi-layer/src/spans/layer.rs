//! The `tracing_subscriber::Layer`.
//!
//! It overrides none of `enabled`, `register_callsite` and `max_level_hint`, as those could silence
//! other layers.

use mpiscope_annotations::__profiler::handshake;
use mpiscope_core::recorder::Overhead;
use tracing::{
    Dispatch, Id, Subscriber,
    span::{Attributes, Record},
};
use tracing_subscriber::{layer::Context, registry::LookupSpan};

use super::{
    foreign::{self, ForeignSpan, Visit},
    removed,
    uncounted::Uncounted,
};

/// Records every span: as the MPI function that its field `mpi_id` names, or else as a region.
/// [`layer()`](crate::layer) makes one.
///
/// It filters nothing, so other layers see what they would see without it.
///
/// A span's state is kept with the span, so a layer that is reloaded goes on where the last one
/// stopped. Two at once count nothing twice, as the second entry of an open span is a repeat.
#[derive(Debug)]
pub struct Layer(pub(crate) ());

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
    visit(span.extensions().get::<Extension>().map(|extension| &extension.span), id);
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
        foreign::on_exit(id, Some(Overhead::Span), |visit| look_up(id, &context, visit));
    }
}
