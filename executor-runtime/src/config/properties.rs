//! Java's `.properties` syntax.

use std::io;
use std::path::Path;
use std::str::Chars;

pub(super) fn is_named(path: &Path) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("properties"))
}

/// Reads a config file of any kind. A properties file may have comments in its author's code page.
pub(super) fn read_any(path: &Path) -> io::Result<String> {
    match is_named(path) {
        true => Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned()),
        false => std::fs::read_to_string(path),
    }
}

/// A key and its value, with escapes and continued lines resolved.
pub(super) struct Property {
    /// Where it starts, from 1.
    pub(super) line: usize,
    pub(super) key: String,
    pub(super) value: String,
}

/// The properties in the order written, or else the line of a malformed `\u` escape.
pub(super) fn parse(text: &str) -> Result<Vec<Property>, usize> {
    let mut properties = Vec::new();
    let mut lines = text.lines().map(str::trim_start).zip(1..);
    while let Some((first, line)) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let mut whole = first.to_owned();
        while (whole.len() - whole.trim_end_matches('\\').len()) % 2 == 1 {
            whole.pop();
            whole += lines.next().map_or("", |(next, _)| next);
        }
        let (key, value) = split(&whole);
        let (key, value) = unescape(key).zip(unescape(value)).ok_or(line)?;
        properties.push(Property { line, key, value });
    }
    Ok(properties)
}

/// A key ends at the first `=`, `:` or space that is not escaped.
fn split(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = line.find(|c: char| {
        let ends = !escaped && (c == '=' || c == ':' || c.is_whitespace());
        escaped = !escaped && c == '\\';
        ends
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start();
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest);
    (key, value.trim_start())
}

fn unescape(text: &str) -> Option<String> {
    // `\u` gives UTF-16 units, two of which may be one character.
    let mut units = Vec::with_capacity(text.len());
    let mut rest = text.chars();
    while let Some(mut next) = rest.next() {
        if next == '\\' {
            next = match rest.next()? {
                'u' => {
                    units.push(unit(&mut rest)?);
                    continue;
                }
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\x0c',
                other => other,
            };
        }
        units.extend_from_slice(next.encode_utf16(&mut [0; 2]));
    }
    Some(String::from_utf16_lossy(&units))
}

fn unit(rest: &mut Chars<'_>) -> Option<u16> {
    (0..4).try_fold(0, |unit, _| {
        Some(unit << 4 | rest.next()?.to_digit(16)? as u16)
    })
}
