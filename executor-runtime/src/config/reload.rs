//! Reading the configuration again, and telling what can change at once from what needs a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::parse::Document;
use super::tree::{Node, Value};
use super::{Config, ConfigError, Origin, RulesConfig, environment, properties, read};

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

/// What a [`Config`] was loaded from.
pub(crate) struct ConfigFile {
    /// As it was given, for messages.
    pub(super) path: PathBuf,
    /// Not canonical: its links are followed anew at each read.
    pub(super) absolute: PathBuf,
    pub(super) variables: Vec<(OsString, OsString)>,
}

/// What a file gave when it was loaded, before code could change it.
pub(crate) struct Loaded {
    pub(crate) file: Arc<ConfigFile>,
    pub(crate) digest: Digest,
    pub(crate) config: Config,
}

/// Tells one text from another, without keeping it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Digest {
    hash: u128,
    pub(crate) is_blank: bool,
}

impl Digest {
    pub(crate) fn of(text: &str) -> Self {
        Self {
            hash: xxh3_128(text.as_bytes()),
            is_blank: text.trim().is_empty(),
        }
    }
}

impl ConfigFile {
    pub(super) fn load(
        path: &Path,
        variables: Vec<(OsString, OsString)>,
    ) -> Result<Config, ConfigError> {
        let file = Arc::new(Self {
            path: path.into(),
            // Only an empty path has no absolute form, and reading says so.
            absolute: std::path::absolute(path).unwrap_or_default(),
            variables,
        });
        let text = file.read()?;
        let mut config = file.parse(&text)?;
        config.loaded = Some(Arc::new(Loaded {
            file,
            digest: Digest::of(&text),
            config: config.clone(),
        }));
        Ok(config)
    }

    pub(crate) fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(crate) fn read(&self) -> Result<String, ConfigError> {
        properties::read_any(&self.absolute).map_err(|error| {
            self.error(format_args!("cannot read the configuration file: {error}"))
        })
    }

    /// The configuration that the file gives with these contents, under the variables that it was loaded with.
    pub(crate) fn parse(self: &Arc<Self>, text: &str) -> Result<Config, ConfigError> {
        let document = Document::new(text, Some(&self.path));
        let extension = self.path.extension().unwrap_or_default();
        let mut tree = match extension.to_ascii_lowercase().to_str() {
            Some("yaml" | "yml" | "json") => document.yaml()?,
            Some("properties") => document.properties()?,
            _ => document.toml()?,
        };
        environment::overlay(&mut tree, self.variables.iter().cloned())?;
        let mut config = Config::from_tree(tree)?;
        config.file = Some(Arc::clone(self));
        if !matches!(config.origin(&["data_dir"]), Some(Origin::Environment(_))) {
            let beside_file = config.directory().join(&config.data_dir);
            config.data_dir =
                std::path::absolute(beside_file).map_err(|error| self.error(error))?;
        }
        Ok(config)
    }

    pub(crate) fn error(&self, message: impl fmt::Display) -> ConfigError {
        let path = Some(self.path.as_path().into());
        ConfigError::new(message).at(Some(&Origin::File { path, line: None }))
    }
}

// The variables may hold secrets.
impl fmt::Debug for ConfigFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ConfigFile").field(&self.path).finish()
    }
}

impl fmt::Debug for Loaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Config {
    pub(crate) fn loaded(&self) -> Option<&Loaded> {
        self.loaded.as_deref()
    }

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
