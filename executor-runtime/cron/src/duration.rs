//! Durations as they are written in an attribute or a config file.

use std::time::Duration;

use crate::ParseError;

/// Parses `30s`, `30 s`, `1h30m` and the like, in any letter case. Only zero may go without a unit.
pub fn parse_duration(written: &str) -> Result<Duration, ParseError> {
    let written = written.trim();
    let problem = match written.parse::<f64>() {
        Ok(0.0) => return Ok(Duration::ZERO),
        Ok(number) if number > 0.0 && number.is_finite() => {
            format!(
                "{written} is ambiguous without a unit; write \"{written}s\" or \"{written}ms\""
            )
        }
        _ if written
            .split(|c: char| !c.is_alphabetic())
            .any(|unit| unit == "M") =>
        {
            format!("`M` in {written:?} is ambiguous; write `m` for minutes, or `months`")
        }
        _ => match humantime::parse_duration(&written.to_lowercase()) {
            Ok(duration) => return Ok(duration),
            Err(error) => {
                format!("{written:?} is not a duration such as \"30s\" or \"1h30m\": {error}")
            }
        },
    };
    Err(ParseError(problem))
}

/// Writes what [`parse_duration`] reads. The largest unit is the day, as months and years have no one length.
///
/// ```
/// # use executor_cron::{format_duration, parse_duration};
/// for text in ["0s", "1m 30s", "300d", "400d 1h 5ms"] {
///     assert_eq!(format_duration(parse_duration(text)?), text);
/// }
/// # Ok::<(), executor_cron::ParseError>(())
/// ```
pub fn format_duration(duration: Duration) -> String {
    const DAY: u64 = 24 * 3600;
    let days = duration.as_secs() / DAY;
    let rest = duration - Duration::from_secs(days * DAY);
    match (days, rest.is_zero()) {
        (0, _) => humantime::format_duration(rest).to_string(),
        (_, true) => format!("{days}d"),
        (_, false) => format!("{days}d {}", humantime::format_duration(rest)),
    }
}
