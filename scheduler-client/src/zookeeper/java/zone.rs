//! ElasticJob knows time zones only as fixed offsets, written `GMT+08:00`.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

/// The offset of a zone that has no change of clocks ahead.
fn fixed_offset(zone: &TimeZone, now: Timestamp) -> Option<Offset> {
    let offset = zone.to_offset(now);
    let is_fixed = zone
        .following(now)
        .take(4)
        .all(|change| change.offset() == offset);
    is_fixed.then_some(offset)
}

/// `None` if Java could not follow the IANA zone `name`.
pub(crate) fn to_java(name: &str, now: Timestamp) -> Option<String> {
    spell(&TimeZone::get(name).ok()?, now)
}

/// Names the system's zone so that two nodes give the same name only if theirs agree.
pub(crate) fn of_system() -> String {
    let (zone, now) = (
        TimeZone::try_system().unwrap_or(TimeZone::UTC),
        Timestamp::now(),
    );
    let named = || {
        zone.iana_name()
            .map(str::to_owned)
            .or_else(|| std::env::var("TZ").ok())
    };
    spell(&zone, now)
        .or_else(named)
        .unwrap_or_else(|| "unnamed".to_owned())
}

fn spell(zone: &TimeZone, now: Timestamp) -> Option<String> {
    let minutes = fixed_offset(zone, now)?.seconds() / 60;
    let sign = if minutes < 0 { '-' } else { '+' };
    Some(format!(
        "GMT{sign}{:02}:{:02}",
        minutes.abs() / 60,
        minutes.abs() % 60
    ))
}

/// An IANA zone that keeps the offset that Java reads in `text`.
pub(crate) fn from_java(text: &str, now: Timestamp) -> Option<String> {
    let minutes = minutes(text)?;
    if minutes == 0 {
        // The one zone that needs no tzdata.
        return Some("UTC".to_owned());
    }
    // These names count westwards.
    let whole_hours = format!("Etc/GMT{:+}", -minutes / 60);
    let keeps_it = |name: &String| {
        let offset = TimeZone::get(name)
            .ok()
            .and_then(|zone| fixed_offset(&zone, now));
        offset.is_some_and(|offset| offset.seconds() == minutes * 60)
    };
    let others = || {
        jiff::tz::db()
            .available()
            .map(|name| name.to_string())
            .filter(keeps_it)
            .min()
    };
    Some(whole_hours).filter(keeps_it).or_else(others)
}

/// Reads `GMT`, `GMT+8`, `GMT+0530` and `GMT-03:30`.
fn minutes(text: &str) -> Option<i32> {
    let offset = text.trim().strip_prefix("GMT")?;
    let (sign, digits) = match offset.split_at_checked(1) {
        None if offset.is_empty() => return Some(0),
        Some(("+", digits)) => (1, digits),
        Some(("-", digits)) => (-1, digits),
        _ => return None,
    };
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at_checked(digits.len() - 2)?,
        None => (digits, "0"),
    };
    let (hours, minutes): (u8, u8) = (hours.parse().ok()?, minutes.parse().ok()?);
    (hours < 24 && minutes < 60).then(|| sign * (i32::from(hours) * 60 + i32::from(minutes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn now() -> Timestamp {
        "2026-01-01T00:00:00Z".parse().unwrap()
    }

    #[test]
    fn only_a_zone_without_daylight_saving_can_be_given_to_java() {
        assert_eq!(to_java("Asia/Shanghai", now()).unwrap(), "GMT+08:00");
        assert_eq!(to_java("Pacific/Marquesas", now()).unwrap(), "GMT-09:30");
        assert_eq!(to_java("Europe/Paris", now()), None);
    }

    #[test]
    fn every_spelling_of_an_offset_finds_a_zone_that_keeps_it() {
        for (written, meant) in [
            ("GMT", "GMT+00:00"),
            ("GMT+8", "GMT+08:00"),
            ("GMT-03:00", "GMT-03:00"),
            ("GMT+0530", "GMT+05:30"),
        ] {
            assert_eq!(
                to_java(&from_java(written, now()).unwrap(), now()).unwrap(),
                meant
            );
        }
        for written in ["Asia/Shanghai", "GMT+25", "GMT+01:07", "GMTé", "GMT+é1"] {
            assert_eq!(from_java(written, now()), None, "{written}");
        }
    }
}
