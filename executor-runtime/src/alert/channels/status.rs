//! What can be said of a channel without giving away its URL or secrets.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::config::ChannelKind;

#[derive(Clone, Debug)]
pub(crate) struct Status {
    pub(crate) name: String,
    pub(crate) kind: ChannelKind,
    pub(crate) route: super::route::Route,
    pub(crate) queued: usize,
    pub(crate) delivered: u64,
    pub(crate) failures: u64,
    pub(crate) dropped: Dropped,
    pub(crate) last_attempt: Option<Attempt>,
    pub(crate) last_success: Option<SystemTime>,
}

impl Status {
    pub(crate) fn is_failing(&self) -> bool {
        self.last_attempt
            .as_ref()
            .is_some_and(|last| !last.delivered)
    }
}

/// Alerts that never arrived, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Dropped {
    pub(crate) overflow: u64,
    pub(crate) expired: u64,
    pub(crate) refused: u64,
    pub(crate) shutdown: u64,
}

impl Dropped {
    pub(crate) fn by_reason(self) -> [(&'static str, u64); 4] {
        [
            ("overflow", self.overflow),
            ("expired", self.expired),
            ("refused", self.refused),
            ("shutdown", self.shutdown),
        ]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    pub(crate) time: SystemTime,
    pub(crate) took: Duration,
    pub(crate) delivered: bool,
    pub(crate) answer: String,
}

impl Attempt {
    pub(super) fn unanswered(reason: impl Into<String>, took: Duration) -> Self {
        Self {
            time: SystemTime::now(),
            took,
            delivered: false,
            answer: reason.into(),
        }
    }
}
