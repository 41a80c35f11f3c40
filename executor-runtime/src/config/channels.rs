//! The `[[alerts.channels]]` list.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use super::values::Secret;
use super::{Config, ConfigError, Fault};
use crate::alert::{Kind, Severity};
use crate::net;

/// Each has a thread.
const MAX_CHANNELS: usize = 64;
const MAX_MENTIONS: usize = 10;
const MAX_WORD_BYTES: usize = 64;
const MAX_QUEUE_CAPACITY: usize = 100_000;
const MAX_PER_MINUTE: u32 = 60_000;
const LONGEST_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// The service that a channel talks to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChannelKind {
    /// Each alert as JSON.
    Webhook,
    /// Prometheus's Alertmanager.
    Alertmanager,
    /// A Slack incoming webhook.
    Slack,
    /// A DingTalk custom robot.
    DingTalk,
    /// A WeCom group robot.
    WeCom,
    /// A Feishu or Lark custom bot.
    #[serde(alias = "lark")]
    Feishu,
    /// SMTP. It needs the crate's `email` feature.
    Email,
    /// The channel of the same name that was given to the executor's builder.
    Custom,
}

impl ChannelKind {
    /// Its name in the configuration.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Webhook => "webhook",
            Self::Alertmanager => "alertmanager",
            Self::Slack => "slack",
            Self::DingTalk => "dingtalk",
            Self::WeCom => "wecom",
            Self::Feishu => "feishu",
            Self::Email => "email",
            Self::Custom => "custom",
        }
    }
}

/// One place that alerts are sent to, and which alerts those are.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct ChannelConfig {
    /// The service.
    pub kind: ChannelKind,
    /// Its name in logs, metrics and the API; by default its kind, numbered from the second on.
    pub name: Option<String>,
    /// Where to send.
    pub url: Option<Secret>,
    /// The key that signs each request.
    pub secret: Option<Secret>,
    /// A bearer token.
    pub token: Option<Secret>,
    /// More headers for each request.
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    /// More labels for each alert in Alertmanager.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// How often Alertmanager is told again what is firing; every minute by default.
    pub resend: Option<Duration>,
    /// Whom a chat message about a firing alert calls on: user ids, phone numbers or `all`.
    #[serde(default)]
    pub mention: Vec<String>,
    /// A word to begin each message with, for a robot that demands one.
    pub keyword: Option<String>,
    /// The sender of an e-mail.
    pub from: Option<String>,
    /// The recipients of an e-mail.
    #[serde(default)]
    pub to: Vec<String>,
    /// The SMTP user.
    pub username: Option<String>,
    /// The SMTP password.
    pub password: Option<Secret>,
    /// Send only alerts about these pools, or about `jobs`. A name may end in `*`.
    #[serde(default)]
    pub pools: Vec<String>,
    /// Send only alerts about these jobs, or about `pools`. A name may end in `*`.
    #[serde(default)]
    pub jobs: Vec<String>,
    /// Send only alerts of these kinds.
    #[serde(default)]
    pub kinds: Vec<Kind>,
    /// Send only alerts that are at least this severe.
    pub min_severity: Option<Severity>,
    /// The most messages a minute; by default, what the service allows.
    pub per_minute: Option<u32>,
    /// The most alerts that wait; 10,000 by default.
    pub queue_capacity: Option<usize>,
    /// How long one attempt may take; 10 s by default.
    pub timeout: Option<Duration>,
    /// How long an alert may wait for a channel that is down; an hour by default.
    pub retry_for: Option<Duration>,
}

impl ChannelConfig {
    /// A channel with nothing else set.
    pub fn new(kind: ChannelKind) -> Self {
        super::from_json(serde_json::json!({ "kind": kind })).expect("only `kind` must be set")
    }

    fn check(&self) -> Result<(), Fault> {
        self.check_keys_apply()?;
        self.check_credentials()?;
        self.check_words()?;
        let times = [
            ("resend", self.resend),
            ("timeout", self.timeout),
            ("retry_for", self.retry_for),
        ];
        for (key, time) in times {
            if time.is_some_and(|time| time.is_zero() || time > LONGEST_TIME) {
                return Err((key, "must be more than 0 and at most 7 days".into()));
            }
        }
        if matches!(self.per_minute, Some(rate) if !(1..=MAX_PER_MINUTE).contains(&rate)) {
            return Err(("per_minute", format!("must be 1 to {MAX_PER_MINUTE}")));
        }
        if matches!(self.queue_capacity, Some(most) if !(1..=MAX_QUEUE_CAPACITY).contains(&most)) {
            return Err((
                "queue_capacity",
                format!("must be 1 to {MAX_QUEUE_CAPACITY}"),
            ));
        }
        Ok(())
    }

    /// A key that the kind would ignore is a mistake, such as a `secret` that signs nothing.
    fn check_keys_apply(&self) -> Result<(), Fault> {
        use ChannelKind::*;
        let keys: [(_, _, &[_]); 11] = [
            (
                "secret",
                self.secret.is_some(),
                &[Webhook, DingTalk, Feishu],
            ),
            ("token", self.token.is_some(), &[Webhook, Alertmanager]),
            (
                "headers",
                !self.headers.is_empty(),
                &[Webhook, Alertmanager],
            ),
            ("labels", !self.labels.is_empty(), &[Alertmanager]),
            ("resend", self.resend.is_some(), &[Alertmanager]),
            (
                "mention",
                !self.mention.is_empty(),
                &[Slack, DingTalk, WeCom, Feishu],
            ),
            ("keyword", self.keyword.is_some(), &[DingTalk, Feishu]),
            ("from", self.from.is_some(), &[Email]),
            ("to", !self.to.is_empty(), &[Email]),
            ("username", self.username.is_some(), &[Email]),
            ("password", self.password.is_some(), &[Email]),
        ];
        for (key, is_set, kinds) in keys {
            if is_set && !kinds.contains(&self.kind) {
                let kinds: Vec<_> = kinds.iter().map(|kind| kind.as_str()).collect();
                return Err((key, format!("is only for kind `{}`", kinds.join("`, `"))));
            }
        }
        Ok(())
    }

    fn check_credentials(&self) -> Result<(), Fault> {
        match (self.kind, &self.url) {
            (ChannelKind::Custom, Some(_)) => {
                return Err(("url", "is not for kind `custom`".into()));
            }
            (ChannelKind::Custom, None) if self.name.is_none() => {
                let remedy = "must be set, to the name that `.alert_channel` was given";
                return Err(("name", remedy.into()));
            }
            (ChannelKind::Custom, None) | (ChannelKind::Email, Some(_)) => {}
            (_, None) => return Err(("url", "must be set".into())),
            (_, Some(url)) => {
                net::parse_url(url.expose()).map_err(|error| ("url", format!("is {error}")))?;
            }
        }
        let secrets = [
            ("secret", &self.secret),
            ("token", &self.token),
            ("password", &self.password),
        ];
        for (key, secret) in secrets {
            match secret.as_ref().map(Secret::expose) {
                Some("") => return Err((key, "is empty; give one or leave the key out".into())),
                Some(text) if text.contains(char::is_control) => {
                    return Err((key, "has a control character".into()));
                }
                _ => {}
            }
        }
        for (name, value) in &self.headers {
            if HeaderName::try_from(name).is_err() {
                return Err(("headers", "has a key that is not a header's name".into()));
            }
            if HeaderValue::try_from(value.expose()).is_err() {
                return Err(("headers", format!("`{name}` has a control character")));
            }
        }
        Ok(())
    }

    fn check_words(&self) -> Result<(), Fault> {
        let is_word = |word: &str, signs: &str| {
            (1..=MAX_WORD_BYTES).contains(&word.len())
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() || signs.contains(c))
        };
        if matches!(&self.name, Some(name) if !is_word(name, "-_. ")) {
            let rule = format!("must be 1 to {MAX_WORD_BYTES} letters, digits, spaces or `-_.`");
            return Err(("name", rule));
        }
        if matches!(&self.keyword, Some(word) if word.len() > MAX_WORD_BYTES) {
            return Err(("keyword", format!("is over {MAX_WORD_BYTES} bytes")));
        }
        if self.mention.len() > MAX_MENTIONS {
            return Err(("mention", format!("has over {MAX_MENTIONS} entries")));
        }
        if let Some(who) = self.mentions().find(|who| !is_word(who, "-_.+@")) {
            let rule = format!("{who:?} is not a user id, a phone number or `all`");
            return Err(("mention", rule));
        }
        for (key, names) in [("pools", &self.pools), ("jobs", &self.jobs)] {
            if let Some(name) = names
                .iter()
                .find(|name| name.trim_end_matches('*').contains('*'))
            {
                return Err((key, format!("{name:?} may have `*` only at its end")));
            }
        }
        let is_label = |name: &str| {
            name.is_ascii() && is_word(name, "_") && !name.starts_with(|c: char| c.is_ascii_digit())
        };
        match self.labels.keys().find(|name| !is_label(name)) {
            Some(name) => Err(("labels", format!("{name:?} is not a Prometheus label name"))),
            None => Ok(()),
        }
    }

    /// Whom to mention, without the `@` that people write in front.
    pub(crate) fn mentions(&self) -> impl Iterator<Item = &str> {
        self.mention
            .iter()
            .map(|who| who.trim().trim_start_matches('@'))
    }
}

impl Config {
    /// Each channel with its name.
    pub(crate) fn named_channels(&self) -> Vec<(String, &ChannelConfig)> {
        let mut unnamed = BTreeMap::new();
        let mut named = Vec::new();
        for channel in &self.alerts.channels {
            let name = channel.name.clone().unwrap_or_else(|| {
                let kind = channel.kind.as_str();
                match *unnamed
                    .entry(kind)
                    .and_modify(|seen| *seen += 1)
                    .or_insert(1)
                {
                    1 => kind.to_owned(),
                    number => format!("{kind}-{number}"),
                }
            });
            named.push((name, channel));
        }
        named
    }

    /// An error about one key of the channel at `index`.
    pub(crate) fn channel_error(&self, index: usize, (key, message): Fault) -> ConfigError {
        self.error_at(&["alerts", "channels", &index.to_string(), key], message)
    }

    pub(super) fn check_channels(&self) -> Result<(), ConfigError> {
        if self.alerts.channels.len() > MAX_CHANNELS {
            let message = format_args!("has over {MAX_CHANNELS} entries");
            return Err(self.error_at(&["alerts", "channels"], message));
        }
        let channels = self.named_channels();
        for (index, (name, channel)) in channels.iter().enumerate() {
            channel
                .check()
                .map_err(|fault| self.channel_error(index, fault))?;
            if channels[..index].iter().any(|(other, _)| other == name) {
                let message = format!("another channel is called `{name}`");
                return Err(self.channel_error(index, ("name", message)));
            }
        }
        Ok(())
    }
}
