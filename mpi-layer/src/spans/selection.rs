//! Which spans the recorder wants. tracing keeps the answer in each call site, so that a span which
//! nobody wants is never made.

use tracing::{Metadata, subscriber::Interest};

use mpiscope_annotations::__private::AnnotationSite;

use super::operation_fields::OperationFields;
use crate::state::switches;

/// Annotations and operations count whatever `MPISCOPE_SPANS` says.
pub fn is_wanted(metadata: &Metadata) -> bool {
    metadata.is_span()
        && switches::level() > 0
        && (switches::is_span_chosen(metadata)
            || OperationFields::are_in(metadata)
            || AnnotationSite::owns(metadata))
}

pub fn interest(metadata: &Metadata) -> Interest {
    if is_wanted(metadata) { Interest::always() } else { Interest::never() }
}
