//! The `[tuning]` section: reloading, and the limits of what may be changed from outside.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::error::suggest;
use super::values::{parse_duration, switch};
use super::{Config, ConfigError, JobConfig, PoolConfig, RulesConfig, read};

/// The name that stands for every pool, or every job.
const EVERY: &str = "*";

/// How settings may change while the executor runs.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TuningConfig {
    /// How often the file is read again, by default every second. `None` (`"off"` in a file) is never.
    #[serde(deserialize_with = "switch")]
    pub reload: Option<Duration>,
    /// Whether the API, a cluster and a config centre may set a job's `command`, `http`, `env` and `cwd`.
    /// Whoever can reach them can then run anything as this service.
    pub allow_remote_code: bool,
    /// What the API may set.
    pub bounds: Bounds,
}

/// Limits on the API, by key. Those of a named pool or job replace those of `"*"`, key by key.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Bounds {
    pools: BTreeMap<String, Keys>,
    jobs: BTreeMap<String, Keys>,
    alerts: Keys,
}

type Keys = BTreeMap<String, Bound>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Bound {
    min: Option<String>,
    max: Option<String>,
    locked: bool,
}

impl Default for TuningConfig {
    fn default() -> Self {
        Self {
            reload: Some(Duration::from_secs(1)),
            allow_remote_code: false,
            bounds: Bounds::default(),
        }
    }
}

impl TuningConfig {
    pub(crate) fn permit_remote_code(&self) -> Result<(), ConfigError> {
        let why = "can be set only in the local configuration, unless that has `tuning.allow_remote_code = true`";
        self.allow_remote_code
            .then_some(())
            .ok_or_else(|| ConfigError::new(why))
    }
}

impl Bounds {
    /// The bounds of a section, the strongest first.
    fn of(&self, section: &[&str]) -> impl Iterator<Item = &Keys> {
        let (named, name) = match *section {
            ["pools", name] => (&self.pools, name),
            ["jobs", name] => (&self.jobs, name),
            _ => return [Some(&self.alerts), None].into_iter().flatten(),
        };
        [named.get(name), named.get(EVERY)].into_iter().flatten()
    }

    fn find(&self, section: &[&str], key: &str) -> Option<&Bound> {
        self.of(section).find_map(|keys| keys.get(key))
    }

    pub(crate) fn cover(&self, section: &[&str]) -> bool {
        self.of(section).any(|keys| !keys.is_empty())
    }

    /// The pools, and the jobs, that have bounds of their own.
    pub(crate) fn names(&self) -> [impl Iterator<Item = &String>; 2] {
        [&self.pools, &self.jobs].map(|named| named.keys().filter(|name| *name != EVERY))
    }

    /// Checks the values that `keys` of a section would have.
    pub(crate) fn check<'a>(
        &self,
        section: &[&str],
        keys: impl Iterator<Item = &'a String>,
        values: &Map<String, Json>,
    ) -> Result<(), ConfigError> {
        for key in keys {
            let value = || values.get(key).unwrap_or(&Json::Null);
            let refusal = |why| {
                ConfigError::new(format_args!(
                    "{why}, by `tuning.bounds` in the configuration"
                ))
                .under(key)
            };
            if let Some(bound) = self.find(section, key) {
                bound.check(value()).map_err(refusal)?;
            }
            // Or it would be a way round the bounds of the size.
            if let Some(bound) = self
                .find(section, "max_threads")
                .filter(|_| key == "auto_size")
            {
                let mut ends = value().as_object().into_iter().flat_map(Map::values);
                ends.try_for_each(|end| bound.check(end)).map_err(refusal)?;
            }
        }
        Ok(())
    }
}

impl Bound {
    fn check(&self, value: &Json) -> Result<(), String> {
        if self.locked {
            return Err("may not be changed over the API".into());
        }
        let written = match value {
            Json::Null => "none".to_owned(),
            Json::String(text) => text.clone(),
            value => value.to_string(),
        };
        // What is turned off has no limit, and so is above every one.
        let size = magnitude(&written).unwrap_or(f64::INFINITY);
        match (&self.min, &self.max) {
            (Some(min), _) if Some(size) < magnitude(min) => {
                Err(format!("is {written}, and the least is {min}"))
            }
            (_, Some(max)) if Some(size) > magnitude(max) => {
                Err(format!("is {written}, and the most is {max}"))
            }
            _ => Ok(()),
        }
    }
}

/// A number, a percentage or a duration, for comparing with its like.
fn magnitude(written: &str) -> Option<f64> {
    let number = |text: &str| {
        text.trim()
            .replace('_', "")
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    };
    number(written)
        .or_else(|| Some(number(written.trim().strip_suffix('%')?)? / 100.0))
        .or_else(|| Some(parse_duration(written).ok()?.as_secs_f64()))
}

impl Config {
    /// A bound with a misspelt key or a missing unit would limit nothing, or the wrong thing.
    pub(super) fn check_tuning(&self) -> Result<(), ConfigError> {
        if self.tuning.reload == Some(Duration::ZERO) {
            return Err(self.error_at(
                &["tuning", "reload"],
                "must be longer than zero; write \"off\" for never",
            ));
        }
        let Bounds {
            pools,
            jobs,
            alerts,
        } = &self.tuning.bounds;
        for (name, keys) in pools {
            self.check_bounds::<PoolConfig>(&["pools", name], keys)?;
        }
        for (name, keys) in jobs {
            self.check_bounds::<JobConfig>(&["jobs", name], keys)?;
        }
        self.check_bounds::<RulesConfig>(&["alerts"], alerts)
    }

    fn check_bounds<T: serde::de::DeserializeOwned>(
        &self,
        section: &[&str],
        keys: &Keys,
    ) -> Result<(), ConfigError> {
        for (key, bound) in keys {
            let fault = |message: &str| {
                self.error_at(&[&["tuning", "bounds"], section, &[key]].concat(), message)
            };
            let known = read::keys_of::<T>();
            if !known.contains(&key.as_str()) {
                return Err(fault(&format!("unknown key; {}", suggest(key, known))));
            }
            let mut sizes = Vec::new();
            for end in bound.min.iter().chain(&bound.max) {
                super::from_json::<T>(serde_json::json!({ key: end }))
                    .map_err(|error| fault(error.message()))?;
                sizes.push(
                    magnitude(end)
                        .ok_or_else(|| fault("`min` and `max` are numbers or durations"))?,
                );
            }
            if !sizes.is_sorted() {
                return Err(fault("`min` is above `max`"));
            }
        }
        Ok(())
    }
}
