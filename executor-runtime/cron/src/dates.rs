//! The dates that bound a schedule, and the days that it leaves out.

use std::str::FromStr;

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use crate::{ParseError, field::WEEKDAYS};

/// Has every day that any year has.
const LEAP_YEAR: i16 = 2000;

/// A date, a date and time on a zone's wall clock, or an instant with its own offset.
///
/// It reads `2027-03-01`, `2027-03-01 02:30` and `2027-03-01T02:30:00+01:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment(Written);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Written {
    Day(Date),
    Wall(DateTime),
    Instant(Timestamp),
}

impl Moment {
    /// When it begins. A time that the clocks skip or repeat is read as in a cron expression.
    pub fn first(self, zone: &TimeZone) -> Timestamp {
        match self.0 {
            Written::Day(day) => first_reached(day.into(), zone),
            Written::Wall(wall) => first_reached(wall, zone),
            Written::Instant(instant) => instant,
        }
    }

    /// Its last instant, which for a date is the end of that day.
    pub fn last(self, zone: &TimeZone) -> Timestamp {
        match self.0 {
            Written::Day(day) => end_of_day(day, zone),
            _ => self.first(zone),
        }
    }
}

fn first_reached(wall: DateTime, zone: &TimeZone) -> Timestamp {
    let end_of_range = match wall.year() {
        ..0 => Timestamp::MIN,
        _ => Timestamp::MAX,
    };
    crate::zone::first_reached(wall, zone).unwrap_or(end_of_range)
}

/// The last instant of `day` in `zone`.
pub fn end_of_day(day: Date, zone: &TimeZone) -> Timestamp {
    day.tomorrow()
        .ok()
        .and_then(|next| crate::zone::first_reached(next.into(), zone))
        .and_then(|midnight| Timestamp::from_nanosecond(midnight.as_nanosecond() - 1).ok())
        .unwrap_or(Timestamp::MAX)
}

impl FromStr for Moment {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        if let Ok(instant) = text.parse() {
            return Ok(Self(Written::Instant(instant)));
        }
        // jiff would read past a zone in brackets, and ignore it.
        let wall = text.parse::<DateTime>().ok();
        match wall.filter(|_| !text.contains('[')) {
            Some(wall) if text.contains([' ', 'T', 't']) => Ok(Self(Written::Wall(wall))),
            Some(wall) => Ok(Self(Written::Day(wall.date()))),
            None => Err(ParseError(format!(
                "{text:?} is not a date that exists; write it as \"2027-03-01\", \
                 \"2027-03-01 02:30\" or \"2027-03-01T02:30:00+01:00\""
            ))),
        }
    }
}

/// Some days of the calendar: `2027-12-24`, `12-25` of every year, `SAT`, or a range of any of these
/// such as `12-24..01-02`, which includes both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Days {
    first: Day,
    last: Day,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
enum Day {
    Date(Date),
    /// Month and day.
    Yearly(i8, i8),
    /// From Sunday as 0.
    Weekly(i8),
}

impl Days {
    /// Whether `date` is one of them.
    pub fn contains(&self, date: Date) -> bool {
        let day = match self.first {
            Day::Date(_) => Day::Date(date),
            Day::Yearly(..) => Day::Yearly(date.month(), date.day()),
            Day::Weekly(_) => Day::Weekly(date.weekday().to_sunday_zero_offset()),
        };
        if self.first <= self.last {
            self.first <= day && day <= self.last
        } else {
            self.first <= day || day <= self.last
        }
    }
}

impl Day {
    fn read(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_uppercase();
        let named = |name: &&str| text.len() >= 3 && name.starts_with(&text);
        if let Some(weekday) = WEEKDAYS.iter().position(named) {
            return Some(Self::Weekly(weekday as i8));
        }
        match text.split('-').collect::<Vec<_>>()[..] {
            [month, day] => {
                let date = Date::new(LEAP_YEAR, month.parse().ok()?, day.parse().ok()?).ok()?;
                Some(Self::Yearly(date.month(), date.day()))
            }
            [year, month, day] if year.len() == 4 => {
                let date = Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?);
                date.ok().map(Self::Date)
            }
            _ => None,
        }
    }
}

impl FromStr for Days {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        let problem = match (Day::read(first), Day::read(last)) {
            (Some(Day::Date(first)), Some(Day::Date(last))) if last < first => {
                format!("runs backwards; write \"{last}..{first}\"")
            }
            (Some(first), Some(last))
                if std::mem::discriminant(&first) == std::mem::discriminant(&last) =>
            {
                return Ok(Self { first, last });
            }
            _ => "is not a day; write a date (\"2027-12-24\"), a month and day (\"12-25\"), a \
                  weekday (\"SAT\"), or a range of one of these (\"12-24..12-26\")"
                .to_owned(),
        };
        Err(ParseError(format!("{text:?} {problem}")))
    }
}
