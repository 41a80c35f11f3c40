//! Names, messages and logs come from other people's programs, and a terminal obeys what is in them.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde_json::Value;

/// Whether a terminal would act on it, or would show the text around it in another order.
fn is_harmful(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn push_harmless(to: &mut String, text: &str, keeps_tabs: bool) {
    for c in text.chars() {
        match is_harmful(c) && !(keeps_tabs && c == '\t') {
            true => to.extend(c.escape_default()),
            false => to.push(c),
        }
    }
}

/// `text` on one line, with escapes such as `\n` and `\u{1b}`.
pub(super) fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    push_harmless(&mut safe, text, false);
    safe
}

/// Keeps tabs, and puts `line_break` between lines. One that indents lets no line pass for an entry of its own.
pub(crate) fn harmless_lines(text: &str, line_break: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (index, line) in text.lines().enumerate() {
        if index > 0 {
            safe.push_str(line_break);
        }
        push_harmless(&mut safe, line, true);
    }
    safe
}

/// One line of JSON with the same value. JSON itself escapes only the characters below a space.
pub(crate) fn harmless_json(json: &Value) -> String {
    let text = serde_json::to_string(json).expect("a `Value` has only text for keys");
    let mut safe = String::with_capacity(text.len() + 1);
    let mut copied = 0;
    for (at, c) in text.char_indices().filter(|&(_, c)| is_harmful(c)) {
        let _ = write!(safe, "{}\\u{:04x}", &text[copied..at], u32::from(c));
        copied = at + c.len_utf8();
    }
    safe + &text[copied..] + "\n"
}

/// Standard error for `tracing`, which writes each event in one call.
pub(crate) struct EscapedStderr;

impl Write for EscapedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = harmless_lines(&String::from_utf8_lossy(event), "\n    ") + "\n";
        io::stderr()
            .write_all(line.as_bytes())
            .map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
