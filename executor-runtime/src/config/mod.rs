//! Settings from a TOML or YAML file and the environment.
//!
//! Each source becomes one tree whose values remember their [`Origin`]. Typed sections are read
//! from the tree, so every source follows the same rules and every error says where to look.

mod admin;
mod alerts;
mod channels;
mod environment;
mod error;
mod file;
mod job;
mod jobs;
mod kinds;
mod names;
mod parse;
mod pool;
mod properties;
mod read;
mod reload;
mod spring;
mod store;
mod timing;
mod tree;
mod tuning;
mod values;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

pub use self::admin::AdminConfig;
pub use self::alerts::{AlertsConfig, RulesConfig};
pub use self::channels::{ChannelConfig, ChannelKind};
pub(crate) use self::error::nearest;
pub use self::error::{ConfigError, Origin};
use self::file::Loaded;
pub(crate) use self::file::{ConfigFile, Digest};
pub(crate) use self::job::params;
pub use self::job::{Interrupted, Isolation, JobConfig, Misfire, Overlap, Route};
pub use self::jobs::JobConfigs;
pub use self::kinds::HttpConfig;
use self::parse::Document;
pub use self::pool::{AutoSize, PoolConfig};
pub(crate) use self::read::keys_of;
pub use self::reload::Format;
pub use self::store::StoreConfig;
use self::tree::{Node, Value};
pub use self::tuning::{Bounds, TuningConfig};
pub use self::values::{Secret, parse_zone};

/// The most jobs in a config, and the most in the code.
pub(crate) const MAX_JOBS: usize = 250_000;

/// A key of a section, and what is wrong with its value.
pub(crate) type Fault = (&'static str, String);

/// Everything an executor is told from outside its code.
///
/// The fields can be changed after loading; an executor validates them again when it starts.
///
/// # Examples
///
/// ```
/// use executor_runtime::Config;
///
/// let mut config = Config::from_toml("[pools.db]\nmax_threads = 16")?;
/// assert_eq!(config.pools["db"].max_threads, Some(16));
/// config.admin.listen = None;
///
/// let error = Config::from_toml("[pools.db]\nmax_treads = 16").unwrap_err();
/// assert_eq!(
///     error.to_string(),
///     "line 2: pools.db.max_treads: unknown key; did you mean `max_threads`?"
/// );
/// # Ok::<(), executor_runtime::config::ConfigError>(())
/// ```
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Config {
    /// The service's name; by default, that of its executable.
    pub app: String,
    /// Where the executor keeps its data. A relative path in a file is relative to that file.
    pub data_dir: PathBuf,
    /// How long a shutdown may take.
    pub drain: Duration,
    /// The IANA time zone of cron expressions; the system's if `None`.
    pub zone: Option<String>,
    /// The admin port.
    pub admin: AdminConfig,
    /// What is kept under `data_dir`.
    pub store: StoreConfig,
    /// Alert rules.
    pub alerts: AlertsConfig,
    /// Pools by name.
    pub pools: BTreeMap<String, PoolConfig>,
    /// Jobs by name.
    pub jobs: JobConfigs,
    /// Reloading, and the limits of the API.
    pub tuning: TuningConfig,
    #[serde(skip)]
    tree: Arc<Node>,
    #[serde(skip)]
    file: Option<Arc<ConfigFile>>,
    #[serde(skip)]
    loaded: Option<Arc<Loaded>>,
}

impl Default for Config {
    /// The defaults alone; [`Config::from_env`] also reads the environment.
    fn default() -> Self {
        let executable = std::env::current_exe().unwrap_or_default();
        Self {
            app: executable
                .file_stem()
                .and_then(OsStr::to_str)
                .unwrap_or("executor")
                .to_owned(),
            data_dir: "executor-data".into(),
            drain: Duration::from_secs(25),
            zone: None,
            admin: AdminConfig::default(),
            alerts: AlertsConfig::default(),
            store: StoreConfig::default(),
            pools: BTreeMap::new(),
            jobs: JobConfigs::default(),
            tree: Arc::default(),
            tuning: TuningConfig::default(),
            file: None,
            loaded: None,
        }
    }
}

impl Config {
    /// Reads a file, and then the `EXECUTOR_…` variables, which win.
    ///
    /// The file is YAML if its name ends in `.yaml`, `.yml` or `.json`, Java properties if it ends in
    /// `.properties`, and otherwise TOML. One with `xxl.job.*` keys is taken for a Java service's own.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::load_with_env(path, std::env::vars_os())
    }

    /// Like [`Config::load`], with `variables` in place of the process's environment.
    pub fn load_with_env(
        path: impl AsRef<Path>,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Result<Self, ConfigError> {
        let owned = variables
            .into_iter()
            .map(|(name, value)| (name.as_ref().into(), value.as_ref().into()));
        ConfigFile::load(path.as_ref(), owned.collect())
    }

    /// Reads the `EXECUTOR_…` variables alone.
    pub fn from_env() -> Result<Self, ConfigError> {
        let mut tree = Node::default();
        environment::overlay(&mut tree, std::env::vars_os())?;
        Self::from_tree(tree)
    }

    /// Reads TOML text, and not the environment.
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        Self::from_tree(Document::new(text, None).toml()?)
    }

    /// Reads YAML text, and not the environment.
    pub fn from_yaml(text: &str) -> Result<Self, ConfigError> {
        let mut tree = Document::new(text, None).yaml()?;
        spring::translate(&mut tree, &[] as &[(&str, &str)])?;
        Self::from_tree(tree)
    }

    fn from_tree(mut tree: Node) -> Result<Self, ConfigError> {
        let jobs = JobConfigs::take_from(&mut tree)?;
        let mut config: Self = read::read(&tree, &["scheduler"])?;
        config.jobs = jobs.unwrap_or_default();
        config.tree = Arc::new(tree);
        config.scheduler::<BTreeMap<String, IgnoredAny>>()?;
        // An XXL-JOB admin goes on sending triggers for 30 s, and only a drain's first half takes any.
        if config.node(&["drain"]).is_none() && matches!(config.backend(&["xxl-job"]), Ok(Some(_)))
        {
            config.drain = Duration::from_secs(65);
        }
        // YAML reads an unquoted token that starts with `#`, `!` or `&` as nothing at all.
        for key in [["admin", "token"], ["admin", "read_token"]] {
            if config
                .node(&key)
                .is_some_and(|node| matches!(node.value, Value::Blank))
            {
                return Err(config.error_at(
                    &key,
                    "is empty; give a token in quotes, or leave the key out",
                ));
            }
        }
        config.validate()?;
        Ok(config)
    }

    /// Checks what types alone cannot, such as cron expressions and core against max.
    pub fn validate(&self) -> Result<(), ConfigError> {
        if self.app.trim().is_empty() {
            return Err(self.error_at(&["app"], "is empty"));
        }
        if self.data_dir.as_os_str().is_empty() {
            return Err(self.error_at(&["data_dir"], "is empty"));
        }
        if let Some(Err(message)) = self.zone.as_deref().map(parse_zone) {
            return Err(self.error_at(&["zone"], message));
        }
        if self.jobs.len() > MAX_JOBS {
            return Err(self.error_at(&["jobs"], format_args!("at most {MAX_JOBS} are allowed")));
        }
        self.admin
            .check()
            .map_err(|(key, message)| self.error_at(&["admin", key], message))?;
        self.store
            .check()
            .map_err(|(key, message)| self.error_at(&["store", key], message))?;
        self.check_alerts()?;
        self.check_channels()?;
        self.check_tuning()?;
        for (name, pool) in &self.pools {
            pool.check()
                .map_err(|(key, message)| self.error_at(&["pools", name, key], message))?;
        }
        for (name, job) in self.jobs.sections() {
            job.check()
                .map_err(|(key, message)| self.error_at(&["jobs", name, key], message))?;
        }
        Ok(())
    }

    /// Which of `names` `scheduler.backend` chooses, in any letter case; `None` if it is not set.
    pub fn backend(
        &self,
        names: &'static [&'static str],
    ) -> Result<Option<&'static str>, ConfigError> {
        let Some(node) = self.node(&["scheduler", "backend"]) else {
            return Ok(None);
        };
        read::read::<Option<String>>(node, &[])
            .and_then(|written| {
                written
                    .map(|written| read::choose(&written, names))
                    .transpose()
            })
            .map_err(|error| self.error_at(&["scheduler", "backend"], error.message()))
    }

    /// Reads `[scheduler]` as a backend's own type, by the rules of every other section.
    ///
    /// A key that `T` does not have is refused, except `backend`. A `Duration` field reads `"30s"`,
    /// and a [`Secret`] keeps a token out of logs. Errors and loose spellings do not reach through
    /// serde's `flatten`, `tag` and `untagged`, so use a plain struct.
    pub fn scheduler<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        read::read(
            self.node(&["scheduler"]).unwrap_or(&Node::default()),
            &["backend"],
        )
        .map_err(|error| error.under("scheduler"))
    }

    /// Sets one key of `[scheduler]` from code.
    pub fn set_scheduler(&mut self, key: &str, value: impl Into<serde_json::Value>) {
        let section = Arc::make_mut(&mut self.tree)
            .table_mut()
            .entry("scheduler".into())
            .or_default();
        section
            .table_mut()
            .insert(key.into(), Node::from_json(value.into(), None));
    }

    /// The directory of the file that was loaded. Without one it is empty, which means the current one.
    pub(crate) fn directory(&self) -> &Path {
        let directory = self.file.as_ref().and_then(|file| file.absolute.parent());
        directory.unwrap_or(Path::new(""))
    }

    /// Where a key such as `["pools", "db", "max_threads"]` was written; `None` if nowhere.
    pub fn origin(&self, key: &[&str]) -> Option<&Origin> {
        self.node(key)?.origin.as_ref()
    }

    /// `path`, which is the value of `key`, taken as relative to the file that it was written in.
    pub fn path_at(&self, key: &[&str], path: &Path) -> PathBuf {
        match self.origin(key) {
            Some(Origin::File {
                path: Some(file), ..
            }) => file.parent().unwrap_or(Path::new("")).join(path),
            _ => path.to_owned(),
        }
    }

    /// An error about `key` that points to where it, or else its section, was written.
    pub fn error_at(&self, key: &[&str], message: impl fmt::Display) -> ConfigError {
        let origin = (1..=key.len())
            .rev()
            .find_map(|length| self.origin(&key[..length]));
        ConfigError::new(message).at(origin).under(&key.join("."))
    }

    fn node(&self, key: &[&str]) -> Option<&Node> {
        let (root, key) = match key {
            ["jobs", rest @ ..] => (self.jobs.written(), rest),
            _ => (&*self.tree, key),
        };
        key.iter().try_fold(root, |node, key| node.child(key))
    }
}

/// Reads a request's body or query by the same rules as a file.
pub(crate) fn from_json<T: DeserializeOwned>(json: serde_json::Value) -> Result<T, ConfigError> {
    read::read(&Node::from_json(json, None), &[])
}

/// A section's values by key.
pub(crate) fn values_of(
    section: &impl serde::Serialize,
) -> serde_json::Map<String, serde_json::Value> {
    match serde_json::to_value(section) {
        Ok(serde_json::Value::Object(values)) => values,
        _ => unreachable!("a section is a struct"),
    }
}
