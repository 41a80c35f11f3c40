//! The error that rules out a retry.

use std::error::Error;
use std::fmt;

/// An error that no retry would cure. A run whose handler or sub-task returns one, however it is wrapped,
/// is not retried.
///
/// ```
/// use executor_runtime::{JobContext, job::Final};
///
/// fn import(ctx: JobContext) -> anyhow::Result<()> {
///     let day: u32 = ctx.params().parse().map_err(Final::new)?;
///     Ok(())
/// }
/// ```
#[derive(Debug)]
pub struct Final(Mark);

/// Stands among an error's causes, where it is found even once `anyhow` has hidden the outermost type.
#[derive(Debug)]
pub(super) struct Mark(Box<dyn Error + Send + Sync>);

impl Final {
    /// Marks an error or a message.
    pub fn new(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(Mark(error.into()))
    }
}

impl fmt::Display for Final {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for Final {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

impl Error for Mark {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
