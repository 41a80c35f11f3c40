//! DingTalk's custom robots. The message is of type `text`, since its Markdown has no escapes.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::http::{Codes, Endpoint, Reply, sign};
use super::page::Dialect;
use super::text::{Text, is_phone_number};
use super::{Answer, Limit};
use crate::alert::Alert;
use crate::config::ChannelConfig;

/// One more than this blocks the robot for ten minutes.
pub(super) const LIMIT: Limit = Limit {
    per_minute: 20,
    burst: 5,
};

/// JSON's escapes can double it, and the body may have 20,000 bytes.
const MAX_TEXT: usize = 8000;

const CODES: Codes = Codes {
    fields: &[("errcode", "errmsg")],
    busy: &[-1, 130101, 410100],
};

pub(super) async fn send(to: &Endpoint, config: &ChannelConfig, alerts: &[Arc<Alert>]) -> Answer {
    let text = Text::new(alerts, config, Dialect::Robot, MAX_TEXT);
    let people = text.mentions.iter().copied().filter(|&who| who != "all");
    // A mention works only if it is in the text as well.
    let mut content = text.whole();
    content.extend(people.clone().flat_map(|who| ["\n@", who]));
    let (phones, users): (Vec<_>, Vec<_>) = people.partition(|who| is_phone_number(who));
    let body = json!({
        "msgtype": "text",
        "text": { "content": content },
        "at": { "atMobiles": phones, "atUserIds": users, "isAtAll": text.mentions.contains(&"all") },
    });
    let mut request = to.post(config, body.to_string());
    if let Some(secret) = &config.secret {
        let now = Timestamp::now().as_millisecond();
        let signature = signature(secret.expose(), now);
        request = request.query(&[("timestamp", now.to_string()), ("sign", signature)]);
    }
    Reply::to(request).await?.by_code(&CODES)
}

fn signature(secret: &str, milliseconds: i64) -> String {
    sign(secret, &format!("{milliseconds}\n{secret}"))
}

#[test]
fn signs_the_known_example() {
    assert_eq!(
        signature("SECexample", 1_700_000_000_000),
        "uroalHrWHORz59talE1o26b8HuX2kOp8WlAN91F9Pj0="
    );
}
