//! The `tracing_subscriber::Layer`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tracing::{
    Id, Subscriber,
    span::{Attributes, Record},
};
use tracing_subscriber::{layer::Context, registry::LookupSpan};

use super::{
    foreign::{self, ForeignSpan},
    handshake,
};

/// Records every span: as the MPI function that its field `mpi_id` names, or else as a region.
/// [`layer()`](crate::layer) makes one.
///
/// It filters nothing, so other layers see what they would see without it.
#[derive(Debug)]
pub struct Layer {
    /// Keeps a subscriber with two of these from counting twice.
    serial: usize,
}

struct Extension {
    layer: usize,
    span: ForeignSpan,
}

impl Layer {
    pub(crate) fn new() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        Self { serial: MADE.fetch_add(1, Relaxed) }
    }

    #[inline(never)]
    fn visit<S>(&self, id: &Id, context: &Context<'_, S>, visit: &dyn Fn(Option<&ForeignSpan>, &Id))
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        let Some(span) = context.span(id) else { return };
        match span.extensions().get::<Extension>() {
            Some(extension) if extension.layer == self.serial => visit(Some(&extension.span), id),
            Some(_) => {}
            None => visit(None, id),
        }
    }

    #[inline(never)]
    fn attach<S>(
        &self,
        attributes: &Attributes<'_>,
        id: &Id,
        context: &Context<'_, S>,
    ) -> Option<()>
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        let (span, foreign) = (context.span(id)?, ForeignSpan::new(attributes)?);
        span.extensions_mut().replace(Extension { layer: self.serial, span: foreign });
        Some(())
    }
}

// The Registry drops a span's extensions when it closes, which is what counts the call.
impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    #[inline]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if !handshake::accept(attributes) {
            self.attach(attributes, id, &context);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if !handshake::is_handled(id)
            && let Some(fields) = foreign::fields_in(values)
        {
            self.visit(id, &context, &|span, id| foreign::record(span, id, fields));
        }
    }

    #[inline]
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if !handshake::is_handled(id) {
            self.visit(id, &context, &foreign::enter);
        }
    }

    #[inline]
    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        if !handshake::is_handled(id) {
            self.visit(id, &context, &foreign::exit);
        }
    }
}
