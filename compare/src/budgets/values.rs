//! The quantities of a budgets file. A bare number is taken only where it can mean one thing.

use serde::Deserialize;
use toml::Value;

/// `"5%"`, as a fraction, or `"off"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Allowance(pub Option<f64>);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct CountLimit(pub f64);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct ByteLimit(pub f64);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Nanoseconds(pub f64);

impl TryFrom<Value> for Allowance {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        if value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("off")) {
            return Ok(Self(None));
        }
        let percent = value.as_str().and_then(|text| text.trim().strip_suffix('%'));
        let percent = percent.and_then(|number| number.trim().parse().ok()).filter(is_amount);
        let fraction =
            percent.ok_or(r#"expected a percentage, such as "5%" or "2.5%", or "off""#)? / 100.0;
        Ok(Self(Some(fraction)))
    }
}

impl TryFrom<Value> for CountLimit {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        number(&value).map(Self).ok_or("expected a number of at least 0, without quotes")
    }
}

impl TryFrom<Value> for ByteLimit {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let with_unit =
            || Some(value.as_str()?.trim().parse::<bytesize::ByteSize>().ok()?.0 as f64);
        let bytes = number(&value).or_else(with_unit);
        bytes.map(Self).ok_or(r#"expected a number of bytes, such as 4096 or "4 KiB""#)
    }
}

impl TryFrom<Value> for Nanoseconds {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        // The Greek letter looks like the micro sign, and keyboards give either.
        let text = value.as_str().map(|text| text.replace(['µ', 'μ'], "u"));
        let time = text.and_then(|text| humantime::parse_duration(&text).ok());
        let time = time.ok_or(r#"expected a time with its unit, such as "1.5ms" or "80us""#)?;
        Ok(Self(time.as_nanos() as f64))
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64)).filter(is_amount)
}

fn is_amount(number: &f64) -> bool {
    number.is_finite() && *number >= 0.0
}
