//! The one form that every source is brought into, so that all are read by the same rules.

use std::fmt;

use litemap::LiteMap;
use serde_json::Value as Json;
use smol_str::SmolStr;

use super::error::Origin;
use super::properties;

/// A sorted list with its short keys inline, as a file may have a hundred thousand tables of two keys.
pub(super) type Table = LiteMap<SmolStr, Node>;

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
    Text(SmolStr),
    /// An unquoted number or boolean. The text is kept so that `token: 007` stays "007".
    Bare(Box<(SmolStr, Json)>),
    List(Vec<Node>),
    Table(Table),
}

impl Value {
    pub(super) fn text(text: impl Into<SmolStr>) -> Self {
        Self::Text(text.into())
    }

    pub(super) fn bare(text: impl Into<SmolStr>, json: Json) -> Self {
        Self::Bare(Box::new((text.into(), json)))
    }

    pub(super) fn table<K: Into<SmolStr>>(
        entries: impl IntoIterator<Item = (K, Node), IntoIter: ExactSizeIterator>,
    ) -> Self {
        let entries = entries.into_iter();
        let mut table = Table::with_capacity(entries.len());
        table.extend(entries.map(|(key, node)| (key.into(), node)));
        Self::Table(table)
    }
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
            Json::String(text) => Value::text(text),
            Json::Bool(_) | Json::Number(_) => Value::bare(json.to_string(), json),
            Json::Array(items) => Value::List(items.into_iter().map(child).collect()),
            Json::Object(map) => Value::table(map.into_iter().map(|(k, v)| (k, child(v)))),
        };
        Self {
            value,
            origin: origin.cloned(),
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            Value::Bare(bare) => Some(&bare.0),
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

    /// Its keys and their nodes, if it is a table.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        let table = match &self.value {
            Value::Table(table) => Some(table),
            _ => None,
        };
        (table.into_iter().flatten()).map(|(key, node)| (key.as_str(), node))
    }

    pub(super) fn rename(&mut self, from: &str, to: &str) {
        let node = self.table_mut().remove(from);
        self.table_mut().extend(node.map(|node| (to.into(), node)));
    }

    /// Whether both say the same, wherever they were written.
    pub(super) fn says_the_same(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::List(ours), Value::List(theirs)) => {
                let mut pairs = ours.iter().zip(theirs);
                ours.len() == theirs.len() && pairs.all(|(ours, theirs)| ours.says_the_same(theirs))
            }
            (Value::Table(ours), Value::Table(theirs)) => {
                let mut pairs = ours.values().zip(theirs.values());
                ours.keys().eq(theirs.keys())
                    && pairs.all(|(ours, theirs)| ours.says_the_same(theirs))
            }
            (Value::Text(ours), Value::Text(theirs)) => ours == theirs,
            (Value::Bare(ours), Value::Bare(theirs)) => ours == theirs,
            (Value::Blank, Value::Blank) | (Value::Null, Value::Null) => true,
            _ => false,
        }
    }

    /// This node's entries, after making it a table if it was anything else.
    pub(super) fn table_mut(&mut self) -> &mut Table {
        if !matches!(self.value, Value::Table(_)) {
            self.value = Value::Table(Table::new());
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
            node.table_mut().entry(key.into()).or_insert(blank)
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
