//! What can go wrong with the store.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

/// Why the store cannot be opened, read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Another executor has the directory open.
    #[error(
        "the data directory {} is in use by another executor; stop that one, or give this one its own `data_dir`",
        .0.display()
    )]
    Locked(PathBuf),
    /// A file does not hold what was written to it.
    #[error(
        "the store is damaged at {}: {detail}. Nothing was changed or deleted; restore the data directory \
         from a backup, or move it aside to start with an empty one",
        path.display()
    )]
    Damaged {
        /// The file or directory.
        path: PathBuf,
        /// What is wrong with it.
        detail: String,
    },
    /// A later version of the executor wrote the directory.
    #[error(
        "the data directory {} has format {found}, and this executor reads up to {}; run a newer one, or give \
         this one its own `data_dir`",
        path.display(), super::directory::FORMAT
    )]
    NewerFormat {
        /// The directory.
        path: PathBuf,
        /// Its format version.
        found: u32,
    },
    /// The disk is full or failing, or the directory may not be used.
    #[error("the store cannot use {}: {message}", path.display())]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What kind of error the system gave.
        kind: io::ErrorKind,
        /// What the system said.
        message: String,
    },
    /// A record's key or value is too long, or is not of the type asked for.
    #[error("the record `{key}` cannot be used: {detail}")]
    Record {
        /// Its namespace and key.
        key: String,
        /// What is wrong with it.
        detail: String,
    },
    /// The executor has stopped.
    #[error("the executor has stopped, and its store is closed")]
    Closed,
}

impl StoreError {
    pub(super) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::Io {
            path: path.to_owned(),
            kind: error.kind(),
            message: error.to_string(),
        }
    }

    pub(super) fn damaged(path: &Path, detail: impl fmt::Display) -> Self {
        Self::Damaged {
            path: path.to_owned(),
            detail: detail.to_string(),
        }
    }
}
