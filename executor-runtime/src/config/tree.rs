//! The one form that every source is brought into, so that all are read by the same rules.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value as Json;

use super::error::Origin;
use super::properties;

/// A value and where it was written.
#[derive(Clone, Default)]
pub(super) struct Node {
    pub(super) value: Value,
    pub(super) origin: Option<Origin>,
}

#[derive(Clone, Default)]
pub(super) enum Value {
    /// A YAML key with nothing after it. It counts as not set, or as an empty section.
    #[default]
    Blank,
    /// JSON's `null`, which only settings that can be turned off accept.
    Null,
    Text(String),
    /// An unquoted number or boolean. The text is kept so that `token: 007` stays "007".
    Bare(String, Json),
    List(Vec<Node>),
    Table(BTreeMap<String, Node>),
}

impl Node {
    pub(super) fn new(value: Value, origin: Origin) -> Self {
        Self {
            value,
            origin: Some(origin),
        }
    }

    pub(super) fn from_json(json: Json, origin: Option<&Origin>) -> Self {
        let child = |json| Self::from_json(json, origin);
        let value = match json {
            Json::Null => Value::Null,
            Json::String(text) => Value::Text(text),
            Json::Bool(_) | Json::Number(_) => Value::Bare(json.to_string(), json),
            Json::Array(items) => Value::List(items.into_iter().map(child).collect()),
            Json::Object(map) => {
                Value::Table(map.into_iter().map(|(k, v)| (k, child(v))).collect())
            }
        };
        Self {
            value,
            origin: origin.cloned(),
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) | Value::Bare(text, _) => Some(text),
            _ => None,
        }
    }

    pub(super) fn child(&self, key: &str) -> Option<&Node> {
        match &self.value {
            Value::Table(entries) => entries.get(key),
            Value::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// This node's entries, after making it a table if it was anything else.
    pub(super) fn table_mut(&mut self) -> &mut BTreeMap<String, Node> {
        if !matches!(self.value, Value::Table(_)) {
            self.value = Value::Table(BTreeMap::new());
        }
        match &mut self.value {
            Value::Table(entries) => entries,
            _ => unreachable!("made a table above"),
        }
    }

    /// The node at a dotted `key`, which is made if it is missing, as are the tables above it.
    pub(super) fn descend(&mut self, key: &str, origin: Option<&Origin>) -> &mut Node {
        key.split('.').fold(self, |node, key| {
            let blank = Node {
                value: Value::Blank,
                origin: origin.cloned(),
            };
            node.table_mut().entry(key.to_owned()).or_insert(blank)
        })
    }

    /// Whether its source has no lists, so that commas stand in for them.
    pub(super) fn is_from_flat_text(&self) -> bool {
        match &self.origin {
            Some(Origin::File { path, .. }) => path.as_deref().is_some_and(properties::is_named),
            _ => self.is_from_environment(),
        }
    }

    pub(super) fn is_from_environment(&self) -> bool {
        matches!(self.origin, Some(Origin::Environment(_)))
    }
}

// Any value may be a secret.
impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// Reduces a name to what an environment variable can spell: `Daily-Report` is `daily_report`.
pub(super) fn fold(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}
