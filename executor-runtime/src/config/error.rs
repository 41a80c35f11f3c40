//! What is wrong with a setting, and where it was written.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::de;

/// Where a value was written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// A file, or text given in place of one.
    File {
        /// The path as it was given; none for text.
        path: Option<Arc<Path>>,
        /// The line, counted from 1; none when the whole file is meant.
        line: Option<usize>,
    },
    /// The environment variable of this name.
    Environment(Arc<str>),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, line } => match (path, line) {
                (Some(path), Some(line)) => write!(f, "{}:{line}", path.display()),
                (Some(path), None) => write!(f, "{}", path.display()),
                (None, Some(line)) => write!(f, "line {line}"),
                (None, None) => f.write_str("configuration text"),
            },
            Self::Environment(name) => write!(f, "environment variable {name}"),
        }
    }
}

/// A configuration that cannot be used. It reads `file:line: key: what is wrong`.
///
/// It never quotes a line of the file, which might hold a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    origin: Option<Origin>,
    key: String,
    message: String,
}

impl ConfigError {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self {
            origin: None,
            key: String::new(),
            message: message.to_string(),
        }
    }

    pub(crate) fn from_fault((key, message): super::Fault) -> Self {
        Self::new(message).under(key)
    }

    /// Sets the origin, unless a more exact one is already known.
    pub(super) fn at(mut self, origin: Option<&Origin>) -> Self {
        self.origin = self.origin.or_else(|| origin.cloned());
        self
    }

    /// Puts `parent` in front of the key, as the error passes out through that table.
    pub(crate) fn under(mut self, parent: &str) -> Self {
        self.key = match self.key.as_str() {
            "" => parent.to_owned(),
            key => format!("{parent}.{key}"),
        };
        self
    }

    /// Where the value was written; none if it was set in code.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// The dotted key at fault, such as `pools.db.max_threads`; none if the file could not be parsed.
    pub fn key(&self) -> Option<&str> {
        Some(self.key.as_str()).filter(|key| !key.is_empty())
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.origin {
            write!(f, "{origin}: ")?;
        }
        if let Some(key) = self.key() {
            write!(f, "{key}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ConfigError {}

impl de::Error for ConfigError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }

    // Unlike serde's wording, this does not repeat text: it may be a secret under the wrong key.
    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let found = match found {
            de::Unexpected::Map => "a table",
            de::Unexpected::Seq => "a list",
            de::Unexpected::Unit => "nothing",
            _ => "a single value",
        };
        Self::new(format_args!("expected {expected}, found {found}"))
    }

    fn unknown_variant(found: &str, choices: &'static [&'static str]) -> Self {
        Self::new(format_args!(
            "unknown choice {found:?}; {}",
            suggest(found, choices)
        ))
    }

    fn unknown_field(found: &str, keys: &'static [&'static str]) -> Self {
        Self::new(format_args!("unknown key; {}", suggest(found, keys)))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new("must be set").under(key)
    }
}

/// The valid name that `found` is most likely a slip for, if any is close.
pub(crate) fn nearest<'a>(
    found: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    const CLOSE: f64 = 0.75;
    const LONGEST_SLIP: usize = 200;
    if found.len() > LONGEST_SLIP {
        return None;
    }
    let found = found.to_lowercase();
    names
        .into_iter()
        .map(|name| (strsim::jaro(&found, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness >= CLOSE)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Advice for a name that is not among `names`: the nearest, or else the list.
pub(super) fn suggest(found: &str, names: &[&str]) -> String {
    match nearest(found, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => "nothing can be set here".to_owned(),
        None => format!("expected one of `{}`", names.join("`, `")),
    }
}
