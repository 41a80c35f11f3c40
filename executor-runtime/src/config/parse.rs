//! TOML and YAML text into a tree that remembers each key's line.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use serde_saphyr::{Location, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};
use toml::de::{DeTable, DeValue};

use super::environment::is_ours;
use super::error::{ConfigError, Origin};
use super::properties::{self, Property};
use super::tree::{Node, Value};

/// Text to parse, and the file it came from.
pub(super) struct Document<'a> {
    text: &'a str,
    path: Option<Arc<Path>>,
    newlines: Vec<usize>,
}

impl<'a> Document<'a> {
    pub(super) fn new(text: &'a str, path: Option<&Path>) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let newlines = text.match_indices('\n').map(|(at, _)| at).collect();
        Self {
            text,
            path: path.map(Arc::from),
            newlines,
        }
    }

    fn origin(&self, line: Option<usize>) -> Origin {
        Origin::File {
            path: self.path.clone(),
            line,
        }
    }

    fn line_of(&self, offset: usize) -> Option<usize> {
        Some(self.newlines.partition_point(|&newline| newline < offset) + 1)
    }

    fn syntax_error(&self, format: &str, message: &str, line: Option<usize>) -> ConfigError {
        // Text pasted from a web page brings these, and no editor shows them.
        let is_odd_space = |c: char| c.is_whitespace() && !c.is_ascii();
        let hint = match self
            .text
            .find(is_odd_space)
            .and_then(|offset| self.line_of(offset))
        {
            Some(line) => format!(" (line {line} has a no-break or wide space; retype it)"),
            None => String::new(),
        };
        ConfigError::new(format_args!("not valid {format}: {message}{hint}"))
            .at(Some(&self.origin(line)))
    }

    pub(super) fn toml(&self) -> Result<Node, ConfigError> {
        let table = DeTable::parse(self.text).map_err(|error| {
            let line = error.span().and_then(|span| self.line_of(span.start));
            self.syntax_error("TOML", error.message(), line)
        })?;
        Ok(Node::new(
            self.toml_value(DeValue::Table(table.into_inner())),
            self.origin(None),
        ))
    }

    fn toml_value(&self, value: DeValue<'_>) -> Value {
        let node =
            |offset, value| Node::new(self.toml_value(value), self.origin(self.line_of(offset)));
        let number = |text: String, number: Option<serde_json::Number>| match number {
            Some(number) => Value::Bare(text, number.into()),
            None => Value::Text(text),
        };
        match value {
            DeValue::String(text) => Value::Text(text.into_owned()),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
            DeValue::Boolean(flag) => Value::Bare(flag.to_string(), flag.into()),
            DeValue::Integer(n) => {
                let parsed = i128::from_str_radix(n.as_str(), n.radix()).ok();
                number(
                    n.to_string(),
                    parsed.and_then(serde_json::Number::from_i128),
                )
            }
            DeValue::Float(n) => number(
                n.to_string(),
                n.as_str()
                    .parse()
                    .ok()
                    .and_then(serde_json::Number::from_f64),
            ),
            DeValue::Array(items) => Value::List(
                items
                    .into_iter()
                    .map(|item| node(item.span().start, item.into_inner()))
                    .collect(),
            ),
            DeValue::Table(entries) => Value::Table(
                entries
                    .into_iter()
                    .map(|(key, value)| {
                        let value = node(key.span().start, value.into_inner());
                        (key.into_inner().into_owned(), value)
                    })
                    .collect(),
            ),
        }
    }

    pub(super) fn properties(&self) -> Result<Node, ConfigError> {
        let properties = properties::parse(self.text).map_err(|line| {
            let message = "`\\u` needs four hexadecimal digits, and a backslash is written `\\\\`";
            self.syntax_error("properties", message, Some(line))
        })?;
        let mut root = Node::new(Value::Blank, self.origin(None));
        for Property { line, key, value } in properties {
            let origin = self.origin(Some(line));
            // Spring's keys stay whole, as one of them may be the start of another.
            let node = match key.split('.').next().is_some_and(is_ours) {
                true => root.descend(&key, Some(&origin)),
                false => root.table_mut().entry(key).or_default(),
            };
            *node = Node::new(Value::Text(value), origin);
        }
        Ok(root)
    }

    /// YAML forbids indenting with tabs because their width is unknown. That matters only where other
    /// lines use spaces, so a file that uses tabs throughout is read.
    pub(super) fn yaml(&self) -> Result<Node, ConfigError> {
        let indented_with = |space| {
            self.text
                .lines()
                .any(|line| line.starts_with(space) && !line.trim().is_empty())
        };
        if !indented_with('\t') || indented_with(' ') {
            return self.strict_yaml();
        }
        let expand = |line: &str| {
            let rest = line.trim_start_matches('\t');
            "  ".repeat(line.len() - rest.len()) + rest
        };
        let text: String = self.text.split_inclusive('\n').map(expand).collect();
        Document::new(&text, self.path.as_deref()).strict_yaml()
    }

    fn strict_yaml(&self) -> Result<Node, ConfigError> {
        // The default budget is for untrusted input, and is too small for thousands of jobs.
        const MOST: usize = 10_000_000;
        let options = serde_saphyr::options! {
            with_snippet: false,
            strict_booleans: true,
            non_finite_float_policy: NonFiniteFloatPolicy::AsString,
            budget: serde_saphyr::budget! {
                max_events: MOST,
                max_nodes: MOST,
                max_aliases: MOST,
                max_merge_keys: MOST,
                enforce_alias_anchor_ratio: false,
            },
        };
        let root: Option<Spanned<Yaml>> = serde_saphyr::from_str_with_options(self.text, options)
            .map_err(|error| {
            let message = error.render_with_formatter(&UserMessageFormatter);
            self.syntax_error("YAML", &message, error.location().and_then(yaml_line))
        })?;
        let value = root.map_or(Value::Blank, |root| self.yaml_value(root));
        Ok(Node::new(value, self.origin(None)))
    }

    fn yaml_value(&self, yaml: Spanned<Yaml>) -> Value {
        let node = |at, value| Node::new(self.yaml_value(value), self.origin(yaml_line(at)));
        match yaml.value {
            Yaml::Scalar(Json::Null) => Value::Blank,
            Yaml::Scalar(Json::String(text)) => Value::Text(text),
            Yaml::Scalar(json) => {
                let written = self.yaml_source(yaml.defined);
                Value::Bare(
                    written.map_or_else(|| json.to_string(), str::to_owned),
                    json,
                )
            }
            Yaml::List(items) => Value::List(
                items
                    .into_iter()
                    .map(|item| node(item.referenced, item))
                    .collect(),
            ),
            Yaml::Table(entries) => Value::Table(
                entries
                    .into_iter()
                    .map(|(key, value)| (key.value, node(key.referenced, value)))
                    .collect(),
            ),
        }
    }

    fn yaml_source(&self, at: Location) -> Option<&str> {
        let start = usize::try_from(at.span().byte_offset()?).ok()?;
        let length = usize::try_from(at.span().byte_len()?).ok()?;
        self.text.get(start..start + length)
    }
}

fn yaml_line(at: Location) -> Option<usize> {
    usize::try_from(at.line()).ok().filter(|&line| line > 0)
}

/// Any YAML value, with positions.
enum Yaml {
    Scalar(Json),
    List(Vec<Spanned<Yaml>>),
    Table(Vec<(Spanned<String>, Spanned<Yaml>)>),
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor)
    }
}

struct YamlVisitor;

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Yaml, E> {
            Ok(Yaml::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for YamlVisitor {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, a list or a table")
    }

    scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Json::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| seq.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Yaml::Table)
    }
}
