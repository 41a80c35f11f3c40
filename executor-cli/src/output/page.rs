//! Lines, facts and tables.

use std::fmt::Write;
use std::iter::repeat_n;

use console::{measure_text_width, style, truncate_str};
use serde_json::Value;

use super::Cell;
use super::escape::harmless_lines;

const GAP: usize = 2;
/// On a narrow terminal a row wraps before its last column gets shorter than this.
const SHORTEST_LAST_COLUMN: usize = 40;

/// A heading, and how to read its cell from an item.
pub(crate) type Column = (&'static str, fn(&Value) -> Cell);

/// Text for a person, all of it harmless.
pub(crate) struct Page {
    text: String,
    /// The terminal's. Nothing is cut short for a file or a pipe.
    width: Option<usize>,
}

impl Page {
    pub(crate) fn new() -> Self {
        Self {
            text: String::new(),
            width: super::screen().map(|(_, columns)| columns),
        }
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    pub(crate) fn line(&mut self, text: impl AsRef<str>) {
        let _ = writeln!(self.text, "{}", harmless_lines(text.as_ref(), "\n  "));
    }

    pub(crate) fn alarm(&mut self, text: impl AsRef<str>) {
        let _ = writeln!(self.text, "{}", Cell::new(text).alarming(true));
    }

    /// Ends a paragraph.
    pub(crate) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub(crate) fn heading(&mut self, text: impl AsRef<str>) {
        self.gap();
        let _ = writeln!(self.text, "{}", style(Cell::new(text)).bold());
    }

    /// One item, with a line for each column.
    pub(crate) fn facts(&mut self, columns: &[Column], item: &Value) {
        let width = columns
            .iter()
            .map(|(name, _)| name.len())
            .max()
            .unwrap_or(0)
            + GAP;
        for (name, cell) in columns {
            let _ = writeln!(self.text, "{name:width$}{}", cell(item));
        }
    }

    /// A table, or the sentence `none` in place of an empty one.
    pub(crate) fn table_or(&mut self, none: &str, columns: &[Column], items: &[Value]) {
        match items {
            [] => self.line(none),
            _ => self.table(columns, items),
        }
    }

    /// A table under a heading, unless it is empty.
    pub(crate) fn section(
        &mut self,
        heading: impl AsRef<str>,
        columns: &[Column],
        items: &[Value],
    ) {
        if !items.is_empty() {
            self.heading(heading);
            self.table(columns, items);
        }
    }

    pub(crate) fn table(&mut self, columns: &[Column], items: &[Value]) {
        let headings = columns.iter().map(|(name, _)| Cell::new(name));
        let rows = (items.iter()).flat_map(|item| columns.iter().map(|(_, cell)| cell(item)));
        let mut cells: Vec<_> = headings.chain(rows).collect();
        let mut widths = vec![0; columns.len()];
        for (index, cell) in cells.iter().enumerate() {
            let widest = &mut widths[index % columns.len()];
            *widest = width_of(cell).max(*widest);
        }
        widths.pop();
        let before_last = widths.iter().sum::<usize>() + GAP * widths.len();
        let room =
            (self.width).map(|all| all.saturating_sub(before_last).max(SHORTEST_LAST_COLUMN));
        for row in cells.chunks_mut(columns.len()) {
            let (last, others) = row.split_last_mut().expect("a table has columns");
            for (cell, width) in others.iter().zip(&widths) {
                let _ = write!(self.text, "{cell}");
                self.text
                    .extend(repeat_n(' ', width + GAP - width_of(cell)));
            }
            if let Some(room) = room.filter(|&room| width_of(last) > room) {
                last.text = truncate_str(&last.text, room, "…").into_owned();
            }
            let _ = writeln!(self.text, "{last}");
        }
    }

    /// Says so if a list goes on past what was asked for.
    pub(crate) fn more(&mut self, reply: &Value) {
        if self.width.is_some() && !reply["next_cursor"].is_null() {
            self.line("There are more; raise --limit to see them.");
        }
    }
}

fn width_of(cell: &Cell) -> usize {
    match cell.text.is_ascii() {
        true => cell.text.len(),
        false => measure_text_width(&cell.text),
    }
}
