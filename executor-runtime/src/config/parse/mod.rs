//! Text into a tree that remembers each key's line.

mod toml;
mod yaml;

use std::path::Path;
use std::sync::Arc;

use crate::config::environment::is_ours;
use crate::config::error::{ConfigError, Origin};
use crate::config::properties::{self, Property};
use crate::config::tree::{Node, Value};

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
}
