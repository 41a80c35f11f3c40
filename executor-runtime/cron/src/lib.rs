//! Quartz and Unix cron expressions: parsing and fire times in any time zone.
//!
//! ```
//! use executor_cron::Cron;
//! use jiff::{Timestamp, tz::TimeZone};
//!
//! let cron: Cron = "0 30 2 * * ?".parse()?;
//! let berlin = TimeZone::get("Europe/Berlin")?;
//! let after: Timestamp = "2027-03-27T12:00:00Z".parse()?;
//!
//! // The clocks skip from 02:00 to 03:00 that night, so the job fires at 03:00.
//! assert_eq!(cron.next_after(after, &berlin), Some("2027-03-28T01:00:00Z".parse()?));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Form | Fields | Weekday numbers |
//! |---|---|---|
//! | Quartz | second, minute, hour, day, month, weekday, optional year; day or weekday is `?` | 1 is Sunday |
//! | Six fields without `?` | second, minute, hour, day, month, weekday; day or weekday is `*` | refused |
//! | Unix | minute, hour, day, month, weekday | 0 and 7 are Sunday |
//! | Alias | `@hourly`, `@daily`, `@midnight`, `@weekly`, `@monthly`, `@yearly`, `@annually` | |

mod calendar;
mod dates;
mod duration;
mod field;
mod limits;
mod parse;
mod zone;

use std::{fmt, iter::FusedIterator, str::FromStr, sync::Arc};

use jiff::{Timestamp, tz::TimeZone};

use crate::calendar::Calendar;
pub use crate::dates::{Days, Moment, end_of_day};
pub use crate::duration::{format_duration, parse_duration};
pub use crate::limits::{MAX_NAME_BYTES, MAX_SHARDS, is_job_name};

/// A parsed cron expression. It is cheap to clone and displays as it was written.
#[derive(Clone)]
pub struct Cron(Arc<Parsed>);

struct Parsed {
    text: Box<str>,
    calendar: Calendar,
    warnings: Box<[String]>,
}

impl Cron {
    /// The first fire time strictly after `after`, or `None` if there is none within a century.
    ///
    /// When the clocks change, a time of day that is skipped fires once as the gap ends, and one
    /// that is repeated fires the first time only. An expression that takes in every hour keeps
    /// its rhythm instead: it fires in both passes of a repeated hour and adds nothing for a gap.
    /// One that recurs only [in gaps](Self::recurs_only_in_gaps) never fires.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        zone::next_after(&self.0.calendar, whole_seconds(after), zone)
    }

    /// Whether the expression names times on several days after `after`, and the clocks skip every one.
    ///
    /// `0 30 2 ? 3 1#2` in New York is such an expression. As in Quartz, it never fires.
    pub fn recurs_only_in_gaps(&self, after: Timestamp, zone: &TimeZone) -> bool {
        let (calendar, from) = (&self.0.calendar, zone.to_datetime(after));
        zone::recurs_only_in_gaps(calendar, from, zone)
    }

    /// The fire times strictly after `after`, in order.
    pub fn iter_after(
        &self,
        after: Timestamp,
        zone: &TimeZone,
    ) -> impl FusedIterator<Item = Timestamp> + use<> {
        let (cron, zone) = (self.clone(), zone.clone());
        let first = cron.next_after(after, &zone);
        std::iter::successors(first, move |&last| cron.next_after(last, &zone))
    }

    /// The latest fire time that is after `after` and no later than `until`.
    ///
    /// The cost grows with the logarithm of the distance, however many fires lie between.
    pub fn latest_within(
        &self,
        after: Timestamp,
        until: Timestamp,
        zone: &TimeZone,
    ) -> Option<Timestamp> {
        let next =
            |second| zone::next_after(&self.0.calendar, second, zone).filter(|&fire| fire <= until);
        let mut latest = next(whole_seconds(after))?;
        // Nothing fires in (ceiling, until].
        let mut ceiling = whole_seconds(until);
        while latest.as_second() < ceiling {
            let middle = latest.as_second() + (ceiling - latest.as_second()) / 2;
            match next(middle) {
                Some(fire) => latest = fire,
                None => ceiling = middle,
            }
        }
        Some(latest)
    }

    /// Parts of the expression that are valid but may not do what their author meant, such as a
    /// step after a name, which Quartz ignores. Each is a sentence to show to the user.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The expression as it was written.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }
}

/// Rounds down, where `Timestamp::as_second` rounds towards 1970.
fn whole_seconds(time: Timestamp) -> i64 {
    time.as_second() - i64::from(time.subsec_nanosecond() < 0)
}

impl FromStr for Cron {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (calendar, warnings) = parse::expression(text)?;
        Ok(Self(Arc::new(Parsed {
            text: text.into(),
            calendar,
            warnings: warnings.into(),
        })))
    }
}

/// Two expressions are equal when they are written alike.
impl PartialEq for Cron {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Cron {}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cron").field(&self.as_str()).finish()
    }
}

/// Why an expression, a date or a duration was refused. The message names the fault and what to write.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);
