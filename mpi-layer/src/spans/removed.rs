//! Notices regions whose spans never reach the recorder, and says why.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use mpiscope_annotations::__profiler::Site;
use tracing::{
    Dispatch, Level, dispatcher, level_filters::STATIC_MAX_LEVEL, subscriber::NoSubscriber,
};

use super::{events::USE_THE_LAYER, global_filter};

/// Whether `init()` or `layer()` has been called, so that spans should arrive.
static EXPECTED: AtomicBool = AtomicBool::new(false);
/// Tells whether a subscriber feeds the recorder. Unset if ours hides its type, as under `reload`.
static RECORDS: OnceLock<fn(&Dispatch) -> bool> = OnceLock::new();
static FIRST_REMOVED: OnceLock<(&'static Site, Cause)> = OnceLock::new();
static HAS_SECOND_SUBSCRIBER: AtomicBool = AtomicBool::new(false);

enum Cause {
    MaxLevelFeature,
    NoSubscriber,
    AnotherSubscriber,
    Filter,
    FilterOrAnotherSubscriber,
}

impl Cause {
    /// Only the thread that lost the span can tell, and only then.
    fn of_this_thread() -> Self {
        if Level::INFO > STATIC_MAX_LEVEL {
            return Self::MaxLevelFeature;
        }
        dispatcher::get_default(|current| match RECORDS.get().map(|records| records(current)) {
            _ if current.is::<NoSubscriber>() => Self::NoSubscriber,
            Some(false) => Self::AnotherSubscriber,
            Some(true) => Self::Filter,
            None => Self::FilterOrAnotherSubscriber,
        })
    }
}

pub fn expect_spans() {
    EXPECTED.store(true, Relaxed);
}

pub fn are_spans_expected() -> bool {
    EXPECTED.load(Relaxed)
}

/// Takes the test if it passes for `ours`, a subscriber that does feed the recorder.
pub(super) fn recognise_recorders_by(test: fn(&Dispatch) -> bool, ours: &Dispatch) {
    if test(ours) {
        RECORDS.get_or_init(|| test);
    }
}

/// Called for a span that did not arrive. Says whether it should have.
pub(super) fn note_if_expected(site: &'static Site) -> bool {
    let is_expected = are_spans_expected();
    if is_expected && FIRST_REMOVED.get().is_none() {
        let _ = FIRST_REMOVED.set((site, Cause::of_this_thread()));
    }
    is_expected
}

pub(super) fn note_second_subscriber() {
    HAS_SECOND_SUBSCRIBER.store(true, Relaxed);
}

/// Whether it was meant for a scope can't be seen, unless an annotation ran in that.
fn second_subscriber() -> Option<String> {
    HAS_SECOND_SUBSCRIBER.load(Relaxed).then(|| {
        format!(
            "the program made a tracing subscriber after `mpiscope::init()`, which can't be installed as the \
             global one and so prints no log lines outside a scope of its own; {USE_THE_LAYER}"
        )
    })
}

pub fn warning() -> Option<String> {
    let Some((site, cause)) = FIRST_REMOVED.get() else {
        return global_filter::warning().or_else(second_subscriber);
    };
    let (name, module) = (site.name.read(), site.module.read());
    let package = module.split("::").next().unwrap_or(&module);
    let filter = format!(
        "a tracing filter (such as an EnvFilter set by RUST_LOG) kept them from mpiscope's layer; put the filter \
         on the logging layer alone, as in `fmt::layer().with_filter(filter)`, or let `{package}=info` through"
    );
    let another = "they ran under a subscriber without mpiscope's layer, such as a scoped subscriber from \
         `with_default` or `set_default`; add `mpiscope::layer()` to that one too";
    let reason = match cause {
        Cause::MaxLevelFeature => {
            "a `max_level_*` or `release_max_level_*` feature of tracing filters out INFO spans at compile \
             time; `cargo tree -e features -i tracing` shows which crate sets it"
        }
        Cause::NoSubscriber => {
            "their thread had no subscriber; add `mpiscope::layer()` to one and install it with `.init()`, as a \
             scoped subscriber from `with_default` or `set_default` covers only its own thread and scope"
        }
        Cause::AnotherSubscriber => another,
        Cause::Filter => &filter,
        Cause::FilterOrAnotherSubscriber => &format!("either {filter}; or {another}"),
    };
    Some(format!("regions such as `{name}` are missing: {reason}"))
}
