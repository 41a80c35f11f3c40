//! The metrics of alert channels.

use super::families::{Family, Read, family};
use crate::alert::channels::Status;

#[rustfmt::skip]
pub(super) const FAMILIES: &[Family<Status>] = &[
    family("executor_channel_delivered_total", "Alerts that were delivered.",
        Read::Counter(|channel| channel.delivered)),
    family("executor_channel_failures_total", "Attempts that failed.",
        Read::Counter(|channel| channel.failures)),
    family("executor_channel_dropped_total", "Alerts that were never delivered, by reason.",
        Read::Counters("reason", |channel| channel.dropped.by_reason().into())),
    family("executor_channel_queue_depth", "Alerts that wait or are being sent.",
        Read::Gauge(|channel| Some(channel.queued as f64))),
    family("executor_channel_failing", "1 if the latest attempt failed, and otherwise 0.",
        Read::Gauge(|channel| Some(channel.is_failing().into()))),
];
