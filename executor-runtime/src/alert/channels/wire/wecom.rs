//! WeCom's group robots. The message is of type `text`, since its Markdown has no escapes.

use std::sync::Arc;

use serde_json::json;

use super::http::{Codes, Endpoint, Reply};
use super::page::Dialect;
use super::text::{Text, is_phone_number};
use super::{Answer, Limit};
use crate::alert::Alert;
use crate::config::ChannelConfig;

pub(super) const LIMIT: Limit = Limit {
    per_minute: 20,
    burst: 5,
};

const MAX_TEXT: usize = 2048;

const CODES: Codes = Codes {
    fields: &[("errcode", "errmsg")],
    busy: &[-1, 45009, 45033],
};

pub(super) async fn send(to: &Endpoint, config: &ChannelConfig, alerts: &[Arc<Alert>]) -> Answer {
    let text = Text::new(alerts, config, Dialect::Robot, MAX_TEXT);
    let (phones, users): (Vec<_>, Vec<_>) = text
        .mentions
        .iter()
        .map(|&who| if who == "all" { "@all" } else { who })
        .partition(|who| is_phone_number(who));
    let body = json!({
        "msgtype": "text",
        "text": { "content": text.whole(), "mentioned_list": users, "mentioned_mobile_list": phones },
    });
    Reply::to(to.post(config, body.to_string()))
        .await?
        .by_code(&CODES)
}
