//! A `[jobs.*]` section.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::{Deserializer, Error as _};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Fault, HttpConfig, Secret, values};

/// One job's settings. Each that is set overrides the handler's attribute.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct JobConfig {
    /// The handler to run, if it is not the one named like the job.
    pub handler: Option<String>,
    /// A program and its arguments, to run in place of a handler.
    #[serde(skip_serializing)]
    pub command: Option<Vec<String>>,
    /// The command's working directory, relative to the file's, which is also the default.
    #[serde(skip_serializing)]
    pub cwd: Option<PathBuf>,
    /// Variables for the command.
    #[serde(deserialize_with = "super::kinds::variables")]
    #[serde(skip_serializing)]
    pub env: Option<BTreeMap<String, Secret>>,
    /// A request to make in place of a handler.
    #[serde(skip_serializing)]
    pub http: Option<HttpConfig>,
    /// When it fires, as a cron expression. It excludes `every`, `delay` and `at`.
    pub cron: Option<String>,
    /// When it fires, as an interval counted from the Unix epoch.
    pub every: Option<Duration>,
    /// When it fires, as the time from the end of one fire to the next.
    pub delay: Option<Duration>,
    /// When it fires, as a single time.
    pub at: Option<String>,
    /// The date or time at which its schedule begins.
    pub start: Option<String>,
    /// The last date or time of its schedule.
    pub end: Option<String>,
    /// Days that its schedule leaves out.
    pub exclude: Option<Vec<String>>,
    /// The most by which a scheduled fire is delayed at random.
    pub jitter: Option<Duration>,
    /// The jobs that must succeed first.
    pub after: Option<Vec<String>>,
    /// How long a scheduled time waits for the jobs in `after`.
    pub wait_limit: Option<Duration>,
    /// The IANA time zone that `cron` and dates are read in.
    pub zone: Option<String>,
    /// How many shards each fire has.
    pub shards: Option<u32>,
    /// Each shard's own parameter, by index.
    #[serde(deserialize_with = "shard_params")]
    pub shard_params: Option<Vec<String>>,
    /// The parameters of a scheduled fire. A table in the file arrives here as JSON.
    #[serde(deserialize_with = "params")]
    pub params: Option<String>,
    /// The pool it runs on.
    pub pool: Option<String>,
    /// How long a run may take. `Duration::MAX` (`"none"` in a file) lifts every limit.
    #[serde(deserialize_with = "values::limit")]
    pub timeout: Option<Duration>,
    /// What a fire does while an earlier one still runs.
    pub overlap: Option<Overlap>,
    /// What happens to fire times that were missed.
    pub misfire: Option<Misfire>,
    /// How often a shard that fails or times out is tried again.
    pub retries: Option<u32>,
    /// The wait before the first retry, which doubles for each further one.
    pub retry_backoff: Option<Duration>,
    /// The longest wait before a retry.
    pub retry_max_backoff: Option<Duration>,
    /// The largest share, from 0 to 1, by which a wait is made longer at random.
    pub retry_jitter: Option<f64>,
    /// What becomes of a shard that a crash or a drain cut off.
    pub interrupted: Option<Interrupted>,
    /// Where the handler runs.
    pub isolation: Option<Isolation>,
    /// How a cluster chooses the node for each shard.
    pub route: Option<Route>,
    /// What a node of a cluster must have to run it.
    pub labels: Option<Vec<String>>,
}

/// What a fire does when the same shard is still running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Overlap {
    /// It is recorded as skipped.
    #[default]
    Skip,
    /// It waits its turn, in a bounded queue.
    Queue,
    /// It cancels the earlier run, and starts when that has ended.
    Replace,
    /// It runs beside the earlier run.
    Allow,
}

/// What happens to fire times that passed while nothing could run them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Misfire {
    /// One fire makes up for all of them.
    #[default]
    FireOnce,
    /// The job waits for its next time.
    Skip,
}

/// What becomes of a shard that a crash or a drain cut off while it ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Interrupted {
    /// It is run again, up to three times.
    #[default]
    Rerun,
    /// It stays undone, for a handler that is not safe to run twice.
    Fail,
}

/// Where a handler runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Isolation {
    /// On a worker of the job's pool.
    #[default]
    Thread,
    /// In a child process, which can always be stopped.
    Process,
}

/// How a cluster chooses the node for each shard of a fire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    /// Each shard has an owner, which changes only when nodes join or leave.
    #[default]
    Shard,
    /// Each node runs one shard, so there are as many as nodes.
    Broadcast,
    /// The nodes take turns.
    RoundRobin,
    /// Any node.
    Random,
    /// The same node for the same shard and parameters.
    ConsistentHash,
    /// The node with the fewest tasks running or waiting.
    LeastBusy,
}

impl JobConfig {
    pub(crate) fn check(&self) -> Result<(), Fault> {
        let fault = |key, message: &str| Err((key, message.to_owned()));
        self.check_timing()?;
        self.check_kind()?;
        if self.timeout == Some(Duration::ZERO) {
            return fault(
                "timeout",
                "must be longer than zero; write \"none\" for no limit",
            );
        }
        if (self.retry_jitter).is_some_and(|share| !(0.0..=1.0).contains(&share)) {
            return fault("retry_jitter", "must be from 0 to 1, as in 0.25 for 25 %");
        }
        match (self.shards, &self.shard_params) {
            (Some(0), _) => fault("shards", "must be at least 1"),
            (Some(shards), Some(params)) if params.len() > shards as usize => fault(
                "shard_params",
                &format!("names {} shards, but `shards` is {shards}", params.len()),
            ),
            _ => Ok(()),
        }
    }
}

fn into_text(json: Json) -> String {
    match json {
        Json::String(text) => text,
        json => json.to_string(),
    }
}

/// Reads parameters: text as it is, and anything else as JSON.
pub(crate) fn params<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    let json = Json::deserialize(deserializer)?;
    Ok((!json.is_null()).then(|| into_text(json)))
}

/// Reads a list, a table by index, or ElasticJob's `0=Beijing,1=Shanghai`.
fn shard_params<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    const HIGHEST_INDEX: usize = 1 << 20;
    let refuse = || {
        D::Error::custom(
            r#"expected a list such as ["eu", "us"], or "0=eu,1=us" with each index once"#,
        )
    };
    let json = match Json::deserialize(deserializer)? {
        Json::String(text) => serde_json::from_str(&text).unwrap_or(Json::String(text)),
        json => json,
    };
    let pairs: Vec<(String, String)> = match json {
        Json::Array(items) => return Ok(Some(items.into_iter().map(into_text).collect())),
        Json::Object(map) => map
            .into_iter()
            .map(|(index, param)| (index, into_text(param)))
            .collect(),
        Json::String(text) => text
            .split(',')
            .filter(|pair| !pair.trim().is_empty())
            .map(|pair| {
                pair.split_once('=')
                    .map(|(index, param)| (index.into(), param.trim().into()))
            })
            .collect::<Option<_>>()
            .ok_or_else(refuse)?,
        _ => return Err(refuse()),
    };
    let mut by_index = BTreeMap::<usize, _>::new();
    for (index, param) in pairs {
        let index = index
            .trim()
            .parse()
            .ok()
            .filter(|&index| index <= HIGHEST_INDEX)
            .ok_or_else(refuse)?;
        if by_index.insert(index, param).is_some() {
            return Err(refuse());
        }
    }
    let count = by_index.keys().next_back().map_or(0, |last| last + 1);
    Ok(Some(
        (0..count)
            .map(|index| by_index.remove(&index).unwrap_or_default())
            .collect(),
    ))
}
