//! What becomes of events under `init()`, whose subscriber prints none.
//!
//! With tracing's feature `log`, events go to the `log` logger until a subscriber is installed. Ours
//! must not end that, so it passes them on. Any other event that a logger would show is lost, and
//! the first of those is told with the remedy.

use std::{
    fmt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use tracing::{Event, Level, Metadata, field::Field};

use crate::sys::{say, shielded};

pub const USE_THE_LAYER: &str = "for log lines and a profile, replace `mpiscope::init()` with \
    tracing-subscriber's `registry().with(mpiscope::layer()).with(fmt::layer()).init()`";

/// Whether tracing's own macros write to the `log` logger just now. tracing has no public way to ask;
/// its macros expand to this one.
fn tracing_logs() -> bool {
    tracing::if_log_enabled! { Level::ERROR, { true } else { false } }
}

/// Once for the process, which may also be one of many launches of a benchmark.
static HAS_TOLD_LOSS: AtomicBool = AtomicBool::new(false);

#[cfg(feature = "bench")]
pub fn consider_loss_told() {
    HAS_TOLD_LOSS.store(true, Relaxed);
}

pub struct Events {
    went_to_logger: bool,
    /// The least severe level that is missed. Loggers show `INFO` unless `RUST_LOG` asks for more.
    missed_level: Level,
}

impl Events {
    /// Call it before the subscriber is installed.
    pub fn new() -> Self {
        let filter = std::env::var("RUST_LOG").unwrap_or_default().to_lowercase();
        let asked = [("trace", Level::TRACE), ("debug", Level::DEBUG)];
        let asked = asked.into_iter().find(|(name, _)| filter.contains(name));
        Self {
            went_to_logger: tracing_logs(),
            missed_level: asked.map_or(Level::INFO, |(_, level)| level),
        }
    }

    /// Of the events that may ever be wanted. A logger can be installed at any time.
    pub fn finest_level(&self) -> Level {
        if self.went_to_logger { Level::TRACE } else { self.missed_level }
    }

    pub fn may_want(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() <= self.finest_level()
    }

    pub fn wants(&self, metadata: &Metadata) -> bool {
        match self.has_logger(metadata) {
            // With the feature `log-always`, tracing goes on writing to the logger itself.
            true => !tracing_logs() && log_level(metadata) <= log::max_level(),
            false => *metadata.level() <= self.missed_level && !HAS_TOLD_LOSS.load(Relaxed),
        }
    }

    pub fn take(&self, event: &Event) {
        let metadata = event.metadata();
        if self.has_logger(metadata) {
            pass_to_logger(event);
        } else if !HAS_TOLD_LOSS.swap(true, Relaxed) {
            let line = format!("{} {}: {}", metadata.level(), metadata.target(), Fields(event));
            shielded(|| {
                say(format_args!(
                    "warning: log lines are lost, as the subscriber of `mpiscope::init()` prints none and \
                     no other can be installed; {USE_THE_LAYER}. The first was: {line}"
                ))
            });
        }
    }

    /// A logger that turns records into events, as tracing-log's does, would only hand them back.
    fn has_logger(&self, metadata: &Metadata) -> bool {
        self.went_to_logger
            && log::max_level() != log::LevelFilter::Off
            && metadata.fields().field("log.target").is_none()
    }
}

fn pass_to_logger(event: &Event) {
    let (metadata, logger) = (event.metadata(), log::logger());
    let about =
        log::Metadata::builder().level(log_level(metadata)).target(metadata.target()).build();
    if logger.enabled(&about) {
        logger.log(
            &log::Record::builder()
                .metadata(about)
                .file(metadata.file())
                .line(metadata.line())
                .module_path(metadata.module_path())
                .args(format_args!("{}", Fields(event)))
                .build(),
        );
    }
}

fn log_level(metadata: &Metadata) -> log::Level {
    match *metadata.level() {
        Level::ERROR => log::Level::Error,
        Level::WARN => log::Level::Warn,
        Level::INFO => log::Level::Info,
        Level::DEBUG => log::Level::Debug,
        _ => log::Level::Trace,
    }
}

/// `the message key=value`, as tracing words an event for a logger.
struct Fields<'a>(&'a Event<'a>);

impl fmt::Display for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut result, mut gap) = (Ok(()), "");
        self.0.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            result = result.and_then(|()| match field.name() {
                "message" => write!(f, "{gap}{value:?}"),
                name => write!(f, "{gap}{name}={value:?}"),
            });
            gap = " ";
        });
        result
    }
}
