//! The `[alerts]` section, which is also how the admin API shows and changes the rules.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::{Deserializer, Error as _};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value as Json;

use super::values::{parse_duration, switch};
use super::{Config, ConfigError, Fault};
use crate::alert::{Alerts, Depth, Kind, RuleSet, Rules};

/// The most skips that can be asked for, which is how many fires a job remembers.
const MAX_SKIPS: u64 = 64;

/// Declares both sections from one list of keys, as serde's `flatten` would lose the line of a mistake.
macro_rules! sections {
    ($($key:ident: $type:ty,)*) => {
        /// Alert rules, of which each that is set overrides the default. `Some(None)` is `"off"` in a file.
        ///
        /// [`Rules`] says what each means.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct RulesConfig {
            $(
                #[doc = concat!("See [`Rules::", stringify!($key), "`].")]
                #[serde(deserialize_with = "read", serialize_with = "write", skip_serializing_if = "Option::is_none")]
                pub $key: Option<$type>,
            )*
        }

        /// The rules for everything, and for single pools and jobs. [`Alerts::configure`] puts them in force.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct AlertsConfig {
            $(
                #[doc = concat!("See [`Rules::", stringify!($key), "`].")]
                #[serde(deserialize_with = "read", serialize_with = "write", skip_serializing_if = "Option::is_none")]
                pub $key: Option<$type>,
            )*
            /// What alerts call this copy of the service; by default the host's name. It is read at start.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub instance: Option<String>,
            /// Where alerts are sent. They hold secrets, and so are never written out.
            #[serde(skip_serializing)]
            pub channels: Vec<super::ChannelConfig>,
            /// Overrides by pool.
            pub pools: BTreeMap<String, RulesConfig>,
            /// Overrides by job.
            pub jobs: BTreeMap<String, RulesConfig>,
        }

        impl RulesConfig {
            /// Changes what is set here and nothing else.
            pub fn apply(&self, rules: &mut Rules) {
                $(self.$key.iter().for_each(|value| rules.$key.clone_from(value));)*
            }
        }

        impl From<Rules> for RulesConfig {
            fn from(rules: Rules) -> Self {
                Self { $($key: Some(rules.$key),)* }
            }
        }

        impl AlertsConfig {
            /// The rules that are set for everything.
            pub fn defaults(&self) -> RulesConfig {
                RulesConfig { $($key: self.$key.clone(),)* }
            }
        }
    };
}

sections! {
    backlog_wait: Option<Duration>,
    backlog_depth: Option<Depth>,
    backlog_depth_hold: Duration,
    saturation: Option<f64>,
    saturation_hold: Duration,
    rejections: Option<u64>,
    timeouts: Option<u64>,
    failures: Option<u64>,
    failure_rate: Option<f64>,
    failure_rate_min: u64,
    window: Duration,
    stuck_after: Option<Duration>,
    stuck_factor: f64,
    stuck_unknown: Option<Duration>,
    no_progress: Option<Duration>,
    missed_after: Option<Duration>,
    skips: Option<u64>,
    unreachable_after: Option<Duration>,
    hold: Duration,
    resolve_after: Duration,
    remind_after: Option<Duration>,
    disable: Vec<Kind>,
}

impl AlertsConfig {
    /// The rules that it comes to. A pool's or a job's section is laid over the rules for everything.
    pub fn rule_set(&self) -> RuleSet {
        let mut set = RuleSet::default();
        self.defaults().apply(&mut set.defaults);
        let resolve = |(name, section): (&String, &RulesConfig)| {
            let mut rules = set.defaults.clone();
            section.apply(&mut rules);
            (name.clone(), rules)
        };
        let (pools, jobs) = (
            self.pools.iter().map(resolve),
            self.jobs.iter().map(resolve),
        );
        (set.pools, set.jobs) = (pools.collect(), jobs.collect());
        set
    }
}

impl Alerts {
    /// Replaces the rules with those of a section that has been [validated](Config::validate).
    pub fn configure(&self, config: &AlertsConfig) {
        self.tune(|rules| *rules = config.rule_set());
    }
}

impl Config {
    pub(super) fn check_alerts(&self) -> Result<(), ConfigError> {
        let alerts = &self.alerts;
        if alerts
            .instance
            .as_ref()
            .is_some_and(|name| name.trim().is_empty())
        {
            return Err(self.error_at(&["alerts", "instance"], "is empty"));
        }
        (alerts.defaults().check())
            .map_err(|(key, message)| self.error_at(&["alerts", key], message))?;
        for (section, overrides) in [("pools", &alerts.pools), ("jobs", &alerts.jobs)] {
            for (name, rules) in overrides {
                let fault =
                    |(key, message)| self.error_at(&["alerts", section, name, key], message);
                rules.check().map_err(fault)?;
            }
        }
        Ok(())
    }
}

impl RulesConfig {
    pub(crate) fn check(&self) -> Result<(), Fault> {
        let mut rules = Rules::default();
        self.apply(&mut rules);
        let share = match rules.backlog_depth {
            Some(Depth::Share(share)) => Some(share),
            _ => None,
        };
        for (key, share) in [
            ("backlog_depth", share),
            ("saturation", rules.saturation),
            ("failure_rate", rules.failure_rate),
        ] {
            if share.is_some_and(|share| !(share > 0.0 && share <= 1.0)) {
                return Err((
                    key,
                    "is a share above 0 and up to 1; write it as 0.8 or \"80%\"".into(),
                ));
            }
        }
        let zero = Some(Duration::ZERO);
        for (key, is_zero) in [
            ("backlog_wait", rules.backlog_wait == zero),
            (
                "backlog_depth",
                rules.backlog_depth == Some(Depth::Tasks(0)),
            ),
            ("rejections", rules.rejections == Some(0)),
            ("timeouts", rules.timeouts == Some(0)),
            ("failures", rules.failures == Some(0)),
            ("stuck_after", rules.stuck_after == zero),
            ("stuck_unknown", rules.stuck_unknown == zero),
            ("no_progress", rules.no_progress == zero),
            ("missed_after", rules.missed_after == zero),
            ("skips", rules.skips == Some(0)),
            ("remind_after", rules.remind_after == zero),
        ] {
            if is_zero {
                return Err((
                    key,
                    "must be more than zero; write \"off\" to turn it off".into(),
                ));
            }
        }
        match rules {
            _ if rules.window.is_zero() => Err(("window", "must be longer than zero".into())),
            _ if !(0.0..=1e6).contains(&rules.stuck_factor) => {
                Err(("stuck_factor", "must be from 0 to a million".into()))
            }
            _ if rules.skips > Some(MAX_SKIPS) => {
                Err(("skips", format!("must be at most {MAX_SKIPS}")))
            }
            _ => Ok(()),
        }
    }
}

/// A rule's value, as a file spells it.
trait Spelt: Sized {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error>;
    fn spell(&self) -> Json;
}

fn read<'de, D: Deserializer<'de>, T: Spelt>(from: D) -> Result<Option<T>, D::Error> {
    T::read(from).map(Some)
}

fn write<S: Serializer, T: Spelt>(value: &Option<T>, to: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(T::spell).serialize(to)
}

impl<T: Spelt> Spelt for Option<T> {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct On<T>(T);

        impl<'de, T: Spelt> Deserialize<'de> for On<T> {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                T::read(from).map(On)
            }
        }

        Ok(switch(from)?.map(|On(value)| value))
    }

    fn spell(&self) -> Json {
        self.as_ref().map_or("off".into(), T::spell)
    }
}

impl Spelt for Duration {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        parse_duration(&String::deserialize(from)?).map_err(D::Error::custom)
    }

    fn spell(&self) -> Json {
        executor_cron::format_duration(*self).into()
    }
}

impl Spelt for u64 {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::deserialize(from)
    }

    fn spell(&self) -> Json {
        (*self).into()
    }
}

impl Spelt for f64 {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        number(&String::deserialize(from)?).map_err(D::Error::custom)
    }

    fn spell(&self) -> Json {
        (*self).into()
    }
}

/// A whole number is of tasks, and a fraction or a percentage is of the capacity.
impl Spelt for Depth {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let written = String::deserialize(from)?;
        match written.trim().replace('_', "").parse() {
            Ok(tasks) => Ok(Self::Tasks(tasks)),
            Err(_) => number(&written).map(Self::Share).map_err(D::Error::custom),
        }
    }

    fn spell(&self) -> Json {
        match *self {
            Self::Share(share) => format!("{}%", (share * 1e6).round() / 1e4).into(),
            Self::Tasks(tasks) => tasks.into(),
        }
    }
}

impl Spelt for Vec<Kind> {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::deserialize(from)
    }

    fn spell(&self) -> Json {
        self.iter().map(|kind| kind.as_str()).collect()
    }
}

fn number(written: &str) -> Result<f64, String> {
    let parsed = match written.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => written.trim().parse(),
    };
    parsed.map_err(|_| format!("expected a number such as 0.8 or \"80%\", found {written:?}"))
}
