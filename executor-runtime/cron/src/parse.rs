//! Tells the dialects apart and hands each field to its reader.

use crate::{
    ParseError,
    calendar::{Calendar, DayRule},
    field::{self, Dialect, Reader},
};

/// Room to list every value of every field one by one.
const MAX_BYTES: usize = 2048;

const ALIASES: [(&str, &str); 7] = [
    ("@hourly", "0 0 * * * ?"),
    ("@daily", "0 0 0 * * ?"),
    ("@midnight", "0 0 0 * * ?"),
    ("@weekly", "0 0 0 ? * SUN"),
    ("@monthly", "0 0 0 1 * ?"),
    ("@yearly", "0 0 0 1 1 ?"),
    ("@annually", "0 0 0 1 1 ?"),
];

const SHAPES: &str = "write second, minute, hour, day-of-month, month, day-of-week and an \
    optional year, as in \"0 30 2 * * ?\", or the five fields of Unix cron, as in \"30 2 * * *\"";

/// The calendar that `text` describes, and any warnings about it.
pub(crate) fn expression(text: &str) -> Result<(Calendar, Vec<String>), ParseError> {
    if text.len() > MAX_BYTES {
        return Err(ParseError(format!(
            "the expression is {} bytes long, and the limit is {MAX_BYTES}",
            text.len()
        )));
    }
    if text.trim_start().starts_with('@') {
        return expression(alias(text.trim())?);
    }
    let mut fields: Vec<&str> = text.split_whitespace().collect();
    let dialect = dialect(&fields)?;
    if dialect == Dialect::Unix {
        fields.insert(0, "0");
    }
    let (date, weekday) = (fields[3], fields[5]);
    let mut reader = Reader::new(dialect);
    let calendar = Calendar {
        seconds: reader.set(&field::SECOND, fields[0])?,
        minutes: reader.set(&field::MINUTE, fields[1])?,
        hours: reader.set(&field::HOUR, fields[2])?,
        day_of_month: reader.day_of_month(date)?,
        months: reader.set(&field::MONTH, fields[4])?,
        day_of_week: reader.day_of_week(weekday)?,
        // Unix cron looks at the first character only, so `*/2` counts as unrestricted here.
        either_day: dialect == Dialect::Unix && !date.starts_with('*') && !weekday.starts_with('*'),
        years: reader.years(fields.get(6).unwrap_or(&"*"))?,
    };
    check_day_fields(dialect, &calendar, date, weekday)?;
    Ok((calendar, reader.into_warnings()))
}

fn alias(name: &str) -> Result<&'static str, ParseError> {
    if let Some((_, meaning)) = ALIASES
        .iter()
        .find(|(alias, _)| alias.eq_ignore_ascii_case(name))
    {
        return Ok(meaning);
    }
    let remedy = match name.strip_prefix("@every") {
        Some(interval) => format!(
            "for an interval, write every = {:?} instead",
            interval.trim()
        ),
        None => format!(
            "write one of {}",
            ALIASES.map(|(alias, _)| alias).join(", ")
        ),
    };
    Err(ParseError(format!(
        "{name:?} is not a known alias: {remedy}"
    )))
}

fn dialect(fields: &[&str]) -> Result<Dialect, ParseError> {
    let question_mark = fields.contains(&"?");
    let problem = match fields.len() {
        5 if !question_mark => return Ok(Dialect::Unix),
        6 if !question_mark => return Ok(Dialect::Common),
        6 | 7 => return Ok(Dialect::Quartz),
        0 => "the expression is empty".to_owned(),
        1 => "found 1 field".to_owned(),
        5 => "found 5 fields, but \"?\" belongs to Quartz's 6 or 7".to_owned(),
        count => format!("found {count} fields"),
    };
    Err(ParseError(format!("{problem}: {SHAPES}")))
}

fn check_day_fields(
    dialect: Dialect,
    calendar: &Calendar,
    date: &str,
    weekday: &str,
) -> Result<(), ParseError> {
    let open = |rule| matches!(rule, DayRule::Any);
    let problem = match (dialect, date == "?", weekday == "?") {
        (Dialect::Unix, ..) => return Ok(()),
        _ if !open(calendar.day_of_month) && !open(calendar.day_of_week) => {
            "only one of them can choose the days; write \"?\" for the other"
        }
        (Dialect::Quartz, true, true) => "only one of them can be \"?\"; write \"*\" for the other",
        (Dialect::Quartz, false, false) => "with a year, write \"?\" for the one that is not used",
        _ => return Ok(()),
    };
    Err(ParseError(format!(
        "day-of-month {date:?} and day-of-week {weekday:?}: {problem}"
    )))
}
