//! The file that a configuration came from, which can be read again.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::parse::Document;
use super::{Config, ConfigError, Origin, environment, properties};

/// What a [`Config`] was loaded from.
pub(crate) struct ConfigFile {
    /// As it was given, for messages.
    pub(super) path: PathBuf,
    /// Not canonical: its links are followed anew at each read.
    pub(super) absolute: PathBuf,
    pub(super) variables: Vec<(OsString, OsString)>,
}

/// What a file gave when it was loaded, before code could change it.
pub(crate) struct Loaded {
    pub(crate) file: Arc<ConfigFile>,
    pub(crate) digest: Digest,
    pub(crate) config: Config,
}

/// Tells one text from another, without keeping it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Digest {
    hash: u128,
    pub(crate) is_blank: bool,
}

impl Digest {
    pub(crate) fn of(text: &str) -> Self {
        Self {
            hash: xxh3_128(text.as_bytes()),
            is_blank: text.trim().is_empty(),
        }
    }
}

impl ConfigFile {
    pub(super) fn load(
        path: &Path,
        variables: Vec<(OsString, OsString)>,
    ) -> Result<Config, ConfigError> {
        let file = Arc::new(Self {
            path: path.into(),
            // Only an empty path has no absolute form, and reading says so.
            absolute: std::path::absolute(path).unwrap_or_default(),
            variables,
        });
        let text = file.read()?;
        let mut config = file.parse(&text)?;
        config.loaded = Some(Arc::new(Loaded {
            file,
            digest: Digest::of(&text),
            config: config.clone(),
        }));
        Ok(config)
    }

    pub(crate) fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(crate) fn read(&self) -> Result<String, ConfigError> {
        properties::read_any(&self.absolute).map_err(|error| {
            self.error(format_args!("cannot read the configuration file: {error}"))
        })
    }

    /// The configuration that the file gives with these contents, under the variables that it was loaded with.
    pub(crate) fn parse(self: &Arc<Self>, text: &str) -> Result<Config, ConfigError> {
        let document = Document::new(text, Some(&self.path));
        let extension = self.path.extension().unwrap_or_default();
        let mut tree = match extension.to_ascii_lowercase().to_str() {
            Some("yaml" | "yml" | "json") => document.yaml()?,
            Some("properties") => document.properties()?,
            _ => document.toml()?,
        };
        environment::overlay(&mut tree, self.variables.iter().cloned())?;
        let mut config = Config::from_tree(tree)?;
        config.file = Some(Arc::clone(self));
        if !matches!(config.origin(&["data_dir"]), Some(Origin::Environment(_))) {
            let beside_file = config.directory().join(&config.data_dir);
            config.data_dir =
                std::path::absolute(beside_file).map_err(|error| self.error(error))?;
        }
        Ok(config)
    }

    pub(crate) fn error(&self, message: impl fmt::Display) -> ConfigError {
        let path = Some(self.path.as_path().into());
        ConfigError::new(message).at(Some(&Origin::File { path, line: None }))
    }
}

// The variables may hold secrets.
impl fmt::Debug for ConfigFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ConfigFile").field(&self.path).finish()
    }
}

impl fmt::Debug for Loaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Config {
    pub(crate) fn loaded(&self) -> Option<&Loaded> {
        self.loaded.as_deref()
    }
}
