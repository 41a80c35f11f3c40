//! Plain-text e-mail over SMTP.

use std::sync::Arc;

use lettre::message::header::ContentType;
use lettre::message::{Mailbox, MessageBuilder};
use lettre::transport::smtp::authentication::Credentials;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use reqwest::Url;

use super::page::Dialect;
use super::text::Text;
use super::{Answer, Fault, Limit};
use crate::alert::Alert;
use crate::alert::channels::DeliveryError;
use crate::config::{ChannelConfig, Secret};
use crate::net;

/// SMTP sets no limit. This one spares the inbox.
pub(super) const LIMIT: Limit = Limit {
    per_minute: 12,
    burst: 3,
};

const MAX_TEXT: usize = 64 * 1024;

type Transport = AsyncSmtpTransport<Tokio1Executor>;

pub(super) struct Mailer {
    transport: Transport,
    addressed: MessageBuilder,
}

impl Mailer {
    pub(super) fn new(config: &ChannelConfig) -> Result<Self, Fault> {
        let mailbox = |key, address: &str| {
            let mailbox = address.trim().parse::<Mailbox>();
            mailbox.map_err(|_| (key, format!("{address:?} is not one e-mail address")))
        };
        let from = config
            .from
            .as_deref()
            .ok_or(("from", "must be set".into()))?;
        let mut addressed = Message::builder().from(mailbox("from", from)?);
        if config.to.is_empty() {
            return Err(("to", "must be set".into()));
        }
        for address in &config.to {
            addressed = addressed.to(mailbox("to", address)?);
        }
        Ok(Self {
            transport: transport(config)?,
            addressed,
        })
    }

    pub(super) async fn send(&self, config: &ChannelConfig, alerts: &[Arc<Alert>]) -> Answer {
        let text = Text::new(alerts, config, Dialect::Plain, MAX_TEXT);
        let message = self
            .addressed
            .clone()
            .subject(text.title)
            .message_id(None)
            .header(ContentType::TEXT_PLAIN)
            .body(text.body)
            .map_err(DeliveryError::refused)?;
        match self.transport.send(message).await {
            Ok(reply) => Ok(format!(
                "{} {}",
                reply.code(),
                reply.first_line().unwrap_or_default()
            )),
            Err(error) if error.is_permanent() => Err(DeliveryError::refused(error)),
            Err(error) => Err(DeliveryError::unavailable(error)),
        }
    }
}

fn transport(config: &ChannelConfig) -> Result<Transport, Fault> {
    const FORM: &str = "must be smtp://HOST[:PORT] or smtps://HOST[:PORT], with nothing else but `?tls=off`; \
                        the login goes in `username` and `password`";
    let malformed = || ("url", FORM.to_owned());
    let url =
        Url::parse(config.url.as_ref().map_or("", Secret::expose)).map_err(|_| malformed())?;
    let host = url
        .host_str()
        .ok_or_else(malformed)?
        .trim_matches(['[', ']']);
    if !url.username().is_empty() || url.password().is_some() || url.path().len() > 1 {
        return Err(malformed());
    }
    let builder = match (url.scheme(), url.query()) {
        ("smtps", None) => Transport::relay(host),
        ("smtp", None) if !net::is_loopback(host) => Transport::starttls_relay(host),
        ("smtp", None | Some("tls=off")) => Ok(Transport::builder_dangerous(host)),
        _ => return Err(malformed()),
    };
    let mut builder = builder.map_err(|error| ("url", error.to_string()))?;
    if let Some(port) = url.port() {
        builder = builder.port(port);
    }
    match (&config.username, &config.password) {
        (Some(_), Some(_)) if url.query().is_some() && !net::is_loopback(host) => {
            return Err((
                "password",
                "would cross the network unencrypted; remove `?tls=off`".into(),
            ));
        }
        (Some(name), Some(password)) => {
            builder = builder.credentials(Credentials::new(name.clone(), password.expose().into()));
        }
        (Some(_), None) => return Err(("password", "must be set with `username`".into())),
        (None, Some(_)) => return Err(("username", "must be set with `password`".into())),
        (None, None) => {}
    }
    // One mistyped address must not keep the alert from everyone else.
    Ok(builder.allow_partial_recipients(true).build())
}
