//! Feishu's and Lark's custom bots. The message is a card, whose `plain_text` fields are not interpreted.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::http::{Codes, Endpoint, Reply, sign};
use super::page::Dialect;
use super::text::Text;
use super::{Answer, Limit};
use crate::alert::{Alert, Severity};
use crate::config::ChannelConfig;

/// The burst also keeps it under five a second.
pub(super) const LIMIT: Limit = Limit {
    per_minute: 100,
    burst: 3,
};

/// JSON's escapes can double it, and the body may have 20 KB.
const MAX_TEXT: usize = 8000;

const CODES: Codes = Codes {
    fields: &[("code", "msg"), ("StatusCode", "StatusMessage")],
    busy: &[11232],
};

pub(super) async fn send(to: &Endpoint, config: &ChannelConfig, alerts: &[Arc<Alert>]) -> Answer {
    let text = Text::new(alerts, config, Dialect::Robot, MAX_TEXT);
    let block =
        |tag, content: &str| json!({ "tag": "div", "text": { "tag": tag, "content": content } });
    let mut elements = vec![block("plain_text", &text.body)];
    if !text.mentions.is_empty() {
        let mentions = text
            .mentions
            .iter()
            .map(|who| format!("<at id={who}></at>"));
        elements.push(block("lark_md", &mentions.collect::<String>()));
    }
    let colour = match text.worst {
        Some(Severity::Critical) => "red",
        Some(Severity::Warning) => "orange",
        Some(_) => "blue",
        None => "green",
    };
    let mut body = json!({
        "msg_type": "interactive",
        "card": {
            "header": { "template": colour, "title": { "tag": "plain_text", "content": text.title } },
            "elements": elements,
        },
    });
    if let Some(secret) = &config.secret {
        let now = Timestamp::now().as_second();
        body["timestamp"] = now.to_string().into();
        body["sign"] = signature(secret.expose(), now).into();
    }
    Reply::to(to.post(config, body.to_string()))
        .await?
        .by_code(&CODES)
}

fn signature(secret: &str, seconds: i64) -> String {
    sign(&format!("{seconds}\n{secret}"), "")
}

#[test]
fn signs_the_known_example() {
    assert_eq!(
        signature("SECexample", 1_700_000_000),
        "giaCP81WKcKmxS0uSLlrqVVwRIDJGES6GpFgEr4g4C4="
    );
}
