//! Numbers with three significant digits, in the unit that suits them.

const TIME_UNITS: [&str; 6] = ["ns", "µs", "ms", "s", "min", "h"];
const BYTE_UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

pub(super) fn starts_with_unit(text: &str) -> bool {
    let word = text.split(|it: char| !it.is_alphanumeric()).next().unwrap_or_default();
    TIME_UNITS.contains(&word) || BYTE_UNITS.contains(&word)
}

pub fn duration(ns: f64) -> String {
    const MINUTE: f64 = 60e9;
    match ns {
        ..999.5 => format!("{ns:.0} ns"),
        ..999.5e9 => scaled(ns, 1000.0, &TIME_UNITS[..4], " "),
        _ if ns < 120.0 * MINUTE => format!("{} min", digits(ns / MINUTE)),
        _ => format!("{} h", digits(ns / (60.0 * MINUTE))),
    }
}

pub fn bytes(bytes: f64) -> String {
    match bytes {
        ..999.5 => format!("{bytes:.0} B"),
        _ => scaled(bytes, 1024.0, &BYTE_UNITS, " "),
    }
}

pub fn rate(bytes_per_s: f64) -> String {
    format!("{}/s", bytes(bytes_per_s))
}

/// Exact below ten million.
pub fn count(count: u128) -> String {
    match count {
        ..10_000_000 => count.to_string(),
        _ => scaled(count as f64, 1000.0, &["", "k", "M", "G", "T", "P", "E"], ""),
    }
}

/// Of a fraction, where 1 is 100%.
pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

/// `1 rank`, `2 ranks`.
pub fn plural(count: impl Into<u128>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn scaled(mut value: f64, step: f64, units: &[&str], gap: &str) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    format!("{}{gap}{}", digits(value), units[unit])
}

fn digits(value: f64) -> String {
    match value {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        ..1e5 => format!("{value:.0}"),
        _ => format!("{value:.1e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_gives_a_fourth_digit() {
        let shown = [0.0, 999.4, 999.6, 9_996.0, 99_960.0, 999_600.0, 2.1e9, 1.2e12, 172.8e12]
            .map(duration);
        assert_eq!(
            shown,
            [
                "0 ns", "999 ns", "1.00 µs", "10.0 µs", "100 µs", "1.00 ms", "2.10 s", "20.0 min",
                "48.0 h"
            ]
        );
        assert_eq!(
            [8.0, 1000.0, 1024.0, 5.0 * 1073741824.0].map(bytes),
            ["8 B", "0.98 KiB", "1.00 KiB", "5.00 GiB"]
        );
        assert_eq!([9_999_999, 10_000_000].map(count), ["9999999", "10.0M"]);
    }
}
