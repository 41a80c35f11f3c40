//! Telling what in a new configuration can change at once from what needs a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::parse::Document;
use super::tree::{Node, Value};
use super::{Config, ConfigError, RulesConfig, read};

/// The language of a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// TOML.
    Toml,
    /// YAML, and so also JSON.
    Yaml,
}

impl Config {
    /// Reads a config centre's document, which has only settings that can change at once.
    pub(crate) fn from_centre(name: &str, format: Format, text: &str) -> Result<Self, ConfigError> {
        let document = Document::new(text, Some(Path::new(name)));
        let config = Self::from_tree(match format {
            Format::Toml => document.toml()?,
            Format::Yaml => document.yaml()?,
        })?;
        let mut fixed = fixed_edits(&Node::default(), &config.tree);
        let local_only = [&["tuning"][..], &["alerts", "channels"]].into_iter();
        fixed.extend(
            local_only
                .filter(|key| config.node(key).is_some())
                .map(|key| key.join(".")),
        );
        match fixed.first() {
            Some(key) => Err(config.error_at(
                &key.split('.').collect::<Vec<_>>(),
                "a config centre sets only `pools`, `jobs` and the rules of `alerts`",
            )),
            None => Ok(config),
        }
    }

    /// This configuration, which was loaded as `original`, with what can change at once taken from `edited`.
    /// Also the edited keys that cannot.
    pub(crate) fn reloaded(&self, original: &Self, edited: Self) -> (Self, Vec<String>) {
        let mut waiting = fixed_edits(&original.tree, &edited.tree);
        let mut jobs = edited.jobs;
        if !self.jobs.is_as_written() && self.jobs != original.jobs {
            merge("jobs", &self.jobs, &original.jobs, &mut jobs, &mut waiting);
        }
        let mut pools = edited.pools;
        merge(
            "pools",
            &self.pools,
            &original.pools,
            &mut pools,
            &mut waiting,
        );
        let mut live = Self {
            pools,
            jobs,
            tree: edited.tree,
            ..self.clone()
        };
        take(
            "alerts",
            &mut live.alerts,
            &original.alerts,
            edited.alerts,
            &mut waiting,
        );
        take(
            "tuning",
            &mut live.tuning,
            &original.tuning,
            edited.tuning,
            &mut waiting,
        );
        (live, waiting)
    }
}

/// Takes an edited section, unless code changed it after loading: only that code can do so again.
fn take<T: PartialEq>(
    name: &str,
    section: &mut T,
    original: &T,
    edited: T,
    waiting: &mut Vec<String>,
) {
    if section == original {
        *section = edited;
    } else if edited != *original {
        waiting.push(name.to_owned());
    }
}

/// Keeps in `edited` the sections that code changed after loading.
fn merge<T: Clone + PartialEq>(
    table: &str,
    started: &BTreeMap<String, T>,
    original: &BTreeMap<String, T>,
    edited: &mut BTreeMap<String, T>,
    waiting: &mut Vec<String>,
) {
    let names = started.keys().chain(original.keys());
    let by_code: BTreeSet<_> = names
        .filter(|name| started.get(*name) != original.get(*name))
        .collect();
    for name in by_code {
        if edited.remove(name).as_ref() != original.get(name) {
            waiting.push(format!("{table}.{name}"));
        }
        edited.extend(
            started
                .get(name)
                .map(|section| (name.clone(), section.clone())),
        );
    }
}

fn is_live(key: &[&str]) -> bool {
    match key {
        ["pools" | "jobs" | "tuning"] | ["alerts", "pools" | "jobs" | "channels"] => true,
        ["alerts", rule] => read::keys_of::<RulesConfig>().contains(rule),
        _ => false,
    }
}

/// The keys that differ and are read only at start.
fn fixed_edits(old: &Node, new: &Node) -> Vec<String> {
    fn walk<'a>(pair: [Option<&'a Node>; 2], key: &mut Vec<&'a str>, found: &mut Vec<String>) {
        let values = pair.into_iter().flatten().map(|node| &node.value);
        if is_live(key) {
            return;
        }
        let mut names = BTreeSet::new();
        for value in values {
            match value {
                Value::Table(entries) => names.extend(entries.keys()),
                Value::Blank => {}
                _ if pair[0]
                    .zip(pair[1])
                    .is_some_and(|(old, new)| is_same(old, new)) =>
                {
                    return;
                }
                _ => return found.push(key.join(".")),
            }
        }
        for name in names {
            key.push(name);
            walk(pair.map(|node| node?.child(name)), key, found);
            key.pop();
        }
    }

    /// Quoting a number changes nothing.
    fn is_same(old: &Node, new: &Node) -> bool {
        old.says_the_same(new) || old.text().is_some() && old.text() == new.text()
    }

    let mut found = Vec::new();
    walk([Some(old), Some(new)], &mut Vec::new(), &mut found);
    found
}
