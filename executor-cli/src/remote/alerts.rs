//! `alerts`, `silence`, `silences`, `unsilence` and `channels`.

use std::num::NonZeroUsize;

use clap::builder::PossibleValuesParser;
use executor_runtime::alert::Kind;
use serde_json::{Value, json};

use super::settings::not_blank;
use crate::client::{Client, items, list, number};
use crate::failure::{Exit, Failure, Result};
use crate::output::{Cell, Column, Page, Report, plain};

const SEVERITY: Column = ("SEVERITY", |alert| Cell::state_of(&alert["severity"]));
const KIND: Column = ("KIND", |alert| Cell::of(&alert["kind"]));
const ABOUT: Column = ("ABOUT", about);
const SUMMARY: Column = ("SUMMARY", |alert| Cell::of(&alert["summary"]));
const STATE: Column = ("STATE", |alert| {
    match alert["silenced"] == true && alert["state"] == "firing" {
        true => Cell::state("silenced"),
        false => Cell::state_of(&alert["state"]),
    }
});

pub(super) const FIRING: &[Column] = &[
    STATE,
    SEVERITY,
    KIND,
    ABOUT,
    ("FOR", |alert| {
        Cell::between(&alert["started_at"], &Value::Null)
    }),
    SUMMARY,
];

const PAST: &[Column] = &[
    ("TIME", |alert| Cell::time(&alert["at"])),
    STATE,
    SEVERITY,
    KIND,
    ABOUT,
    SUMMARY,
];

const SILENCES: &[Column] = &[
    ("SILENCE", |silence| Cell::of(&silence["id"])),
    ("UNTIL", |silence| Cell::time(&silence["expires_at"])),
    KIND,
    ABOUT,
    ("FINGERPRINT", |silence| Cell::of(&silence["fingerprint"])),
    ("REASON", |silence| Cell::of(&silence["reason"])),
];

const CHANNEL: Column = ("CHANNEL", |channel| Cell::of(&channel["name"]));

const CHANNELS: &[Column] = &[
    CHANNEL,
    KIND,
    ("STATE", |channel| Cell::state_of(&channel["state"])),
    ("QUEUED", |channel| Cell::of(&channel["queued"])),
    ("DELIVERED", |channel| Cell::of(&channel["delivered"])),
    ("DROPPED", |channel| {
        let reasons = channel["dropped"].as_object().into_iter().flatten();
        Cell::new(
            reasons
                .map(|(_, count)| number(count))
                .sum::<u64>()
                .to_string(),
        )
    }),
    ("LAST SUCCESS", |channel| {
        Cell::time(&channel["last_success"])
    }),
    ("LAST ANSWER", |channel| {
        Cell::of(&channel["last_attempt"]["answer"])
    }),
];

const TESTS: &[Column] = &[
    CHANNEL,
    KIND,
    ("RESULT", |test| {
        Cell::state(if test["ok"] == true { "ok" } else { "failed" })
    }),
    ("TOOK", |test| Cell::seconds(&test["seconds"])),
    ("ANSWER", |test| Cell::of(&test["answer"])),
];

#[derive(clap::Args)]
struct Matching {
    /// Only alerts of this kind
    #[arg(long, value_parser = PossibleValuesParser::new(Kind::ALL.iter().map(|kind| kind.as_str())))]
    kind: Option<String>,
    /// Only alerts about this pool
    #[arg(long, value_parser = not_blank)]
    pool: Option<String>,
    /// Only alerts about this job
    #[arg(long, value_parser = not_blank)]
    job: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Alerts {
    /// Also those that are over
    #[arg(long, short)]
    all: bool,
    /// Each message that was sent instead, newest first
    #[arg(long, conflicts_with = "all")]
    history: bool,
    /// Show each in full, with its advice, tasks and fingerprint
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    matching: Matching,
    /// The most to list
    #[arg(long, short = 'n', default_value = "20000", hide_default_value = true)]
    limit: NonZeroUsize,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true).args(["kind", "pool", "job", "fingerprint", "everything"]))]
pub(crate) struct Silence {
    /// For how long, such as 2h
    #[arg(value_name = "DURATION")]
    ttl: String,
    #[command(flatten)]
    matching: Matching,
    /// Only this alert, from `executor alerts --verbose`
    #[arg(long, value_parser = not_blank)]
    fingerprint: Option<String>,
    /// Every alert
    #[arg(long, conflicts_with_all = ["kind", "pool", "job", "fingerprint"])]
    everything: bool,
    /// Why, for whoever finds it
    #[arg(long, short = 'm')]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Unsilence {
    /// Its id, from `executor silences`
    silence: u64,
}

#[derive(clap::Args)]
pub(crate) struct Channels {
    /// Send a test alert to this channel, or to all; the exit code is 1 if one fails
    #[arg(long, value_name = "CHANNEL")]
    test: Option<Option<String>>,
}

impl Alerts {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let path: &[_] = if self.history {
            &["alerts", "history"]
        } else {
            &["alerts"]
        };
        let (only_firing, verbose) = (!self.all && !self.history, self.verbose);
        let request = (client.get(path))
            .query("state", only_firing.then_some("firing"))
            .query("kind", self.matching.kind.as_ref())
            .query("pool", self.matching.pool.as_ref())
            .query("job", self.matching.job.as_ref())
            .query("limit", Some(self.limit));
        Ok(Report::new(
            request.send().await?,
            move |page, reply| match items(reply) {
                alerts @ [_, ..] if verbose => {
                    alerts.iter().for_each(|alert| show_in_full(page, alert))
                }
                alerts if only_firing => page.table_or("No alert is firing.", FIRING, alerts),
                alerts => page.table_or("There has been no alert.", PAST, alerts),
            },
        ))
    }
}

impl Silence {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let Matching { kind, pool, job } = &self.matching;
        let fields = [
            ("kind", kind),
            ("pool", pool),
            ("job", job),
            ("fingerprint", &self.fingerprint),
            ("reason", &self.reason),
        ];
        let mut body = json!({ "ttl": self.ttl });
        for (key, value) in fields.into_iter().filter(|(_, value)| value.is_some()) {
            body[key] = json!(value);
        }
        let reply = client.post(&["silences"]).json(&body).send().await?;
        Ok(Report::new(reply, |page, silence| {
            let (until, id) = (Cell::time(&silence["expires_at"]), &silence["id"]);
            page.line(format!(
                "Silenced until {until}. `executor unsilence {id}` ends it."
            ));
        }))
    }
}

impl Unsilence {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let request = client.delete(&["silences", &self.silence.to_string()]);
        (request.send().await)
            .map_err(|failure| failure.hint_on(404, "`executor silences` lists them"))?;
        Ok(Report::new(
            json!({ "id": self.silence }),
            |page, silence| {
                page.line(format!("Silence {} has ended.", silence["id"]));
            },
        ))
    }
}

impl Channels {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        const NONE: &str = "No alert channel is configured.";
        let Some(channel) = &self.test else {
            let reply = client.get(&["alerts", "channels"]).send().await?;
            return Ok(Report::new(reply, |page, reply| {
                page.table_or(NONE, CHANNELS, items(reply))
            }));
        };
        let request = client
            .post(&["alerts", "test"])
            .query("channel", channel.as_ref());
        let reply = request.send().await?;
        let exit = match items(&reply) {
            [] => {
                return Err(Failure::new("there is no alert channel to test")
                    .hint("add `[[alerts.channels]]` to the config"));
            }
            tests if tests.iter().all(|test| test["ok"] == true) => Exit::Success,
            _ => Exit::Failed,
        };
        Ok(Report::new(reply, |page, reply| page.table(TESTS, items(reply))).exit(exit))
    }
}

pub(super) async fn silences(client: &Client) -> Result<Report> {
    Ok(Report::new(
        client.get(&["silences"]).send().await?,
        |page, reply| {
            page.table_or("No silence is in force.", SILENCES, items(reply));
        },
    ))
}

fn about(item: &Value) -> Cell {
    let named = |what: &str| Some(format!("{what} {}", item[what].as_str()?));
    Cell::new(Vec::from_iter(["job", "pool"].into_iter().filter_map(named)).join(", "))
}

fn show_in_full(page: &mut Page, alert: &Value) {
    const FACTS: &[Column] = &[
        ("State", STATE.1),
        ("Severity", SEVERITY.1),
        ("Since", |alert| Cell::time(&alert["started_at"])),
        ("Summary", SUMMARY.1),
        ("Advice", |alert| Cell::of(&alert["advice"])),
        ("Fingerprint", |alert| Cell::of(&alert["fingerprint"])),
    ];
    const TASKS: &[Column] = &[
        ("TASK", |task| Cell::of(&task["id"])),
        ("RUN", |task| Cell::of(&task["run"])),
        ("STATE", |task| Cell::state_of(&task["state"])),
        ("AGE", |task| Cell::seconds(&task["age_seconds"])),
        ("ACTIVITY", |task| Cell::of(&task["activity"])),
        ("SOURCE", |task| Cell::of(&task["origin"])),
    ];
    page.heading(format!("{}: {}", plain(&alert["rule"]), about(alert)));
    page.facts(FACTS, alert);
    if let tasks @ [_, ..] = list(&alert["tasks"]) {
        page.table(TASKS, tasks);
    }
}
