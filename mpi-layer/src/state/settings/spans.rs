//! Which spans of other crates are recorded: `MPISCOPE_SPANS`.

use serde::{Deserialize, Serialize};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;

pub const DIRECTIVES: &str = "levels and targets, such as info or warn,my_solver=debug";

/// Directives that [`Targets`] can parse. They are text, so that they can travel between ranks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpanChoice(String);

impl SpanChoice {
    /// `Targets` would take a space for part of a name, and an empty directive for a level.
    pub fn parse(text: &str) -> Option<Self> {
        let text: String = text.split_whitespace().collect();
        let text = Vec::from_iter(text.split(',').filter(|one| !one.is_empty())).join(",");
        (!text.is_empty() && text.parse::<Targets>().is_ok()).then_some(Self(text))
    }

    pub fn targets(choice: Option<&Self>) -> Targets {
        let chosen = choice.and_then(|choice| choice.0.parse().ok());
        chosen.unwrap_or_else(|| Targets::new().with_default(LevelFilter::INFO))
    }
}
