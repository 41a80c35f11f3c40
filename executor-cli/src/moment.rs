//! Times as people type them.

use executor_cron::{Moment, parse_duration};
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Reads a date or a time, in `zone` unless it has an offset, or else how long ago.
pub(crate) fn parse(written: &str, zone: &TimeZone) -> Result<Timestamp, String> {
    if let Ok(moment) = written.parse::<Moment>() {
        return Ok(moment.first(zone));
    }
    let ago = parse_duration(written).ok();
    ago.and_then(|ago| Timestamp::now().checked_sub(ago).ok())
        .ok_or_else(|| {
            "write a time such as \"2027-03-01 02:00\" or 2027-03-01T02:00:00Z, or how long ago, such as 2h".into()
        })
}
