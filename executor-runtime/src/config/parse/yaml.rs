//! YAML, and so also JSON.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use serde_saphyr::{Location, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};
use smol_str::SmolStr;

use super::Document;
use crate::config::error::ConfigError;
use crate::config::tree::{Node, Value};

impl Document<'_> {
    /// YAML forbids indenting with tabs because their width is unknown. That matters only where other
    /// lines use spaces, so a file that uses tabs throughout is read.
    pub(in crate::config) fn yaml(&self) -> Result<Node, ConfigError> {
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
        let root: Option<Yaml> =
            serde_saphyr::from_str_with_options(self.text, options).map_err(|error| {
                let message = error.render_with_formatter(&UserMessageFormatter);
                self.syntax_error("YAML", &message, error.location().and_then(yaml_line))
            })?;
        let value = root.map_or(Value::Blank, |root| self.yaml_value(root));
        Ok(Node::new(value, self.origin(None)))
    }

    fn yaml_value(&self, yaml: Yaml) -> Value {
        let node = |line, value| Node::new(self.yaml_value(value), self.origin(line));
        match yaml {
            Yaml::Blank => Value::Blank,
            Yaml::Text(text) => Value::Text(text),
            Yaml::Bare(bare) => {
                let (json, bytes) = *bare;
                let written = bytes.and_then(|bytes| self.text.get(bytes));
                Value::bare(
                    written.map_or_else(|| json.to_string(), str::to_owned),
                    json,
                )
            }
            Yaml::List(items) => Value::List(Vec::from_iter(
                items.into_iter().map(|(line, item)| node(line, item)),
            )),
            Yaml::Table(entries) => Value::table(
                (entries.into_iter()).map(|(key, line, value)| (key, node(line, value))),
            ),
        }
    }
}

fn yaml_bytes(at: Location) -> Option<Range<usize>> {
    let start = usize::try_from(at.span().byte_offset()?).ok()?;
    Some(start..start + usize::try_from(at.span().byte_len()?).ok()?)
}

fn yaml_line(at: Location) -> Option<usize> {
    usize::try_from(at.line()).ok().filter(|&line| line > 0)
}

/// Any YAML value, with the line of each item and key.
enum Yaml {
    Blank,
    Text(SmolStr),
    /// A number or boolean, and where it is written.
    Bare(Box<(Json, Option<Range<usize>>)>),
    List(Box<[(Option<usize>, Yaml)]>),
    Table(Box<[(SmolStr, Option<usize>, Yaml)]>),
}

impl From<Spanned<Yaml>> for Yaml {
    fn from(mut spanned: Spanned<Self>) -> Self {
        if let Self::Bare(bare) = &mut spanned.value {
            bare.1 = yaml_bytes(spanned.defined);
        }
        spanned.value
    }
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
            Ok(Yaml::Bare(Box::new((value.into(), None))))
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
        visit_f64(f64)
    );

    fn visit_str<E>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml::Text(text.into()))
    }

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Blank)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Yaml, A::Error> {
        let item = |item: Spanned<Yaml>| (yaml_line(item.referenced), item.into());
        std::iter::from_fn(|| Some(seq.next_element().transpose()?.map(item)))
            .collect::<Result<_, _>>()
            .map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        let entry = |(key, value): (Spanned<String>, Spanned<Yaml>)| {
            (key.value.into(), yaml_line(key.referenced), value.into())
        };
        std::iter::from_fn(|| Some(map.next_entry().transpose()?.map(entry)))
            .collect::<Result<_, _>>()
            .map(Yaml::Table)
    }
}
