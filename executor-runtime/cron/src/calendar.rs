//! What an expression matches on the wall clock, with no time zone involved.

use jiff::civil::{Date, DateTime, Time};

const SUNDAY: i8 = 0;
const SATURDAY: i8 = 6;

/// A set of numbers below 64.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bits(u64);

impl Bits {
    fn between(first: i8, last: i8) -> Self {
        Self((u64::MAX << first) & (u64::MAX >> (63 - last)))
    }

    pub(crate) fn insert(&mut self, value: u32) {
        self.0 |= 1 << value;
    }

    /// Inserts `first` to `last`, both included.
    pub(crate) fn insert_range(&mut self, first: u32, last: u32) {
        self.0 |= Self::between(first as i8, last as i8).0;
    }

    /// The members from `first` on, in order.
    fn starting_at(self, first: i8) -> impl Iterator<Item = i8> {
        let mut rest = self.0 & (u64::MAX << first);
        std::iter::from_fn(move || {
            let member = (rest != 0).then(|| rest.trailing_zeros() as i8);
            rest &= rest.wrapping_sub(1);
            member
        })
    }
}

/// `first`, `first + step` and so on, up to `last`.
#[derive(Clone, Copy)]
pub(crate) struct Progression {
    pub(crate) first: u32,
    pub(crate) last: u32,
    pub(crate) step: u32,
}

impl Progression {
    pub(crate) fn values(self) -> impl Iterator<Item = u32> {
        (self.first..=self.last).step_by(self.step as usize)
    }

    fn contains(self, value: u32) -> bool {
        (self.first..=self.last).contains(&value) && (value - self.first).is_multiple_of(self.step)
    }
}

/// What the day-of-month or the day-of-week field selects. Weekdays count from Sunday as 0.
#[derive(Clone, Copy)]
pub(crate) enum DayRule {
    Any,
    Dates(Bits),
    /// `15W`
    NearestWorkday(i8),
    /// `L`, `L-3`, `LW`, `L-3W`
    BeforeEnd {
        days: i8,
        workday: bool,
    },
    Weekdays(Bits),
    /// `FRI#3`
    NthWeekday {
        weekday: i8,
        nth: i8,
    },
    /// `FRIL`
    LastWeekday(i8),
}

/// The shape of one month.
#[derive(Clone, Copy)]
struct Month {
    length: i8,
    first_weekday: i8,
}

impl Month {
    fn weekday(self, day: i8) -> i8 {
        (self.first_weekday + day - 1).rem_euclid(7)
    }

    fn first(self, weekday: i8) -> i8 {
        1 + (weekday - self.first_weekday).rem_euclid(7)
    }

    /// As in Quartz, a Saturday just past the end of the month counts for the Friday before it.
    fn nearest_workday(self, day: i8) -> i8 {
        match self.weekday(day) {
            SATURDAY if day == 1 => day + 2,
            SATURDAY => day - 1,
            SUNDAY if day == self.length => day - 2,
            SUNDAY => day + 1,
            _ => day,
        }
    }
}

impl DayRule {
    /// The days selected, as bits. Some may lie outside the month.
    fn select(self, month: Month) -> u64 {
        const EVERY_SEVENTH: u64 = 1 | 1 << 7 | 1 << 14 | 1 << 21 | 1 << 28;
        match self {
            Self::Any => u64::MAX,
            Self::Dates(dates) => dates.0,
            Self::NearestWorkday(day) => 1 << month.nearest_workday(day),
            Self::BeforeEnd { days, workday } => match month.length - days {
                ..=0 => 0,
                day if workday => 1 << month.nearest_workday(day),
                day => 1 << day,
            },
            Self::Weekdays(weekdays) => weekdays.starting_at(0).fold(0, |days, weekday| {
                days | EVERY_SEVENTH << month.first(weekday)
            }),
            Self::NthWeekday { weekday, nth } => 1 << (month.first(weekday) + 7 * (nth - 1)),
            Self::LastWeekday(weekday) => {
                1 << (month.length - (month.length - month.first(weekday)) % 7)
            }
        }
    }
}

pub(crate) struct Calendar {
    pub(crate) seconds: Bits,
    pub(crate) minutes: Bits,
    pub(crate) hours: Bits,
    pub(crate) day_of_month: DayRule,
    pub(crate) day_of_week: DayRule,
    /// Whether one of the two day rules is enough, as in Unix cron. Otherwise both must hold.
    pub(crate) either_day: bool,
    pub(crate) months: Bits,
    /// Empty for every year.
    pub(crate) years: Box<[Progression]>,
}

impl Calendar {
    pub(crate) fn every_hour(&self) -> bool {
        self.hours.0 == Bits::between(0, 23).0
    }

    /// The earliest year that the expression names, if it names any.
    pub(crate) fn first_year(&self) -> Option<i16> {
        self.years.iter().map(|years| years.first as i16).min()
    }

    /// The first match at or after `from`, up to the end of `last_year`.
    pub(crate) fn first_from(&self, from: DateTime, last_year: i16) -> Option<DateTime> {
        let date = self.first_date(from.date(), last_year)?;
        let date = if date > from.date() {
            date
        } else if let Some(time) = self.first_time(from.time()) {
            return Some(date.to_datetime(time));
        } else {
            self.first_date(date.tomorrow().ok()?, last_year)?
        };
        Some(date.to_datetime(self.first_time(Time::midnight())?))
    }

    fn first_time(&self, from: Time) -> Option<Time> {
        self.hours.starting_at(from.hour()).find_map(|hour| {
            let from = if hour == from.hour() {
                from
            } else {
                Time::midnight()
            };
            self.minutes.starting_at(from.minute()).find_map(|minute| {
                let from_second = if minute == from.minute() {
                    from.second()
                } else {
                    0
                };
                let second = self.seconds.starting_at(from_second).next()?;
                Time::new(hour, minute, second, 0).ok()
            })
        })
    }

    fn first_date(&self, from: Date, last_year: i16) -> Option<Date> {
        let mut years = (from.year()..=last_year).filter(|&year| self.has_year(year));
        years.find_map(|year| {
            let from_month = if year == from.year() { from.month() } else { 1 };
            self.months.starting_at(from_month).find_map(|month| {
                let first = Date::new(year, month, 1).ok()?;
                let day = self.days(first).starting_at(from.max(first).day()).next()?;
                Date::new(year, month, day).ok()
            })
        })
    }

    fn has_year(&self, year: i16) -> bool {
        self.years.is_empty()
            || u32::try_from(year).is_ok_and(|year| self.years.iter().any(|p| p.contains(year)))
    }

    /// The matching days of the month that starts on `first`.
    fn days(&self, first: Date) -> Bits {
        let month = Month {
            length: first.days_in_month(),
            first_weekday: first.weekday().to_sunday_zero_offset(),
        };
        let by_date = self.day_of_month.select(month);
        let by_weekday = self.day_of_week.select(month);
        let days = if self.either_day {
            by_date | by_weekday
        } else {
            by_date & by_weekday
        };
        Bits(days & Bits::between(1, month.length).0)
    }
}
