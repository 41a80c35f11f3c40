//! `tune`, `create` and `remove`.

use executor_runtime::net::reqwest::Method;
use serde_json::{Map, Value, json};

use crate::client::{Client, Request, list};
use crate::failure::{Failure, Result};
use crate::output::{Cell, Column, Page, Report, plain};

/// The settings in which commas separate values.
const LISTS: [&str; 5] = ["after", "disable", "exclude", "labels", "shard_params"];

pub(super) const CHANGES: &[Column] = &[
    ("KEY", |change| Cell::of(&change["key"])),
    ("OLD", |change| Cell::of(&change["old"])),
    ("NEW", |change| Cell::of(&change["new"])),
];

const SETTINGS: &[Column] = &[
    ("KEY", |row| Cell::of(&row["key"])),
    ("SOURCE", |row| Cell::new(source(&row["origin"]))),
    ("VALUE", |row| Cell::of(&row["value"])),
];

/// A section of the config, as its route.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) name: String,
    path: Vec<String>,
}

#[derive(Clone)]
struct Assignment(String, Value);

#[derive(clap::Args)]
pub(super) struct Terms {
    /// Why, for the audit trail and the alert
    #[arg(long, short = 'm')]
    reason: Option<String>,
    /// Check the change and show it, without making it
    #[arg(long)]
    dry_run: bool,
    /// Refuse if the settings' `etag` is no longer this one
    #[arg(long, value_name = "ETAG")]
    if_match: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  executor tune db                                   where each value comes from
  executor tune db max_threads=64 --ttl 2h -m INC-417
  executor tune jobs.settle cron='0 0 3 * * ?' timeout=null
  executor tune alerts.pools.db backlog_wait=5m
  executor tune db --reset max_threads -u web-1:8089 -u web-2:8089")]
pub(crate) struct Tune {
    /// A pool's name, or pools.NAME, jobs.NAME, alerts, alerts.pools.NAME or alerts.jobs.NAME
    #[arg(value_parser = subject)]
    subject: Subject,
    /// Settings by their names in the config; `null` takes a value away
    #[arg(value_name = "KEY=VALUE", value_parser = assignment)]
    settings: Vec<Assignment>,
    /// Undo the change after this long, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = not_blank)]
    ttl: Option<String>,
    /// Drop the overrides of these keys
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    reset: Vec<String>,
    /// Drop all its overrides
    #[arg(long, conflicts_with_all = ["settings", "reset", "ttl"])]
    reset_all: bool,
    #[command(flatten)]
    terms: Terms,
}

#[derive(clap::Args)]
pub(crate) struct Create {
    /// The new job's name
    job: String,
    /// `handler=NAME`, and any other settings
    #[arg(value_name = "KEY=VALUE", value_parser = assignment, required = true)]
    settings: Vec<Assignment>,
    /// Remove the job after this long, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = not_blank)]
    ttl: Option<String>,
    #[command(flatten)]
    terms: Terms,
}

#[derive(clap::Args)]
pub(crate) struct Remove {
    /// The job's name
    job: String,
    #[command(flatten)]
    terms: Terms,
}

impl Terms {
    /// Sends a change, and reports what it did.
    pub(super) async fn change(&self, request: Request<'_>) -> Result<Report> {
        let request = request
            .query(
                "reason",
                self.reason.as_ref().filter(|reason| !reason.is_empty()),
            )
            .query("dry_run", self.dry_run.then_some(true))
            .if_match(self.if_match.clone());
        Ok(Report::new(request.send().await?, show_outcome))
    }
}

impl Tune {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let hint = "`executor pools` lists the pools; for a job, write jobs.NAME";
        let report = self.send(client).await;
        report.map_err(|failure| match &*self.subject.path[0] {
            "pools" => failure.hint_on(404, hint),
            _ => failure,
        })
    }

    async fn send(&self, client: &Client) -> Result<Report> {
        let mut path: Vec<_> = self.subject.path.iter().map(String::as_str).collect();
        if self.reset_all {
            path.push("overrides");
            return self.terms.change(client.delete(&path)).await;
        }
        if self.settings.is_empty() && self.reset.is_empty() {
            if self.ttl.is_some() || self.terms.reason.is_some() {
                let hint = "add settings such as max_threads=32";
                return Err(Failure::usage("there is nothing to change").hint(hint));
            }
            return Ok(Report::new(client.get(&path).send().await?, show));
        }
        let reset = self.reset.join(",").replace('-', "_");
        let request = (client.request(Method::PATCH, &path))
            .query("ttl", self.ttl.as_ref())
            .query("reset", (!reset.is_empty()).then_some(reset))
            .json(&body(&self.settings)?);
        self.terms.change(request).await
    }
}

impl Create {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let name = Assignment("name".into(), self.job.as_str().into());
        let body = body(self.settings.iter().chain([&name]))?;
        let request = client.post(&["jobs"]).query("ttl", self.ttl.as_ref());
        self.terms.change(request.json(&body)).await
    }
}

impl Remove {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        self.terms.change(client.delete(&["jobs", &self.job])).await
    }
}

/// Every setting that has a value, and where that came from.
pub(super) fn show(page: &mut Page, settings: &Value) {
    let origins = settings["origins"].as_object().into_iter().flatten();
    let rows = origins
        .filter(|(key, origin)| origin["source"] != "default" || !plain(&settings[key]).is_empty())
        .map(|(key, origin)| json!({ "key": key, "value": settings[key], "origin": origin }));
    page.table(SETTINGS, &Vec::from_iter(rows));
    for layer in list(&settings["overrides"]) {
        if let Some(why) = layer["set_aside"].as_str() {
            page.alarm(format!(
                "The override {} is set aside: {why}",
                layer["values"]
            ));
        }
    }
}

fn source(origin: &Value) -> String {
    let mut text = plain(&origin["source"]).into_owned();
    if let Some(detail) = origin["detail"].as_str() {
        text += &format!(" ({detail})");
    }
    if !origin["expires_at"].is_null() {
        text += &format!(" until {}", Cell::time(&origin["expires_at"]));
    }
    text
}

fn show_outcome(page: &mut Page, outcome: &Value) {
    page.table_or("No value changes.", CHANGES, list(&outcome["changes"]));
    if outcome["dry_run"] == true {
        page.line("This was a dry run, and nothing was changed.");
    } else if let Some(id) = outcome["audit_id"].as_u64() {
        page.line(format!("Done. `executor revert {id}` takes it back."));
    }
}

fn body<'a>(settings: impl IntoIterator<Item = &'a Assignment>) -> Result<Value> {
    let mut body = Map::new();
    for Assignment(key, value) in settings {
        if body.insert(key.clone(), value.clone()).is_some() {
            return Err(Failure::usage(format_args!("`{key}` is given twice")));
        }
    }
    Ok(body.into())
}

/// `--ttl "$UNSET"` must not pass for no `--ttl`, nor `--job "$UNSET"` for every job.
pub(super) fn not_blank(written: &str) -> std::result::Result<String, &'static str> {
    match written.trim() {
        "" => Err("it is empty"),
        _ => Ok(written.to_owned()),
    }
}

pub(super) fn subject(written: &str) -> std::result::Result<Subject, &'static str> {
    const SECTIONS: [(&str, &[&str]); 4] = [
        ("pools.", &["pools"]),
        ("jobs.", &["jobs"]),
        ("alerts.pools.", &["alerts", "rules", "pools"]),
        ("alerts.jobs.", &["alerts", "rules", "jobs"]),
    ];
    let named = |(prefix, route): (&str, &[&'static str])| {
        Some([route, &[written.strip_prefix(prefix)?]].concat())
    };
    let path = match SECTIONS.into_iter().find_map(named) {
        Some(path) => path,
        None if written == "alerts" => vec!["alerts", "rules"],
        None if written.contains('=') => {
            return Err("name what to tune first, as in `db max_threads=32`");
        }
        None => return subject(&format!("pools.{written}")),
    };
    Ok(Subject {
        name: written.to_owned(),
        path: path.into_iter().map(str::to_owned).collect(),
    })
}

/// A value stays text, which the executor reads by the setting's type as it does a file's.
fn assignment(written: &str) -> std::result::Result<Assignment, String> {
    let Some((key, text)) = written.split_once('=') else {
        return Err("write KEY=VALUE, as in max_threads=32".into());
    };
    let key = key.trim().replace('-', "_");
    let value = match text.trim() {
        _ if key == "params" => text.into(),
        "null" => Value::Null,
        json if json.starts_with(['[', '{']) => {
            serde_json::from_str(json).map_err(|error| format!("the value is not JSON: {error}"))?
        }
        // With `=`, it is ElasticJob's `0=eu,1=us`.
        list if LISTS.contains(&&*key) && (key != "shard_params" || !list.contains('=')) => {
            list.split_terminator(',').map(str::trim).collect()
        }
        _ => text.into(),
    };
    Ok(Assignment(key, value))
}
