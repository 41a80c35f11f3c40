//! Standard output and standard error.

mod cell;
mod escape;
mod page;

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::ops::ControlFlow;

use console::{Term, style};
use serde_json::Value;

pub(crate) use self::cell::{Cell, plain};
pub(crate) use self::escape::{EscapedStderr, harmless_json, harmless_lines};
pub(crate) use self::page::{Column, Page};
use crate::failure::{Exit, Failure, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Json,
}

type Show = Box<dyn FnOnce(&mut Page, &Value)>;

/// A command's answer, for a script and for a person.
pub(crate) struct Report {
    pub(crate) json: Value,
    /// Called only for a person.
    pub(crate) show: Show,
    pub(crate) exit: Exit,
}

impl Report {
    pub(crate) fn new(json: Value, show: impl FnOnce(&mut Page, &Value) + 'static) -> Self {
        Self {
            json,
            show: Box::new(show),
            exit: Exit::Success,
        }
    }

    pub(crate) fn exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    /// A reader that has gone does not change the exit code, which may be a run's.
    pub(crate) fn print(self, format: Format) -> Result<Exit> {
        let text = match format {
            Format::Json => harmless_json(&self.json),
            Format::Text => {
                let mut page = Page::new();
                (self.show)(&mut page, &self.json);
                page.into_text()
            }
        };
        print(&text).map(|_| self.exit)
    }
}

/// Writes text that is already harmless. It breaks once nobody reads.
pub(crate) fn print(text: &str) -> Result<ControlFlow<()>> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(Failure::new(format_args!(
            "cannot write the output: {error}"
        ))),
    }
}

/// The terminal's rows and columns, if standard output is one.
pub(crate) fn screen() -> Option<(usize, usize)> {
    let (rows, columns) = Term::stdout().size_checked()?;
    Some((rows.into(), columns.into()))
}

/// Tells the person something that is no part of the answer.
pub(crate) fn note(text: impl Display) {
    aside(style("note:").bold(), text);
}

pub(crate) fn complain(failure: &Failure) {
    aside(style("error:").red().bold(), &failure.message);
    if let Some(hint) = &failure.hint {
        aside(style("hint:").bold(), hint);
    }
}

fn aside(label: console::StyledObject<&str>, text: impl Display) {
    let text = harmless_lines(&text.to_string(), "\n  ");
    // With standard error closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "{} {text}", label.for_stderr());
}
