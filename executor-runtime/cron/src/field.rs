//! Reads one field: lists, ranges, steps, names, and `L`, `W` and `#` in the day fields.

use crate::{
    ParseError,
    calendar::{Bits, DayRule, Progression},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Quartz,
    /// Six fields without `?`: only what Quartz and Spring would read alike.
    Common,
    Unix,
}

#[derive(PartialEq)]
pub(crate) struct Field {
    name: &'static str,
    min: u32,
    max: u32,
    /// After how many values the field starts again; years never do.
    period: Option<u32>,
    max_step: u32,
    /// The names of the values from `min` on.
    names: &'static [&'static str],
}

const fn cyclic(name: &'static str, min: u32, max: u32) -> Field {
    Field {
        name,
        min,
        max,
        period: Some(max - min + 1),
        max_step: max,
        names: &[],
    }
}

pub(crate) const SECOND: Field = cyclic("second", 0, 59);
pub(crate) const MINUTE: Field = cyclic("minute", 0, 59);
pub(crate) const HOUR: Field = cyclic("hour", 0, 23);
const DAY_OF_MONTH: Field = cyclic("day-of-month", 1, 31);
#[rustfmt::skip]
pub(crate) const MONTH: Field = Field {
    names: &[
        "JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE",
        "JULY", "AUGUST", "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER",
    ],
    ..cyclic("month", 1, 12)
};
#[rustfmt::skip]
pub(crate) const WEEKDAYS: &[&str] =
    &["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"];
const DAY_OF_WEEK: Field = Field {
    names: WEEKDAYS,
    ..cyclic("day-of-week", 1, 7)
};
/// Sunday is both 0 and 7.
const UNIX_DAY_OF_WEEK: Field = Field {
    min: 0,
    ..DAY_OF_WEEK
};
const YEAR: Field = Field {
    period: None,
    ..cyclic("year", 0, 9999)
};
/// Where a step in the year field starts counting.
const FIRST_YEAR: u32 = 1970;
const ABBREVIATION: usize = 3;

impl Field {
    /// How far `value` is into the field's cycle. A reversed range counts on past `max`.
    fn position(&self, value: u32) -> u32 {
        (value - self.min) % self.period.unwrap_or(u32::MAX)
    }

    fn is_weekday(&self) -> bool {
        self.name == DAY_OF_WEEK.name
    }

    fn valid_values(&self) -> String {
        let numbers = format!("a number from {} to {}", self.min, self.max);
        match self.names {
            [first, .., last] => {
                let (first, last) = (&first[..ABBREVIATION], &last[..ABBREVIATION]);
                format!("{numbers} or a name from {first} to {last}")
            }
            _ => numbers,
        }
    }
}

/// A problem with a field and its remedy, before the field's name and text are put in front.
type Problem = String;

pub(crate) struct Reader {
    dialect: Dialect,
    warnings: Vec<String>,
}

impl Reader {
    pub(crate) fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn into_warnings(self) -> Vec<String> {
        self.warnings
    }

    pub(crate) fn set(&mut self, field: &Field, text: &str) -> Result<Bits, ParseError> {
        self.read(field, text, |reader, text| {
            reader.bits(field, text, field.min)
        })
    }

    pub(crate) fn years(&mut self, text: &str) -> Result<Box<[Progression]>, ParseError> {
        self.read(&YEAR, text, |reader, text| {
            let mut years = Vec::new();
            if text != "*" {
                reader.list(&YEAR, text, |item| years.push(item))?;
            }
            Ok(years.into())
        })
    }

    pub(crate) fn day_of_month(&mut self, text: &str) -> Result<DayRule, ParseError> {
        self.read(&DAY_OF_MONTH, text, |reader, text| {
            if matches!(text, "*" | "?") {
                return Ok(DayRule::Any);
            }
            if !text.contains(['L', 'W']) {
                return reader.bits(&DAY_OF_MONTH, text, 1).map(DayRule::Dates);
            }
            let (day, workday) = text
                .strip_suffix('W')
                .map_or((text, false), |day| (day, true));
            let offset = if day == "L" {
                Some("0")
            } else {
                day.strip_prefix("L-")
            };
            match (offset.and_then(number), number(day)) {
                (Some(days @ ..=30), _) => Ok(DayRule::BeforeEnd {
                    days: days as i8,
                    workday,
                }),
                (_, Some(day @ 1..=31)) => Ok(DayRule::NearestWorkday(day as i8)),
                _ => Err(
                    "L and W stand alone, outside any list or range; write L, LW, \
                    L-1 to L-30, L-1W to L-30W, or 1W to 31W"
                        .into(),
                ),
            }
        })
    }

    pub(crate) fn day_of_week(&mut self, text: &str) -> Result<DayRule, ParseError> {
        let field = match self.dialect {
            Dialect::Unix => &UNIX_DAY_OF_WEEK,
            _ => &DAY_OF_WEEK,
        };
        self.read(field, text, |reader, text| match text {
            "*" | "?" => Ok(DayRule::Any),
            "L" if reader.dialect == Dialect::Quartz => {
                reader.bits(field, "SAT", 0).map(DayRule::Weekdays)
            }
            _ if text.contains(['L', '#']) => reader.weekday_of_month(field, text),
            _ => reader.bits(field, text, 0).map(DayRule::Weekdays),
        })
    }

    /// Runs `read` on the field in capitals, and names the field in whatever it has to say.
    fn read<T>(
        &mut self,
        field: &Field,
        text: &str,
        read: impl FnOnce(&mut Self, &str) -> Result<T, Problem>,
    ) -> Result<T, ParseError> {
        let label = |problem: &str| format!("{} {text:?}: {problem}", field.name);
        let earlier = self.warnings.len();
        let result = match text.bytes().any(|byte| byte.is_ascii_lowercase()) {
            true => read(self, &text.to_ascii_uppercase()),
            false => read(self, text),
        };
        for warning in &mut self.warnings[earlier..] {
            *warning = label(warning);
        }
        result.map_err(|problem| ParseError(label(&problem)))
    }

    fn weekday_of_month(&mut self, field: &Field, text: &str) -> Result<DayRule, Problem> {
        const FORMS: &str = "L and # follow a single weekday, outside any list or range; write \
            FRIL for the month's last Friday, or FRI#1 to FRI#5";
        let (day, nth) = match (text.split_once('#'), text.strip_suffix('L')) {
            (Some((day, nth)), _) => match number(nth) {
                Some(nth @ 1..=5) => (day, Some(nth as i8)),
                _ => return Err(FORMS.into()),
            },
            (None, Some(day)) => (day, None),
            (None, None) => return Err(FORMS.into()),
        };
        if day.is_empty() || day.contains([',', '-', '/', '*']) {
            return Err(FORMS.into());
        }
        let weekday = field.position(self.value(field, day)?) as i8;
        self.note_long_name(day);
        Ok(match nth {
            Some(nth) => DayRule::NthWeekday { weekday, nth },
            None => DayRule::LastWeekday(weekday),
        })
    }

    /// The values that `text` lists, renumbered so that the field's lowest is `base`.
    fn bits(&mut self, field: &Field, text: &str, base: u32) -> Result<Bits, Problem> {
        let mut bits = Bits::default();
        self.list(field, text, |item| {
            let (first, last) = (field.position(item.first), field.position(item.last));
            if item.step == 1 && last.checked_sub(first) == Some(item.last - item.first) {
                return bits.insert_range(base + first, base + last);
            }
            for value in item.values() {
                bits.insert(base + field.position(value));
            }
        })?;
        Ok(bits)
    }

    /// Gives each item of a list to `take`.
    fn list(
        &mut self,
        field: &Field,
        text: &str,
        mut take: impl FnMut(Progression),
    ) -> Result<(), Problem> {
        // Quartz lets a stray comma pass.
        let mut items = text.split(',').filter(|item| !item.is_empty()).peekable();
        if items.peek().is_none() {
            return Err(format!("the list is empty; write {}", field.valid_values()));
        }
        items.try_for_each(|item| self.item(field, item).map(&mut take))
    }

    /// One of `*`, `a` or `a-b`, with or without a step.
    fn item(&mut self, field: &Field, item: &str) -> Result<Progression, Problem> {
        let (range, step) = item
            .split_once('/')
            .map_or((item, None), |(r, s)| (r, Some(s)));
        let (first, last) = match (range, range.split_once('-')) {
            ("*" | "", _) if *field == YEAR => (FIRST_YEAR, field.max),
            ("*" | "", _) => (field.min, field.max),
            (_, Some((first, last))) => self.range(field, first, last)?,
            (_, None) => {
                let first = self.value(field, range)?;
                let ignores_step = self.dialect == Dialect::Quartz && is_name(range);
                (
                    first,
                    if step.is_none() || ignores_step {
                        first
                    } else {
                        field.max
                    },
                )
            }
        };
        if *field == YEAR && last < FIRST_YEAR {
            self.warnings.push(format!(
                "{range} is long past; write all four digits of a year"
            ));
        }
        let step = match step {
            Some(step) => self.step(field, range, step)?,
            None => 1,
        };
        Ok(Progression { first, last, step })
    }

    fn range(&mut self, field: &Field, first: &str, last: &str) -> Result<(u32, u32), Problem> {
        let (from, to) = (self.value(field, first)?, self.value(field, last)?);
        if self.dialect == Dialect::Quartz && is_name(first) != is_name(last) {
            return Err("a range cannot mix a name and a number; write two names".into());
        }
        self.note_long_name(first);
        match field.period {
            _ if from <= to => Ok((from, to)),
            Some(period) => Ok((from, to + period)),
            None => Err(format!("the range runs backwards; write {to}-{from}")),
        }
    }

    /// The step that takes effect when `range` is followed by `/text`.
    fn step(&mut self, field: &Field, range: &str, text: &str) -> Result<u32, Problem> {
        const FIRST_VALUE_ONLY: u32 = u32::MAX;
        let max = match (self.dialect, field.period) {
            // `*/60` and `*/24` are common in crontabs, and do what they say.
            (Dialect::Unix, Some(period)) => period,
            _ => field.max_step,
        };
        let remedy = || format!("write a step from 1 to {max}");
        let Some(step) = number(text) else {
            return Err(format!("{text:?} is not a step; {}", remedy()));
        };
        let quartz = self.dialect == Dialect::Quartz;
        let (effective, warning) = match step {
            _ if self.dialect == Dialect::Common && (is_name(range) || field.is_weekday()) => {
                return Err("Spring and Quartz read this step differently; list the names".into());
            }
            _ if quartz && is_name(range) => (
                1,
                "a step after a name is ignored, as in Quartz; write numbers or list the names",
            ),
            _ if (1..=max).contains(&step) => return Ok(step),
            0 if quartz && matches!(range, "*" | "") => {
                (1, "a step of 0 is ignored here, as in Quartz; leave it out")
            }
            // Quartz puts no limit on the step of a range.
            _ if quartz && (step == 0 || range.contains('-')) => (
                FIRST_VALUE_ONLY,
                "this step leaves only the first value, as in Quartz",
            ),
            0 => return Err(format!("a step of 0 goes nowhere; {}", remedy())),
            _ => {
                return Err(format!(
                    "the step {text} is too large, since a step does not carry into the next \
                     field; {}, or use `every` for a fixed interval",
                    remedy()
                ));
            }
        };
        self.warnings.push(warning.into());
        Ok(effective)
    }

    fn value(&self, field: &Field, text: &str) -> Result<u32, Problem> {
        let named = |name: &&str| text.len() >= ABBREVIATION && name.starts_with(text);
        if let Some(index) = field.names.iter().position(named) {
            return Ok(field.min + index as u32);
        }
        let problem = match number(text) {
            Some(_) if self.dialect == Dialect::Common && field.is_weekday() => {
                return Err(
                    "a weekday number is ambiguous without \"?\", since 1 is Monday in \
                    Spring and Sunday in Quartz; write a name such as MON, or \"?\" as the \
                    day-of-month to count as Quartz does"
                        .into(),
                );
            }
            Some(value) if (field.min..=field.max).contains(&value) => return Ok(value),
            Some(_) => format!("{text} is out of range"),
            None if text == "?" => {
                "\"?\" stands alone in the fourth or sixth field, counting from seconds".into()
            }
            None if text.is_empty() => "a value is missing".into(),
            None => format!("{text:?} is not understood"),
        };
        Err(format!("{problem}; write {}", field.valid_values()))
    }

    /// Quartz takes `MONDAY-FRIDAY` for Monday alone. We do what it says, so a migrated job changes.
    fn note_long_name(&mut self, name: &str) {
        if self.dialect == Dialect::Quartz && is_name(name) && name.len() > ABBREVIATION {
            self.warnings.push(format!(
                "Quartz ignores what follows {name}, but here it counts; write {} to get the \
                 same from both",
                &name[..ABBREVIATION]
            ));
        }
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
}

/// Digits only. A number too long for `u32` comes out as its largest value.
fn number(text: &str) -> Option<u32> {
    let digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    digits.then(|| text.parse().unwrap_or(u32::MAX))
}
