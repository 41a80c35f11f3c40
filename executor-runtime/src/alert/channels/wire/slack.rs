//! Slack's incoming webhooks.

use std::sync::Arc;

use serde_json::json;

use super::http::{Endpoint, Reply};
use super::page::Dialect;
use super::text::Text;
use super::{Answer, Limit};
use crate::alert::Alert;
use crate::alert::channels::DeliveryError;
use crate::config::ChannelConfig;

pub(super) const LIMIT: Limit = Limit {
    per_minute: 60,
    burst: 1,
};

/// A longer section block is refused.
const MAX_TEXT: usize = 3000;

pub(super) async fn send(to: &Endpoint, config: &ChannelConfig, alerts: &[Arc<Alert>]) -> Answer {
    let text = Text::new(alerts, config, Dialect::Slack, MAX_TEXT);
    let mut body = json!({
        "text": text.whole(),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
    });
    // A mention needs markup, so it gets a block to itself. `text` is then only the notification.
    if !text.mentions.is_empty() {
        let mentions: Vec<_> = text.mentions.iter().map(|who| mention(who)).collect();
        body["blocks"] = json!([
            { "type": "section", "text": { "type": "mrkdwn", "text": mentions.join(" ") } },
            { "type": "section", "text": { "type": "plain_text", "text": text.whole(), "emoji": false } },
        ]);
    }
    let reply = Reply::to(to.post(config, body.to_string())).await?;
    // Slack answers with one word, such as `ok` or `channel_is_archived`.
    let word = Some(reply.body.trim())
        .filter(|word| !word.is_empty())
        .filter(|word| word.chars().all(|c| c.is_ascii_lowercase() || c == '_'));
    let answer = reply.by_status(word)?;
    match word {
        Some("ok") => Ok(answer),
        _ => Err(DeliveryError::failed(
            answer + ", where Slack would say `ok`",
        )),
    }
}

fn mention(who: &str) -> String {
    match who {
        "all" | "channel" => "<!channel>".to_owned(),
        "here" | "everyone" => format!("<!{who}>"),
        group if group.starts_with('S') => format!("<!subteam^{group}>"),
        user => format!("<@{user}>"),
    }
}
