//! Lines of text within a size limit, in which nothing can pass for markup.

use std::fmt::Display;

const ELLIPSIS: &str = "…";

/// What a service would act on, even in its plainest kind of message.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Plain,
    /// `<!channel>` and `<url|label>`, with entities to escape them.
    Slack,
    /// `<@user>`, `<at>`, `<a href>` and `@number`, with no way to escape them. Look-alikes stand in.
    Robot,
}

impl Dialect {
    fn replacement(self, c: char) -> Option<&'static str> {
        Some(match (self, c) {
            // A line break would let a task forge a line of ours, and the others reorder what is shown.
            (_, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') => " ",
            _ if c.is_control() => " ",
            (Self::Slack, '&') => "&amp;",
            (Self::Slack, '<') => "&lt;",
            (Self::Slack, '>') => "&gt;",
            (Self::Robot, '<') => "‹",
            (Self::Robot, '>') => "›",
            (Self::Slack | Self::Robot, '@') => "＠",
            _ => return None,
        })
    }

    /// `text` as one line of at most `most` bytes, cut between characters and never inside an escape.
    pub(super) fn line(self, text: &str, most: usize) -> String {
        let mut line = String::new();
        let mut cut = None;
        for c in text.chars() {
            if line.len() + ELLIPSIS.len() <= most {
                cut = Some(line.len());
            }
            match self.replacement(c) {
                Some(replacement) => line.push_str(replacement),
                // Some clients make a link of `[label](url)` in plain text.
                None if self != Self::Plain && c == '(' && line.ends_with(']') => {
                    line.push_str(" (")
                }
                None => line.push(c),
            }
            if line.len() > most {
                return cut.map_or_else(String::new, |cut| [&line[..cut], ELLIPSIS].concat());
            }
        }
        line
    }
}

pub(super) fn plain_line(text: &str, most: usize) -> String {
    Dialect::Plain.line(text, most)
}

pub(super) struct Page {
    dialect: Dialect,
    limit: usize,
    text: String,
}

impl Page {
    pub(super) fn new(dialect: Dialect, limit: usize) -> Self {
        Self {
            dialect,
            limit,
            text: String::new(),
        }
    }

    /// The bytes left for one more line.
    pub(super) fn room(&self) -> usize {
        self.limit.saturating_sub(self.text.len() + 1)
    }

    /// Adds as much of a line as fits, up to `most` bytes.
    pub(super) fn line(&mut self, most: usize, text: impl Display) {
        let line = self.dialect.line(&text.to_string(), most.min(self.room()));
        if !line.is_empty() {
            self.text.extend([&line, "\n"]);
        }
    }

    pub(super) fn finish(mut self) -> String {
        self.text.pop();
        self.text
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_lines_fit_and_hold_no_markup(
            lines in prop::collection::vec("[a<>&@\\]\\(\n界😀]{0,40}", 0..6),
            limit in 0usize..200,
            is_slack: bool,
        ) {
            let mut page = Page::new(if is_slack { Dialect::Slack } else { Dialect::Robot }, limit);
            lines.iter().for_each(|line| page.line(60, line));
            let text = page.finish();
            prop_assert!(text.len() <= limit);
            prop_assert!(text.lines().count() <= lines.len());
            prop_assert!(!text.contains(['<', '>', '@']) && !text.contains("]("));
            let entities = ["&amp;", "&lt;", "&gt;"].map(|entity| text.matches(entity).count());
            prop_assert!(!is_slack || text.matches('&').count() == entities.iter().sum::<usize>());
        }
    }
}
