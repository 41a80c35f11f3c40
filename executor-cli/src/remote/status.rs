//! `status` and `backend`.

use serde_json::{Value, json};

use super::{alerts, pools};
use crate::client::{Client, items, list, number};
use crate::failure::Result;
use crate::output::{Cell, Column, Page, Report, plain};

const FAILING_JOBS: &[Column] = &[
    ("JOB", |job| Cell::of(&job["name"])),
    ("LAST SUCCESS", |job| Cell::time(&job["last_success"])),
    ("NEXT FIRE", |job| Cell::time(&job["next_fire"])),
    ("RECENT", |job| Cell::recent(&job["recent"])),
];

const UPCOMING: &[Column] = &[
    ("TIME", |job| Cell::time(&job["next_fire"])),
    ("JOB", |job| Cell::of(&job["name"])),
];

pub(super) async fn overview(client: &Client) -> Result<Report> {
    Ok(Report::new(
        read_overview(client).await?,
        |page, overview| {
            show_state(page, overview);
            let troubles = [
                ("alerts", "Firing alerts", alerts::FIRING),
                ("stuck_tasks", "Stuck tasks", pools::TASKS),
                ("failing_jobs", "Failing jobs", FAILING_JOBS),
            ];
            if troubles.iter().all(|(key, ..)| overview[key]["total"] == 0) {
                page.line("No alert is firing, no task is stuck and no job is failing.");
            }
            for (key, heading, columns) in troubles {
                show_sample(page, heading, columns, &overview[key]);
            }
            page.section("Next fires", UPCOMING, list(&overview["upcoming"]));
        },
    ))
}

/// The overview, with the session that says whose it is.
pub(super) async fn read_overview(client: &Client) -> Result<Value> {
    let mut overview = client.get(&["overview"]).send().await?;
    overview["session"] = client.get(&["session"]).send().await?;
    Ok(overview)
}

pub(super) fn show_state(page: &mut Page, overview: &Value) {
    let [app, instance, backend] =
        ["app", "instance", "backend"].map(|key| plain(&overview["session"][key]));
    let [jobs, paused, running, queued] =
        ["jobs", "paused_jobs", "running_runs", "queued_runs"].map(|key| number(&overview[key]));
    page.line(format!(
        "{app} on {instance}, backend {backend}. Jobs: {jobs}, {paused} paused. Runs: {running} running, {queued} queued."
    ));
    if overview["ready"] == false {
        page.alarm("It is stopping, and takes no triggers.");
    }
    for problem in list(&overview["problems"]) {
        page.alarm(format!("Unhealthy: {}", plain(problem)));
    }
    if let Some(problem) = overview["backend"]["problem"].as_str() {
        page.alarm(format!("Backend: {problem}"));
    }
}

/// The first few of a list, and how many it has.
pub(super) fn show_sample(page: &mut Page, heading: &str, columns: &[Column], sample: &Value) {
    page.section(
        format!("{heading} ({})", sample["total"]),
        columns,
        items(sample),
    );
}

pub(super) async fn backend(client: &Client) -> Result<Report> {
    let reply = client.get(&["backend"]).send().await?;
    Ok(Report::new(reply, |page, backend| {
        let mut rows = Vec::new();
        flatten("name".into(), &backend["name"], &mut rows);
        flatten("problem".into(), &backend["problem"], &mut rows);
        for (key, value) in backend["details"].as_object().into_iter().flatten() {
            flatten(key.clone(), value, &mut rows);
        }
        let columns: [Column; 2] = [
            ("KEY", |row| Cell::of(&row[0])),
            ("VALUE", |row| Cell::of(&row[1])),
        ];
        page.table(&columns, &rows);
    }))
}

/// Each backend has its own details, so they are shown by their paths.
fn flatten(path: String, value: &Value, rows: &mut Vec<Value>) {
    match value {
        Value::Object(fields) => {
            (fields.iter()).for_each(|(key, field)| flatten(format!("{path}.{key}"), field, rows));
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                flatten(format!("{path}.{index}"), item, rows);
            }
        }
        _ => rows.push(json!([path, value])),
    }
}
