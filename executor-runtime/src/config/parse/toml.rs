//! TOML.

use std::ops::Range;

use litemap::Entry;
use toml::de::{DeTable, DeValue};

use super::Document;
use crate::config::error::ConfigError;
use crate::config::tree::{Node, Value};

/// A file with more text than this is parsed in pieces.
const PIECE_BYTES: usize = 64 * 1024;

impl Document<'_> {
    pub(in crate::config) fn toml(&self) -> Result<Node, ConfigError> {
        (self.toml_in_pieces()).map_or_else(|| self.toml_piece(0..self.text.len()), Ok)
    }

    /// The parser takes forty times the memory of its text, so a long file is cut before some of its job sections.
    ///
    /// `None` if only the whole can tell what the file means: a piece does not parse, as when a cut falls inside
    /// a string, or two pieces write to the same job or other table.
    fn toml_in_pieces(&self) -> Option<Node> {
        let mut cuts = vec![0];
        for (at, opening) in self.text.match_indices("\n[jobs.") {
            let mut rest = self.text[at + opening.len()..].chars();
            let begins_job = rest.find(|&letter| matches!(letter, '.' | ']' | '\n')) == Some(']');
            if begins_job && at - cuts[cuts.len() - 1] >= PIECE_BYTES {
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
}
