//! The wire formats, and each service's limits.

mod alertmanager;
mod dingtalk;
#[cfg(feature = "email")]
mod email;
mod feishu;
mod http;
mod page;
mod redact;
mod slack;
mod text;
mod webhook;
mod wecom;

use std::sync::Arc;
use std::time::Duration;

pub(super) use self::alertmanager::Repeats;
use self::http::Endpoint;
use self::redact::Redactor;
use super::DeliveryError;
use super::channel::AnyChannel;
use super::pace::Rate;
use super::route::Route;
use crate::alert::Alert;
use crate::config::{ChannelConfig, ChannelKind};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 300;

/// People get up to this many waiting alerts one by one, if that takes no longer than `FEW_WITHIN`.
const FEW: usize = 5;
const FEW_WITHIN: Duration = Duration::from_secs(20);

/// What the service said.
pub(super) type Answer = Result<String, DeliveryError>;

/// A key of the channel's configuration, and what is wrong with it.
type Fault = (&'static str, String);

/// One channel's settings, ready to send with.
pub(super) struct Wire {
    pub(super) config: ChannelConfig,
    pub(super) route: Route,
    pub(super) rate: Rate,
    format: Format,
    redactor: Redactor,
}

enum Format {
    Webhook(Endpoint),
    Alertmanager(Endpoint),
    Slack(Endpoint),
    DingTalk(Endpoint),
    WeCom(Endpoint),
    Feishu(Endpoint),
    #[cfg(feature = "email")]
    Email(Box<email::Mailer>),
    Custom(Arc<dyn AnyChannel>),
}

/// A service's rate limit.
#[derive(Clone, Copy)]
struct Limit {
    per_minute: u32,
    burst: u32,
}

impl Wire {
    /// `own` is the service's channel of this one's name, if it has one.
    pub(super) fn new(
        config: &ChannelConfig,
        own: Option<&Arc<dyn AnyChannel>>,
    ) -> Result<Self, Fault> {
        let endpoint = || Endpoint::new(config).map_err(|error| ("url", error.to_string()));
        let (format, limit) = match (config.kind, own) {
            (ChannelKind::Custom, Some(own)) => (Format::Custom(Arc::clone(own)), None),
            (ChannelKind::Custom, None) => {
                return Err((
                    "name",
                    "no channel of this name was given to `.alert_channel`".into(),
                ));
            }
            (_, Some(_)) => {
                return Err((
                    "name",
                    "is that of a channel given to `.alert_channel`; choose another".into(),
                ));
            }
            (ChannelKind::Webhook, _) => (Format::Webhook(endpoint()?), None),
            (ChannelKind::Alertmanager, _) => (
                Format::Alertmanager(alertmanager::locate(endpoint()?)),
                None,
            ),
            (ChannelKind::Slack, _) => (Format::Slack(endpoint()?), Some(slack::LIMIT)),
            (ChannelKind::DingTalk, _) => (Format::DingTalk(endpoint()?), Some(dingtalk::LIMIT)),
            (ChannelKind::WeCom, _) => (Format::WeCom(endpoint()?), Some(wecom::LIMIT)),
            (ChannelKind::Feishu, _) => (Format::Feishu(endpoint()?), Some(feishu::LIMIT)),
            #[cfg(feature = "email")]
            (ChannelKind::Email, _) => (
                Format::Email(Box::new(email::Mailer::new(config)?)),
                Some(email::LIMIT),
            ),
            #[cfg(not(feature = "email"))]
            (ChannelKind::Email, _) => {
                return Err((
                    "kind",
                    "`email` needs the feature of that name in executor-runtime".into(),
                ));
            }
        };
        let per_minute = config.per_minute.or(limit.map(|limit| limit.per_minute));
        let burst = limit.map_or(u32::MAX, |limit| limit.burst);
        Ok(Self {
            config: config.clone(),
            route: Route::new(config),
            rate: per_minute.map_or_else(Rate::default, |most| Rate::per_minute(most, burst)),
            format,
            redactor: Redactor::new(config),
        })
    }

    pub(super) fn timeout(&self) -> Duration {
        self.config.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// How often the service must hear again what is firing, if it forgets.
    pub(super) fn resend(&self) -> Option<Duration> {
        matches!(self.format, Format::Alertmanager(_)).then(|| alertmanager::resend(&self.config))
    }

    /// How many of the `waiting` alerts the next message carries.
    pub(super) fn batch(&self, waiting: usize, is_last_chance: bool) -> usize {
        match self.format {
            Format::Webhook(_) | Format::Custom(_) => 1,
            Format::Alertmanager(_) => alertmanager::BATCH,
            _ if is_last_chance || waiting > FEW => waiting,
            _ if self.rate.interval * waiting as u32 > FEW_WITHIN => waiting,
            _ => 1,
        }
    }

    /// Makes one attempt, which ends in time even if the channel panics. The answer is safe to show.
    pub(super) async fn attempt(self: &Arc<Self>, alerts: Vec<Arc<Alert>>) -> Answer {
        let wire = Arc::clone(self);
        let send = async move { tokio::time::timeout(wire.timeout(), wire.send(&alerts)).await };
        let answer = match tokio::spawn(send).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(DeliveryError::unavailable(format_args!(
                "no answer within {}",
                executor_cron::format_duration(self.timeout())
            ))),
            Err(_) => Err(DeliveryError::failed("the channel panicked")),
        };
        let clean = |text: &str| page::plain_line(&self.redactor.clean(text), MAX_ANSWER_BYTES);
        answer
            .map(|text| clean(&text))
            .map_err(|error| DeliveryError {
                message: clean(&error.message),
                ..error
            })
    }

    async fn send(&self, alerts: &[Arc<Alert>]) -> Answer {
        let config = &self.config;
        match &self.format {
            Format::Webhook(to) => webhook::send(to, config, &alerts[0]).await,
            Format::Alertmanager(to) => alertmanager::send(to, config, alerts).await,
            Format::Slack(to) => slack::send(to, config, alerts).await,
            Format::DingTalk(to) => dingtalk::send(to, config, alerts).await,
            Format::WeCom(to) => wecom::send(to, config, alerts).await,
            Format::Feishu(to) => feishu::send(to, config, alerts).await,
            #[cfg(feature = "email")]
            Format::Email(mailer) => mailer.send(config, alerts).await,
            Format::Custom(own) => own.send_boxed(&alerts[0]).await.map(|()| "ok".into()),
        }
    }
}
