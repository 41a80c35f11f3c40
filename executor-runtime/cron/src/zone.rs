//! Turns wall-clock matches into instants, across changes of a zone's offset.

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
    tz::{AmbiguousOffset, TimeZone},
};

use crate::calendar::Calendar;

const SEARCH_YEARS: i16 = 100;
/// No zone has set its clocks back by more.
const LONGEST_REPEAT: SignedDuration = SignedDuration::from_hours(24);

/// The first fire after the Unix time `second`.
pub(crate) fn next_after(calendar: &Calendar, second: i64, zone: &TimeZone) -> Option<Timestamp> {
    let after = Timestamp::from_second(second).ok()?;
    let last_year = search_limit(zone.to_datetime(after));
    if calendar.every_hour() {
        by_elapsed_time(calendar, after, zone, last_year)
    } else {
        by_time_of_day(calendar, after, zone, last_year)
    }
}

fn search_limit(from: DateTime) -> i16 {
    (from.year() + SEARCH_YEARS).min(Date::MAX.year())
}

/// Fires at each instant at which the wall clock shows a match, however often it shows it.
fn by_elapsed_time(
    calendar: &Calendar,
    after: Timestamp,
    zone: &TimeZone,
    last_year: i16,
) -> Option<Timestamp> {
    let mut from = Timestamp::from_second(after.as_second() + 1).ok()?;
    loop {
        let offset = zone.to_offset(from);
        let fire = calendar
            .first_from(offset.to_datetime(from), last_year)
            .and_then(|wall| offset.to_timestamp(wall).ok());
        match (fire, next_change(zone, from)) {
            // The offset does not hold as far as the match: search again under the next one.
            (Some(fire), Some(change)) if change <= fire => from = change,
            // The last match has passed, but the clocks may be about to show it again.
            (None, Some(change)) if after.duration_until(change) <= LONGEST_REPEAT => from = change,
            _ => return fire,
        }
    }
}

/// Fires when the wall clock first reaches or passes a match.
fn by_time_of_day(
    calendar: &Calendar,
    after: Timestamp,
    zone: &TimeZone,
    last_year: i16,
) -> Option<Timestamp> {
    let mut from = zone
        .to_datetime(after)
        .checked_add(SignedDuration::from_secs(1))
        .ok()?;
    loop {
        let wall = calendar.first_from(from, last_year)?;
        match zone.to_ambiguous_timestamp(wall).offset() {
            AmbiguousOffset::Unambiguous { offset } => return offset.to_timestamp(wall).ok(),
            AmbiguousOffset::Gap { .. } if recurs_only_in_gaps(calendar, wall, zone) => {
                return None;
            }
            AmbiguousOffset::Gap { .. } => return first_reached(wall, zone),
            AmbiguousOffset::Fold { before, .. } => {
                let first_pass = before.to_timestamp(wall).ok()?;
                if first_pass > after {
                    return Some(first_pass);
                }
                from = before.to_datetime(next_change(zone, first_pass)?);
            }
        }
    }
}

/// Whether the matches lie in two or more gaps and nowhere else. With a year field all of them count,
/// past ones too, and otherwise those from `from` on.
pub(crate) fn recurs_only_in_gaps(calendar: &Calendar, from: DateTime, zone: &TimeZone) -> bool {
    let last_year = search_limit(from);
    let first_day = calendar.first_year().map(|year| Date::new(year, 1, 1));
    let mut from = first_day.and_then(Result::ok).map_or(from, DateTime::from);
    let mut gaps = 0;
    while let Some(wall) = calendar.first_from(from, last_year) {
        let AmbiguousOffset::Gap { after, .. } = zone.to_ambiguous_timestamp(wall).offset() else {
            return false;
        };
        let Some(end) = first_reached(wall, zone) else {
            break;
        };
        gaps += 1;
        from = after.to_datetime(end);
    }
    gaps > 1
}

/// When the wall clock first shows `wall`, or jumps past it.
pub(crate) fn first_reached(wall: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    match zone.to_ambiguous_timestamp(wall).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
            offset.to_timestamp(wall).ok()
        }
        // Read with the later offset, a skipped time lies just before the change.
        AmbiguousOffset::Gap { after, .. } => next_change(zone, after.to_timestamp(wall).ok()?),
    }
}

fn next_change(zone: &TimeZone, after: Timestamp) -> Option<Timestamp> {
    zone.following(after)
        .next()
        .map(|change| change.timestamp())
}
