//! A time on a command line.

use std::time::Duration;

/// A bare number is in seconds, as criterion has it.
pub fn parse_time(text: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
    let seconds = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let time = seconds().or_else(|| humantime::parse_duration(text).ok());
    time.filter(|time| !time.is_zero() && *time <= LONGEST)
        .ok_or("expected a time such as 500ms or 30s")
}
