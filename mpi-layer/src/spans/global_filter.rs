//! Notices a global filter that keeps other crates' spans from our layer.
//!
//! Such a span leaves no sign, as tracing never makes it. So a new subscriber is asked about spans
//! that don't exist: one of an unknown crate, and one of each target that `RUST_LOG` names.

use std::sync::{
    LazyLock, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use tracing::{Dispatch, Level, Metadata};
use tracing_core::{callsite::DefaultCallsite, field::FieldSet, identify_callsite, metadata::Kind};

use super::selection;

const MOST_TARGETS: usize = 32;

static CALLSITE: DefaultCallsite = DefaultCallsite::new(&OF_ANY_CRATE);
static OF_ANY_CRATE: Metadata = probe("_");
static OF_NAMED_TARGETS: LazyLock<Vec<Metadata>> = LazyLock::new(|| {
    let directives = std::env::var("RUST_LOG").unwrap_or_default().leak();
    let targets = directives.split(',').filter_map(|one| Some(one.split_once('=')?.0.trim()));
    targets.filter(|target| !target.contains('[')).take(MOST_TARGETS).map(probe).collect()
});

static FIRST_DROPPED: OnceLock<&Metadata> = OnceLock::new();
/// A filter on our layer alone drops these spans too, but then the user has meant it.
static HAS_NO_OWN_FILTER: AtomicBool = AtomicBool::new(false);

const fn probe(target: &'static str) -> Metadata<'static> {
    let fields = FieldSet::new(&[], identify_callsite!(&CALLSITE));
    Metadata::new("mpiscope probe", target, Level::INFO, None, None, None, fields, Kind::SPAN)
}

pub fn look_for_one_in(dispatch: &Dispatch) {
    let mut probes = [&OF_ANY_CRATE].into_iter().chain(&*OF_NAMED_TARGETS);
    let is_dropped = |probe: &&'static Metadata| {
        selection::is_wanted(probe) && dispatch.register_callsite(probe).is_never()
    };
    if let Some(dropped) = probes.find(is_dropped) {
        let _ = FIRST_DROPPED.set(dropped);
    }
}

pub fn note_that_the_layer_has_no_filter() {
    HAS_NO_OWN_FILTER.store(true, Relaxed);
}

pub fn warning() -> Option<String> {
    let dropped = FIRST_DROPPED.get().filter(|_| HAS_NO_OWN_FILTER.load(Relaxed))?;
    let whose = match dropped.target() {
        target if target == OF_ANY_CRATE.target() => "crates that it doesn't name".into(),
        target => format!("`{target}`"),
    };
    Some(format!(
        "a global tracing filter (such as an EnvFilter set by RUST_LOG) drops the INFO spans of {whose}, so \
         their time counts for the region around them; put the filter on the logging layer alone, as in \
         `fmt::layer().with_filter(filter)`"
    ))
}
