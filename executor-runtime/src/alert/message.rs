//! What a callback or a channel receives.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

#[cfg(feature = "executor")]
use serde::{Deserialize, Serialize};

/// Declares an enum whose variants have a name in messages, metrics and the configuration.
macro_rules! named {
    ($(#[$meta:meta])* $enum:ident { $($(#[$doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "executor", derive(Deserialize, Serialize), serde(rename_all = "snake_case"))]
        pub enum $enum { $($(#[$doc])* $variant,)* }

        impl $enum {
            /// Every one, in the order declared.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in messages, metrics and the configuration.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }

        impl fmt::Display for $enum {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

named! {
    /// What an alert is about.
    #[non_exhaustive]
    Kind {
        /// Tasks or runs wait too long, or too many do.
        Backlog = "backlog",
        /// A pool refused tasks, or dropped them to make room.
        Rejection = "rejection",
        /// A pool's threads have been busy for long.
        Saturation = "saturation",
        /// Tasks or runs passed their run or queue time-out.
        Timeout = "timeout",
        /// Code ignores its interrupt, or is far past its usual duration.
        Stuck = "stuck",
        /// Tasks wait and none ends.
        NoProgress = "no_progress",
        /// The operating system refuses threads.
        SpawnFailure = "spawn_failure",
        /// Tasks or runs failed.
        Failure = "failure",
        /// A large share of them did.
        FailureRate = "failure_rate",
        /// A run that should have happened did not, or keeps being skipped.
        Missed = "missed",
        /// The scheduler backend cannot be reached, or refuses the executor.
        Backend = "backend",
        /// The store cannot be written, or had to drop something.
        Store = "store",
        /// The configuration cannot be read or applied.
        Config = "config",
        /// A setting was changed.
        Change = "change",
        /// Someone is trying out the channels.
        Test = "test",
    }
}

named! {
    /// Whether the trouble lasts.
    AlertState {
        /// It does.
        Firing = "firing",
        /// It is over.
        Resolved = "resolved",
    }
}

named! {
    /// How urgent an alert is, from least to most.
    Severity {
        /// Worth knowing.
        Info = "info",
        /// Work is late or at risk.
        Warning = "warning",
        /// Work is being lost, or has stopped.
        Critical = "critical",
    }
}

impl Kind {
    pub(super) fn severity(self) -> Severity {
        match self {
            Self::Change | Self::Test => Severity::Info,
            Self::Rejection
            | Self::NoProgress
            | Self::SpawnFailure
            | Self::FailureRate
            | Self::Missed
            | Self::Backend
            | Self::Store => Severity::Critical,
            _ => Severity::Warning,
        }
    }

    /// Whether it is told once and never resolved.
    pub fn is_notice(self) -> bool {
        matches!(self, Self::Change | Self::Test)
    }

    /// What to call `state` for people, who would wait for the end of a notice that is "firing".
    pub(super) fn standing(self, state: AlertState) -> &'static str {
        match self.is_notice() {
            true => "notice",
            false => state.as_str(),
        }
    }
}

/// One message about one alert.
///
/// `summary`, `tasks` and `changes` can hold text from tasks and requests, so show them as plain text.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "executor", derive(Serialize))]
#[non_exhaustive]
pub struct Alert {
    /// The same in every message about this app, instance, kind, rule, pool and job.
    pub fingerprint: String,
    /// What it is about.
    pub kind: Kind,
    /// Which of the kind's rules it is, such as `queue_timeout`. The kind's name if it has only one.
    pub rule: String,
    /// Whether it lasts. A [notice](Kind::is_notice) is always `Firing`.
    pub state: AlertState,
    /// How urgent it is. It stays the same from `Firing` to `Resolved`.
    pub severity: Severity,
    /// The service's name.
    pub app: String,
    /// Which copy of the service this is.
    pub instance: String,
    /// The pool, if it is about one.
    pub pool: Option<String>,
    /// The job, if it is about one.
    pub job: Option<String>,
    /// What is wrong, in a sentence.
    pub summary: String,
    /// How many rejections, failures or the like it stands for so far. 1 for a state that is not counted.
    pub count: u64,
    /// The readings and thresholds that triggered it. Times are in seconds.
    pub numbers: BTreeMap<String, f64>,
    /// The tasks that have most to do with it.
    pub tasks: Vec<AlertTask>,
    /// The settings that were changed.
    pub changes: Vec<Change>,
    /// Who or what changed them.
    pub source: Option<String>,
    /// What would help.
    pub advice: Option<String>,
    /// When it began to fire.
    #[cfg_attr(feature = "executor", serde(serialize_with = "rfc3339::write"))]
    pub started_at: SystemTime,
    /// When this message was made, which for a resolved alert is when it ended.
    #[cfg_attr(feature = "executor", serde(serialize_with = "rfc3339::write"))]
    pub at: SystemTime,
    /// 0 in the first message, then 1, 2 and so on.
    pub reminder: u32,
    /// Whether a silence kept it from callbacks, channels and the log.
    pub silenced: bool,
    /// It is resolved only because its instance is gone.
    #[cfg_attr(feature = "executor", serde(skip))]
    pub(super) is_farewell: bool,
}

/// A task that an alert names.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "executor", derive(Serialize))]
#[non_exhaustive]
pub struct AlertTask {
    /// Its id in its pool. A task that was refused has none.
    pub id: Option<u64>,
    /// Its name, if it was given one.
    pub name: Option<String>,
    /// The job it belongs to.
    pub job: Option<String>,
    /// The run it belongs to.
    pub run: Option<u64>,
    /// The source line that submitted it.
    pub origin: String,
    /// `queued`, `running`, `abandoned`, or the outcome that it ended with.
    pub state: &'static str,
    /// How long it has been queued or running.
    pub age_seconds: Option<f64>,
    /// What its thread is doing, such as `waiting_on_socket`.
    pub activity: Option<&'static str>,
    /// Its last checkpoint.
    pub checkpoint: Option<&'static str>,
}

/// One setting's old and new value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "executor", derive(Serialize))]
#[non_exhaustive]
pub struct Change {
    /// The setting, as the configuration names it.
    pub key: String,
    /// What it was.
    pub old: String,
    /// What it is.
    pub new: String,
}

impl Alert {
    /// One line that says what and where, such as `[firing] backlog in billing on web-1, pool db`.
    pub fn title(&self) -> String {
        let (state, kind) = (self.kind.standing(self.state), self.kind);
        let mut title = format!("[{state}] {kind} in {} on {}", self.app, self.instance);
        for (what, name) in [("pool", &self.pool), ("job", &self.job)] {
            title.extend(name.iter().map(|name| format!(", {what} {name}")));
        }
        title
    }
}

/// The whole message as plain text: the title, the summary, a line for each task, and the advice.
impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.title(), self.summary)?;
        for task in &self.tasks {
            write!(f, "\n- {task}")?;
        }
        self.advice
            .iter()
            .try_for_each(|text| write!(f, "\n{text}"))
    }
}

impl fmt::Display for AlertTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("task")?;
        if let Some(id) = self.id {
            write!(f, " {id}")?;
        }
        if let Some(name) = &self.name {
            write!(f, " {name:?}")?;
        }
        if let (Some(job), Some(run)) = (&self.job, self.run) {
            write!(f, " of job {job:?}, run {run},")?;
        }
        write!(f, " from {}: {}", self.origin, self.state)?;
        if let Some(age) = self.age_seconds {
            write!(f, " for {age:.1}s")?;
        }
        if let Some(activity) = self.activity {
            write!(f, ", {}", activity.replace('_', " "))?;
        }
        (self.checkpoint.iter()).try_for_each(|name| write!(f, ", past checkpoint {name:?}"))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {} to {}", self.key, self.old, self.new)
    }
}

#[cfg(feature = "executor")]
pub(super) mod rfc3339 {
    use std::time::SystemTime;

    use jiff::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    pub(in crate::alert) fn write<S: Serializer>(
        time: &SystemTime,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_str(&Timestamp::try_from(*time).map_err(ser::Error::custom)?)
    }

    pub(in crate::alert) fn read<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<SystemTime, D::Error> {
        let time = String::deserialize(from)?.parse::<Timestamp>();
        time.and_then(SystemTime::try_from)
            .map_err(de::Error::custom)
    }
}
