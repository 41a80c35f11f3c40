//! One value as a person reads it.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::sync::LazyLock;

use console::{Color, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::escape::harmless;
use crate::client::list;

const NOTHING: &str = "-";
static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

/// One harmless line of text, and its colour.
pub(crate) struct Cell {
    pub(super) text: String,
    pub(super) colour: Option<Color>,
}

/// A string without its quotes, a list with commas, and nothing for `null`.
pub(crate) fn plain(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(", ").into(),
        other => other.to_string().into(),
    }
}

impl Cell {
    pub(crate) fn new(text: impl AsRef<str>) -> Self {
        let text = match text.as_ref() {
            "" => NOTHING.to_owned(),
            text => harmless(text),
        };
        Self { text, colour: None }
    }

    pub(crate) fn of(value: &Value) -> Self {
        Self::new(plain(value))
    }

    /// Red if `is_wrong`.
    pub(crate) fn alarming(mut self, is_wrong: bool) -> Self {
        if is_wrong {
            self.colour = Some(Color::Red);
        }
        self
    }

    /// A status, state or severity, coloured by what it means.
    pub(crate) fn state(word: impl AsRef<str>) -> Self {
        let colour = match word.as_ref() {
            "succeeded" | "resolved" | "ok" => Some(Color::Green),
            "failed" | "timed_out" | "lost" | "firing" | "critical" | "failing" | "stuck"
            | "abandoned" => Some(Color::Red),
            "cancelled" | "skipped" | "warning" | "paused" | "silenced" => Some(Color::Yellow),
            "running" => Some(Color::Cyan),
            _ => None,
        };
        Self {
            colour,
            ..Self::new(word)
        }
    }

    pub(crate) fn state_of(value: &Value) -> Self {
        Self::state(plain(value))
    }

    /// A time, in the local zone.
    pub(crate) fn time(value: &Value) -> Self {
        Self::new(timestamp(value).map_or_else(String::new, |time| format!("{:.0}", local(time))))
    }

    pub(crate) fn precise_time(value: &Value) -> Self {
        Self::new(timestamp(value).map_or_else(String::new, |time| format!("{:.3}", local(time))))
    }

    /// The time between two times. Without the second, until now.
    pub(crate) fn between(start: &Value, end: &Value) -> Self {
        let end = timestamp(end).unwrap_or_else(Timestamp::now);
        let took = timestamp(start).map(|start| start.duration_until(end).as_secs_f64());
        Self::seconds(&took.into())
    }

    pub(crate) fn seconds(value: &Value) -> Self {
        Self::new(value.as_f64().map(duration).unwrap_or_default())
    }

    /// Two numbers as `3/8`.
    pub(crate) fn fraction(part: &Value, whole: &Value) -> Self {
        match part.is_null() {
            true => Self::new(""),
            false => Self::new(format!("{}/{}", plain(part), plain(whole))),
        }
    }

    pub(crate) fn progress(progress: &Value) -> Self {
        Self::fraction(&progress["done"], &progress["total"])
    }

    /// A mark for each of a job's recent runs, oldest first.
    pub(crate) fn recent(statuses: &Value) -> Self {
        let mark = |status: &Value| match &*plain(status) {
            "succeeded" => '.',
            other => other.chars().next().unwrap_or('?').to_ascii_uppercase(),
        };
        Self::new(String::from_iter(list(statuses).iter().rev().map(mark)))
    }

    /// The names of those of `flags` that are true in `object`.
    pub(crate) fn flags(object: &Value, flags: &[&str]) -> Self {
        let set = flags.iter().copied().filter(|flag| object[flag] == true);
        Self::state(Vec::from_iter(set).join(", "))
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.colour {
            Some(colour) => Style::new().fg(colour).apply_to(&self.text).fmt(f),
            None => f.write_str(&self.text),
        }
    }
}

fn timestamp(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn local(time: Timestamp) -> impl Display {
    fmt::from_fn(move |f| {
        let wall = ZONE.to_datetime(time);
        write!(f, "{} ", wall.date())?;
        wall.time().fmt(f)
    })
}

fn duration(seconds: f64) -> String {
    let whole = seconds as u64;
    match seconds {
        ..0.001 => format!("{:.0}µs", seconds.max(0.0) * 1e6),
        ..1.0 => format!("{:.0}ms", seconds * 1e3),
        ..60.0 => format!("{seconds:.1}s"),
        ..3_600.0 => format!("{}m{:02}s", whole / 60, whole % 60),
        ..86_400.0 => format!("{}h{:02}m", whole / 3_600, whole / 60 % 60),
        _ => format!("{}d{:02}h", whole / 86_400, whole / 3_600 % 24),
    }
}
