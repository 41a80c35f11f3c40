//! A job's `http` table, and the checks on jobs that need no handler.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use super::{Fault, Isolation, JobConfig, Secret};

/// The request that an HTTP job makes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct HttpConfig {
    /// By default `GET`, or `POST` if there is a body.
    #[serde(default)]
    pub method: Option<String>,
    /// An `http` or `https` URL.
    pub url: Secret,
    /// Headers by name.
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    /// Text, which is sent as it is, or anything else, which is sent as JSON.
    #[serde(default)]
    pub body: Option<Json>,
}

/// Reads variables, whose values may be secret and keep the space around them.
pub(super) fn variables<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<BTreeMap<String, Secret>>, D::Error> {
    let plain = BTreeMap::<String, String>::deserialize(deserializer)?;
    let hidden = plain.into_iter().map(|(name, value)| (name, value.into()));
    Ok(Some(hidden.collect()))
}

impl JobConfig {
    /// The first key that says what code to run. Only the local configuration may have one.
    pub(crate) fn local_only_key(&self) -> Option<&'static str> {
        let keys = [
            ("command", self.command.is_some()),
            ("cwd", self.cwd.is_some()),
            ("env", self.env.is_some()),
            ("http", self.http.is_some()),
        ];
        keys.into_iter().find(|key| key.1).map(|key| key.0)
    }

    pub(super) fn check_kind(&self) -> Result<(), Fault> {
        let (key, message) = match self.local_only_key() {
            Some(key @ ("cwd" | "env")) => (key, "applies only to a job that has a `command`"),
            Some("command") if self.http.is_some() => {
                ("http", "a job has either `command` or `http`; remove one")
            }
            Some(_) if self.handler.is_some() => (
                "handler",
                "a job with `command` or `http` needs no handler; remove one",
            ),
            Some(_) if self.isolation == Some(Isolation::Process) => (
                "isolation",
                "is for functions; a command or a request can always be stopped without it",
            ),
            _ => return Ok(()),
        };
        Err((key, message.to_owned()))
    }
}
