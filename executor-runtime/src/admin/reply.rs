//! Shapes that several replies share.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use axum::Json;
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::problem::Problem;

pub(super) type Reply<T> = Result<Json<T>, Problem>;

/// A list that does not page.
#[derive(Serialize)]
pub(super) struct Items<T> {
    items: Vec<T>,
}

impl<T> FromIterator<T> for Items<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self {
            items: items.into_iter().collect(),
        }
    }
}

/// A time, in RFC 3339 and UTC.
pub(super) struct Time(pub(super) SystemTime);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match Timestamp::try_from(self.0) {
            Ok(time) => serializer.collect_str(&time),
            // RFC 3339 ends with the year 9999.
            Err(_) => serializer.serialize_none(),
        }
    }
}

/// Checks how many items a query asks for.
pub(super) fn within(
    field: &str,
    count: usize,
    range: RangeInclusive<usize>,
) -> Result<usize, Problem> {
    if range.contains(&count) {
        return Ok(count);
    }
    Err(Problem::bad_field(
        field,
        format_args!("is {count}; use {} to {}", range.start(), range.end()),
    ))
}
