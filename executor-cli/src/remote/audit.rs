//! `audit`, `revert` and `config`.

use std::num::NonZeroUsize;

use serde_json::Value;

use super::settings::{self, Subject, Terms};
use crate::client::{Client, items, list};
use crate::failure::Result;
use crate::output::{Cell, Column, Page, Report, plain};

const LARGEST_PAGE: usize = 1_000;

const TIME: Column = ("TIME", |item| Cell::time(&item["time"]));
const SUBJECT: Column = ("SUBJECT", |item| Cell::of(&item["subject"]));
const SOURCE: Column = ("SOURCE", |item| Cell::of(&item["source"]));
const REASON: Column = ("REASON", |item| Cell::of(&item["reason"]));
const EXPIRES: Column = ("EXPIRES", |item| Cell::time(&item["expires_at"]));

const ENTRIES: &[Column] = &[
    ("ENTRY", |entry| Cell::of(&entry["id"])),
    TIME,
    SUBJECT,
    ("ACTION", |entry| Cell::of(&entry["action"])),
    SOURCE,
    REASON,
    ("CHANGES", |entry| {
        let change = |change: &Value| {
            format!(
                "{} {} -> {}",
                plain(&change["key"]),
                Cell::of(&change["old"]),
                Cell::of(&change["new"])
            )
        };
        Cell::new(Vec::from_iter(list(&entry["changes"]).iter().map(change)).join(", "))
    }),
];

const OVERRIDES: &[Column] = &[
    SUBJECT,
    TIME,
    EXPIRES,
    SOURCE,
    REASON,
    ("VALUES", |layer| {
        let values = layer["values"].as_object().into_iter().flatten();
        let text =
            Vec::from_iter(values.map(|(key, value)| format!("{key}={}", plain(value)))).join(" ");
        match layer["set_aside"].as_str() {
            Some(why) => Cell::new(format!("set aside ({why}): {text}")).alarming(true),
            None => Cell::new(text),
        }
    }),
];

#[derive(clap::Args)]
pub(crate) struct Audit {
    /// Show this entry in full
    #[arg(conflicts_with_all = ["subject", "limit"])]
    entry: Option<u64>,
    /// Only changes to this, written as for `tune`
    #[arg(long, value_parser = settings::subject)]
    subject: Option<Subject>,
    /// The most to list
    #[arg(long, short = 'n', default_value = "30")]
    limit: NonZeroUsize,
}

#[derive(clap::Args)]
pub(crate) struct Revert {
    /// The entry's id, from `executor audit`
    entry: u64,
    #[command(flatten)]
    terms: Terms,
}

impl Audit {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        if let Some(entry) = self.entry {
            let entry = client.get(&["audit", &entry.to_string()]).send().await?;
            return Ok(Report::new(entry, |page, entry| {
                let (_, all_but_changes) = ENTRIES.split_last().expect("it has columns");
                page.table(
                    &[all_but_changes, &[EXPIRES]].concat(),
                    std::slice::from_ref(entry),
                );
                page.section("Changes", settings::CHANGES, list(&entry["changes"]));
            }));
        }
        let subject = self.subject.as_ref().map(|subject| &subject.name);
        let request = client.get(&["audit"]).query("subject", subject);
        Ok(Report::new(
            request.pages(self.limit.get(), LARGEST_PAGE).await?,
            |page, reply| {
                page.table_or("Nothing has been changed.", ENTRIES, items(reply));
                page.more(reply);
            },
        ))
    }
}

impl Revert {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let request = client.post(&["audit", &self.entry.to_string(), "revert"]);
        self.terms.change(request).await
    }
}

pub(super) async fn config(client: &Client) -> Result<Report> {
    Ok(Report::new(
        client.get(&["config"]).send().await?,
        |page, config| {
            show_source(page, "The file", &config["file"]);
            show_source(page, "The config centre", &config["config_centre"]);
            page.gap();
            page.table_or(
                "No setting is overridden.",
                OVERRIDES,
                list(&config["overrides"]),
            );
        },
    ))
}

fn show_source(page: &mut Page, what: &str, source: &Value) {
    let Some(name) = source["name"].as_str() else {
        return;
    };
    page.line(format!(
        "{what} {name} was loaded at {}.",
        Cell::time(&source["loaded_at"])
    ));
    if let Some(error) = source["error"].as_str() {
        page.alarm(format!("What it has now is refused: {error}"));
    }
    if !list(&source["restart_required"]).is_empty() {
        page.alarm(format!(
            "These wait for a restart: {}",
            plain(&source["restart_required"])
        ));
    }
}
