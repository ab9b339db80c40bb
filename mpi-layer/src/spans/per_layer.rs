//! Tells a Registry which spans our layer wants, without keeping any from other layers.
//!
//! A layer that says "never" silences all layers, and one that says "always" switches on every span
//! of every crate. Only a per-layer filter can say "not for me". But a [`Filtered`] layer panics once
//! it is reloaded, as the new one has no filter ID. So our layer borrows the one step that needs no
//! ID: the filter's say in a call site's interest. It skips unwanted spans itself.

use std::any::{TypeId, type_name};

use tracing::{Metadata, Subscriber, subscriber::Interest};
use tracing_subscriber::{
    Layer, Registry,
    filter::Filtered,
    layer::{Context, Filter, Identity, Layered},
    registry::LookupSpan,
};

use super::selection;

#[derive(Debug)]
struct WantedSpans;

impl Filter<Registry> for WantedSpans {
    fn enabled(&self, metadata: &Metadata<'_>, _: &Context<'_, Registry>) -> bool {
        selection::is_wanted(metadata)
    }

    fn callsite_enabled(&self, metadata: &'static Metadata<'static>) -> Interest {
        selection::interest(metadata)
    }
}

#[derive(Debug)]
pub struct PerLayerInterest(Filtered<Identity, WantedSpans, Registry>);

impl PerLayerInterest {
    /// `None` for a subscriber that may not take per-layer filters.
    pub fn register_with<S: Subscriber + for<'a> LookupSpan<'a>>(
        subscriber: &mut S,
    ) -> Option<Self> {
        is_registry_under_layers(type_name::<S>()).then(|| {
            subscriber.register_filter();
            Self(Filtered::new(Identity::new(), WantedSpans))
        })
    }

    pub fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        self.0.register_callsite(metadata)
    }

    /// A stack of layers finds its per-layer filters by a downcast to a private type.
    pub fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        // SAFETY: the pointer is only passed on, to a caller that has the same contract.
        unsafe { self.0.downcast_raw(id) }.filter(|_| id != TypeId::of::<Identity>())
    }
}

/// Other subscribers, such as that of `fmt().finish()`, panic in `register_filter`, and only the type
/// tells them apart. A name that can't be read here costs speed, and nothing else.
fn is_registry_under_layers(subscriber: &str) -> bool {
    let layered = type_name::<Layered<Identity, Registry>>().split('<').next().unwrap_or_default();
    let arguments = subscriber.strip_prefix(layered).and_then(|rest| rest.strip_prefix('<'));
    let Some(arguments) = arguments.and_then(|rest| rest.strip_suffix('>')) else {
        return subscriber == type_name::<Registry>();
    };
    let (arguments, mut depth) = (arguments.replace("->", ""), 0);
    let is_outermost_comma = |character| {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0
    };
    let inner = arguments.split(is_outermost_comma).nth(1);
    inner.is_some_and(|inner| is_registry_under_layers(inner.trim()))
}

#[cfg(test)]
mod tests {
    use std::any::type_name_of_val;

    use tracing_subscriber::{filter::LevelFilter, fmt, prelude::*, registry};

    use super::*;

    #[test]
    fn only_a_registry_is_asked_for_a_filter() {
        let stack = registry().with(fmt::layer().with_filter(LevelFilter::INFO)).with(fmt::layer());
        let finished = fmt().finish();
        assert!(is_registry_under_layers(type_name::<Registry>()));
        assert!(is_registry_under_layers(type_name_of_val(&stack)));
        assert!(!is_registry_under_layers(type_name_of_val(&finished)));
        assert!(!is_registry_under_layers(type_name_of_val(&finished.with(fmt::layer()))));
    }
}
