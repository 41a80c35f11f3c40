//! TOML and YAML text into a tree that remembers each key's line.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use compact_str::CompactString;
use litemap::Entry;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use serde_saphyr::{Location, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};
use toml::de::{DeTable, DeValue};

use super::environment::is_ours;
use super::error::{ConfigError, Origin};
use super::properties::{self, Property};
use super::tree::{Node, Value};

/// A file with more text than this is parsed in pieces.
const PIECE_BYTES: usize = 64 * 1024;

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
        (self.toml_in_pieces()).map_or_else(|| self.toml_piece(0..self.text.len()), Ok)
    }

    /// The parser takes forty times the memory of its text, so a long file is cut before some of its job sections.
    ///
    /// `None` if only the whole can tell what the file means: a piece does not parse, as when a cut falls inside
    /// a string, or two pieces write to the same job or other table.
    fn toml_in_pieces(&self) -> Option<Node> {
        let mut cuts = vec![0];
        for (at, _) in self.text.match_indices("\n[jobs.") {
            if at - cuts[cuts.len() - 1] >= PIECE_BYTES {
                cuts.push(at + 1);
            }
        }
        cuts.push(self.text.len());
        let mut pieces = (cuts.array_windows()).map(|&[from, to]| self.toml_piece(from..to).ok());
        let mut root = pieces.next()??;
        let mut jobs = Vec::new();
        for piece in pieces {
            for (key, mut node) in std::mem::take(piece?.table_mut()) {
                match root.table_mut().entry(key) {
                    Entry::Vacant(entry) => drop(entry.insert(node)),
                    Entry::Occupied(entry) if entry.key() == "jobs" => {
                        jobs.extend(std::mem::take(node.table_mut()));
                    }
                    Entry::Occupied(_) => return None,
                }
            }
        }
        if jobs.is_empty() {
            return Some(root);
        }
        let Value::Table(all) = &mut root.descend("jobs", None).value else {
            return None;
        };
        let count = all.len() + jobs.len();
        all.extend(jobs);
        (all.len() == count).then_some(root)
    }

    fn toml_piece(&self, piece: Range<usize>) -> Result<Node, ConfigError> {
        let start = piece.start;
        let table = DeTable::parse(&self.text[piece]).map_err(|error| {
            let line = (error.span()).and_then(|span| self.line_of(start + span.start));
            self.syntax_error("TOML", error.message(), line)
        })?;
        let value = self.toml_value(start, DeValue::Table(table.into_inner()));
        Ok(Node::new(value, self.origin(None)))
    }

    fn toml_value(&self, start: usize, value: DeValue<'_>) -> Value {
        let node = |offset, value| {
            let origin = self.origin(self.line_of(start + offset));
            Node::new(self.toml_value(start, value), origin)
        };
        let number = |text: String, number: Option<serde_json::Number>| match number {
            Some(number) => Value::bare(text, number.into()),
            None => Value::text(text),
        };
        match value {
            DeValue::String(text) => Value::text(&*text),
            DeValue::Datetime(time) => Value::text(time.to_string()),
            DeValue::Boolean(flag) => Value::bare(flag.to_string(), flag.into()),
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
            DeValue::Table(entries) => Value::table(entries.into_iter().map(|(key, value)| {
                let value = node(key.span().start, value.into_inner());
                (key.into_inner(), value)
            })),
        }
    }

    pub(super) fn properties(&self) -> Result<Node, ConfigError> {
        let mut properties = properties::parse(self.text).map_err(|line| {
            let message = "`\\u` needs four hexadecimal digits, and a backslash is written `\\\\`";
            self.syntax_error("properties", message, Some(line))
        })?;
        // A table takes its keys fastest in order. Those of one section keep theirs, as the last one wins.
        properties.sort_by(|a, b| a.key.split('.').take(2).cmp(b.key.split('.').take(2)));
        let mut root = Node::new(Value::Blank, self.origin(None));
        for Property { line, key, value } in properties {
            let origin = self.origin(Some(line));
            // Spring's keys stay whole, as one of them may be the start of another.
            let node = match key.split('.').next().is_some_and(is_ours) {
                true => root.descend(&key, Some(&origin)),
                false => root.table_mut().entry(key.into()).or_default(),
            };
            *node = Node::new(Value::text(value), origin);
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
    Text(CompactString),
    /// A number or boolean, and where it is written.
    Bare(Box<(Json, Option<Range<usize>>)>),
    List(Box<[(Option<usize>, Yaml)]>),
    Table(Box<[(CompactString, Option<usize>, Yaml)]>),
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
