//! `/api/v1/schedule`: when a job with these settings would fire.

use std::iter::successors;
use std::time::Duration;

use axum::routing::get;
use axum::{Json, Router};
use executor_runtime::Job;
use executor_runtime::admin::{Problem, Query};
use executor_runtime::job::Schedule;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Planner;

/// This route, and the steps that both backends' executions have.
pub(crate) const OPENAPI: &str = include_str!("openapi.yaml");
const TIMES: usize = 5;

#[derive(Deserialize)]
struct Question {
    cron: Option<String>,
    every: Option<Duration>,
    at: Option<String>,
    zone: Option<String>,
    start: Option<String>,
    end: Option<String>,
    /// With commas between them.
    exclude: Option<String>,
}

#[derive(Serialize)]
struct Preview {
    items: Vec<String>,
}

pub(crate) fn routes() -> Router {
    Router::new().route("/schedule", get(preview))
}

async fn preview(Query(question): Query<Question>) -> Result<Json<Preview>, Problem> {
    let mut job = Job::new("preview", || ()).settings().clone();
    job.schedule = Some(match (question.cron, question.every, question.at) {
        (Some(cron), None, None) => Schedule::Cron(cron),
        (None, Some(every), None) => Schedule::Every(every),
        (None, None, Some(at)) => Schedule::At(at),
        _ => {
            let remedy = "give exactly one of `cron`, `every` and `at`";
            return Err(Problem::bad_field("cron", remedy));
        }
    });
    (job.zone, job.start, job.end) = (question.zone, question.start, question.end);
    let days = question.exclude.iter().flat_map(|days| days.split(','));
    job.exclude = days.map(|days| days.trim().to_owned()).collect();
    let plan = Planner::default().plan(&job);
    let plan = plan.map_err(|error| Problem::bad_field(error.key, error.problem))?;
    let next = |after: &Timestamp| plan.as_ref()?.next_after(*after);
    let times = successors(next(&Timestamp::now()), next).take(TIMES);
    let items = times.map(|time| time.to_string()).collect();
    Ok(Json(Preview { items }))
}
