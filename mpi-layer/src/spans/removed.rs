//! Notices regions whose spans never reach the recorder, and says why.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use tracing::{Level, Metadata, level_filters::STATIC_MAX_LEVEL};

/// Whether `init()` or `layer()` has been called, so that spans should arrive.
static EXPECTED: AtomicBool = AtomicBool::new(false);
static FIRST_REMOVED: OnceLock<&'static Metadata<'static>> = OnceLock::new();

pub fn expect_spans() {
    EXPECTED.store(true, Relaxed);
}

/// Called for a span that did not arrive. Says whether it should have.
pub(super) fn note_if_expected(site: &'static Metadata<'static>) -> bool {
    let is_expected = EXPECTED.load(Relaxed);
    if is_expected {
        FIRST_REMOVED.get_or_init(|| site);
    }
    is_expected
}

pub fn warning() -> Option<String> {
    let site = FIRST_REMOVED.get()?;
    let (name, module) = (site.name(), site.target());
    let package = module.split("::").next().unwrap_or(module);
    Some(if Level::INFO > STATIC_MAX_LEVEL {
        format!(
            "regions such as `{name}` are missing: a `max_level_*` or `release_max_level_*` feature of tracing \
             filters out INFO spans at compile time; `cargo tree -e features -i tracing` shows which crate sets it"
        )
    } else if !tracing::dispatcher::has_been_set() {
        format!(
            "regions such as `{name}` are missing: add `mpiscope::layer()` to a subscriber, and install that"
        )
    } else {
        format!(
            "regions such as `{name}` are missing: a tracing filter (such as an EnvFilter set by RUST_LOG) kept them \
             from mpiscope's layer; put the filter on the logging layer alone, as in \
             `fmt::layer().with_filter(filter)`, or let `{package}=info` through"
        )
    })
}
