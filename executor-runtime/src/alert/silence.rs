//! Keeping alerts quiet for a while.

use std::time::{Duration, SystemTime};

use super::{Alert, Kind};

/// The most silences there may be at once.
pub const MAX_SILENCES: usize = 1_000;
const LONGEST: Duration = Duration::from_secs(90 * 24 * 3600);
const TEXT_BYTES: usize = 1_000;

/// Keeps matching alerts from callbacks, channels and the log until it expires. They stay in the API and
/// the metrics, and one that still fires then is sent.
///
/// An alert matches if it has each of the kind, pool, job and fingerprint that is set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "executor", derive(serde::Deserialize, serde::Serialize))]
#[non_exhaustive]
pub struct Silence {
    /// Given by [`Alerts::silence`](super::Alerts::silence).
    pub id: u64,
    /// Only alerts of this kind.
    pub kind: Option<Kind>,
    /// Only alerts about this pool.
    pub pool: Option<String>,
    /// Only alerts about this job.
    pub job: Option<String>,
    /// Only this alert.
    pub fingerprint: Option<String>,
    /// Why, for whoever finds it.
    pub reason: Option<String>,
    /// When it ends.
    #[cfg_attr(
        feature = "executor",
        serde(
            serialize_with = "super::message::rfc3339::write",
            deserialize_with = "super::message::rfc3339::read"
        )
    )]
    pub expires_at: SystemTime,
}

/// Why a silence was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SilenceError {
    /// It would end at once, or too far from now.
    #[error("a silence must last more than no time and at most 90 days")]
    Duration,
    /// This field is too long.
    #[error("{0} is longer than the limit of {TEXT_BYTES} bytes")]
    TooLong(&'static str),
    /// There are [`MAX_SILENCES`] already.
    #[error("there are {MAX_SILENCES} silences already; delete some")]
    TooMany,
}

impl Silence {
    /// A silence of every alert, from now for `duration`. Set its fields to narrow it.
    pub fn lasting(duration: Duration) -> Self {
        Self {
            id: 0,
            kind: None,
            pool: None,
            job: None,
            fingerprint: None,
            reason: None,
            // Still too long to be accepted, but no overflow.
            expires_at: SystemTime::now() + duration.min(2 * LONGEST),
        }
    }

    pub(super) fn check(&self, now: SystemTime) -> Result<(), SilenceError> {
        if self.expires_at <= now || self.expires_at > now + LONGEST {
            return Err(SilenceError::Duration);
        }
        for (field, text) in [
            ("pool", &self.pool),
            ("job", &self.job),
            ("fingerprint", &self.fingerprint),
            ("reason", &self.reason),
        ] {
            if text.as_ref().is_some_and(|text| text.len() > TEXT_BYTES) {
                return Err(SilenceError::TooLong(field));
            }
        }
        Ok(())
    }

    pub(super) fn covers(&self, alert: &Alert, now: SystemTime) -> bool {
        now < self.expires_at
            && self.kind.is_none_or(|kind| kind == alert.kind)
            && (self.pool.is_none() || self.pool == alert.pool)
            && (self.job.is_none() || self.job == alert.job)
            && (self.fingerprint.as_ref()).is_none_or(|wanted| *wanted == alert.fingerprint)
    }
}
