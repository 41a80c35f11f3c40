//! Lays `EXECUTOR_…` variables over the tree that the file gave.

use std::ffi::OsStr;

use serde_json::Value as Json;

use super::error::{ConfigError, Origin, nearest};
use super::tree::{Node, Value, fold};

const PREFIX: &str = "EXECUTOR_";
const TOP_LEVEL_KEYS: [&str; 4] = ["app", "data_dir", "drain", "zone"];
const SECTIONS: [&str; 7] = [
    "admin",
    "alerts",
    "jobs",
    "pools",
    "scheduler",
    "store",
    "tuning",
];

/// Whether a top-level key is one of ours.
pub(super) fn is_ours(key: &str) -> bool {
    TOP_LEVEL_KEYS.contains(&key) || SECTIONS.contains(&key)
}

pub(super) fn overlay(
    root: &mut Node,
    variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
) -> Result<(), ConfigError> {
    let variables = Vec::from_iter(variables);
    super::spring::translate(root, &variables)?;
    let mut ours: Vec<_> = variables
        .into_iter()
        .filter_map(|(name, value)| {
            let name = name.as_ref().to_str()?;
            Some((key_path(name)?, name.to_owned(), value.as_ref().to_owned()))
        })
        .collect();
    // A whole table comes before its keys, whatever order the system lists them in.
    // Padding puts a list's item 2 before its item 10.
    ours.sort_by_cached_key(|(path, name, _)| {
        let padded: Vec<_> = path.iter().map(|part| format!("{part:>4}")).collect();
        (padded, name.clone())
    });
    for (path, name, value) in ours {
        let origin = Origin::Environment(name.into());
        let text = value
            .to_str()
            .ok_or_else(|| ConfigError::new("the value is not UTF-8"));
        text.and_then(|text| set(root, &path, text, &origin))
            .map_err(|error| error.at(Some(&origin)))?;
    }
    Ok(())
}

/// The key that a variable sets. Kubernetes makes up `EXECUTOR_PORT` and the like, which set none.
/// A misspelt section is let through, to be refused as an unknown key.
fn key_path(variable: &str) -> Option<Vec<String>> {
    let path: Vec<_> = variable
        .strip_prefix(PREFIX)?
        .split("__")
        .map(str::to_owned)
        .collect();
    let first = path[0].to_lowercase();
    let is_ours = match path.len() {
        1 => TOP_LEVEL_KEYS.contains(&first.as_str()),
        _ => nearest(&first, SECTIONS).is_some(),
    };
    is_ours.then_some(path)
}

fn set(node: &mut Node, path: &[String], text: &str, origin: &Origin) -> Result<(), ConfigError> {
    let Some((segment, rest)) = path.split_first() else {
        // A number that replaces a number stays one, which matters inside a job's `params`.
        let value = match (&node.value, serde_json::from_str(text)) {
            (Value::Bare(..), Ok(json @ (Json::Bool(_) | Json::Number(_)))) => {
                Value::bare(text, json)
            }
            _ => Value::text(text),
        };
        *node = Node::new(value, origin.clone());
        return Ok(());
    };
    if matches!(node.value, Value::Blank) && segment == "0" && !rest.is_empty() {
        node.value = Value::List(Vec::new());
    }
    if let Value::List(items) = &mut node.value {
        return set(item(items, segment, origin)?, rest, text, origin);
    }
    if node.text().is_some() {
        return Err(ConfigError::new(format_args!(
            "`{segment}` cannot be set inside a single value"
        )));
    }
    let entries = node.table_mut();
    let key = match spelt_like(segment, entries.keys().map(|key| key.as_str()))? {
        Some(key) => key.to_owned(),
        None => segment.to_lowercase(),
    };
    let child = entries
        .entry(key.into())
        .or_insert_with(|| Node::new(Value::Blank, origin.clone()));
    set(child, rest, text, origin)
}

/// The item that has this position or `name`. The position after the last adds one.
fn item<'a>(
    items: &'a mut Vec<Node>,
    segment: &str,
    origin: &Origin,
) -> Result<&'a mut Node, ConfigError> {
    let names = || items.iter().map(|item| item.child("name")?.text());
    let named = spelt_like(segment, names().flatten())?;
    let position = named.and_then(|named| names().position(|name| name == Some(named)));
    let position = position.or(segment.parse().ok());
    if position == Some(items.len()) {
        items.push(Node::new(Value::Blank, origin.clone()));
    }
    position
        .and_then(|position| items.get_mut(position))
        .ok_or_else(|| ConfigError::new(format_args!("the list has no item {segment}")))
}

/// The one of `names` that part of a variable's name stands for.
pub(super) fn spelt_like<'a>(
    segment: &str,
    names: impl Iterator<Item = &'a str>,
) -> Result<Option<&'a str>, ConfigError> {
    let folded = fold(segment);
    let mut alike: Vec<_> = names.filter(|name| fold(name) == folded).collect();
    alike.sort_unstable();
    alike.dedup();
    match alike[..] {
        [] => Ok(None),
        [name] => Ok(Some(name)),
        _ if alike.contains(&segment) => Ok(alike.into_iter().find(|name| *name == segment)),
        _ => Err(ConfigError::new(format_args!(
            "`{segment}` could mean `{}`; spell the name exactly in the variable, or rename one",
            alike.join("` or `")
        ))),
    }
}
