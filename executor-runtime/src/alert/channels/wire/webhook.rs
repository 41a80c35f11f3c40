//! Each alert as JSON, for a program to read.

use jiff::Timestamp;

use super::Answer;
use super::http::{Endpoint, Reply, sign};
use crate::alert::Alert;
use crate::alert::channels::DeliveryError;
use crate::config::ChannelConfig;

pub(super) async fn send(to: &Endpoint, config: &ChannelConfig, alert: &Alert) -> Answer {
    let body = serde_json::to_string(alert).map_err(DeliveryError::refused)?;
    let mut request = to.post(config, body.clone());
    if let Some(secret) = &config.secret {
        let now = Timestamp::now().as_second();
        let signature = sign(secret.expose(), &format!("{now}.{body}"));
        request = request
            .header("x-executor-timestamp", now)
            .header("x-executor-signature", signature);
    }
    // The body of an unknown server's error page could quote the URL in any encoding.
    Reply::to(request).await?.by_status(None)
}
