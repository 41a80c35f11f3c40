//! `/api/v1/cron`: when an expression would fire.

use axum::Json;
use axum::extract::State;
use executor_cron::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Admin;
use super::extract::Query;
use super::problem::Problem;
use super::reply::{Reply, within};
use crate::config::parse_zone;

const DEFAULT_COUNT: usize = 5;
const MAX_COUNT: usize = 1_000;

#[derive(Deserialize)]
pub(super) struct Question {
    expr: String,
    zone: Option<String>,
    after: Option<String>,
    count: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct Preview {
    items: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

pub(super) async fn preview(
    State(admin): State<Admin>,
    Query(question): Query<Question>,
) -> Reply<Preview> {
    let cron: Cron = question
        .expr
        .parse()
        .map_err(|error| Problem::bad_field("expr", error))?;
    let zone = match question.zone.as_ref().or(admin.0.zone.as_ref()) {
        Some(name) => {
            parse_zone(&restore_plus(name)).map_err(|error| Problem::bad_field("zone", error))?
        }
        None => TimeZone::system(),
    };
    let after = question
        .after
        .as_deref()
        .map_or_else(|| Ok(Timestamp::now()), parse_time)?;
    let count = within(
        "count",
        question.count.unwrap_or(DEFAULT_COUNT),
        1..=MAX_COUNT,
    )?;
    let local = |time: Timestamp| time.display_with_offset(zone.to_offset(time)).to_string();
    let items = cron
        .iter_after(after, &zone)
        .take(count)
        .map(local)
        .collect();
    Ok(Json(Preview {
        items,
        warnings: cron.warnings().to_vec(),
    }))
}

fn parse_time(written: &str) -> Result<Timestamp, Problem> {
    written
        .parse()
        .or_else(|_| restore_plus(written).parse())
        .map_err(|_| {
            Problem::bad_field(
                "after",
                format_args!(
                    "{written:?} is not a time with an offset, such as 2030-01-31T08:00:00Z"
                ),
            )
        })
}

/// The `+` of `+08:00` or `Etc/GMT+8`, pasted into a query, arrives as a space.
fn restore_plus(text: &str) -> String {
    match text.rsplit_once(' ') {
        Some((before, after)) => format!("{before}+{after}"),
        None => text.to_owned(),
    }
}
