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
