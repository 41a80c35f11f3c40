//! When a channel may next send.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// A few messages at once and then a steady pace, so that a storm neither breaks a service's limit nor spends a
/// minute's allowance in its first second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Rate {
    pub(super) interval: Duration,
    /// How far the sender may run ahead of the pace.
    lead: Duration,
}

impl Rate {
    /// No minute has more than `most` messages, the opening burst included.
    pub(super) fn per_minute(most: u32, largest_burst: u32) -> Self {
        let burst = (most / 4).clamp(1, largest_burst);
        let interval = match most - burst {
            0 => Duration::from_secs(61),
            steady => Duration::from_secs(60) / steady,
        };
        Self {
            interval,
            lead: interval * (burst - 1),
        }
    }
}

/// What a channel has sent and been told lately.
#[derive(Debug)]
pub(super) struct Pace {
    /// When the messages sent so far would have ended at the steady pace.
    paid_until: Instant,
    /// The service's own `Retry-After`.
    throttled_until: Instant,
    backoff_until: Instant,
    failures: u32,
}

impl Pace {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            paid_until: now,
            throttled_until: now,
            backoff_until: now,
            failures: 0,
        }
    }

    /// How long until the service would accept a message.
    pub(super) fn until_allowed(&self, rate: Rate, now: Instant) -> Duration {
        let paced = (self.paid_until - now).saturating_sub(rate.lead);
        paced.max(self.throttled_until - now)
    }

    /// How long until it is also worth trying.
    pub(super) fn until_due(&self, rate: Rate, now: Instant) -> Duration {
        self.until_allowed(rate, now).max(self.backoff_until - now)
    }

    /// Counts a message when its answer comes, since the service may have seen it as late as that.
    pub(super) fn sent(&mut self, rate: Rate, now: Instant) {
        self.paid_until = self.paid_until.max(now) + rate.interval;
    }

    pub(super) fn failed(&mut self, retry_after: Option<Duration>, now: Instant) {
        let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(self.failures));
        let jitter = 0.75 + fastrand::f64() / 4.0;
        self.backoff_until = now + backoff.min(LONGEST_BACKOFF).mul_f64(jitter);
        self.throttled_until = now + retry_after.unwrap_or_default();
        self.failures = self.failures.saturating_add(1);
    }

    pub(super) fn forget_failures(&mut self, now: Instant) {
        self.failures = 0;
        self.backoff_until = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_eager_sender_stays_within_every_minute() {
        for most in [1, 2, 7, 20, 60, 100] {
            let (rate, mut now) = (Rate::per_minute(most, 5), Instant::now());
            let mut pace = Pace::new(now);
            let mut send = |_| {
                now += pace.until_due(rate, now) + Duration::from_millis(1);
                pace.sent(rate, now);
                now
            };
            let times: Vec<_> = (0..500).map(&mut send).collect();
            for window in times.windows(most as usize + 1) {
                assert!(
                    window[most as usize] - window[0] > Duration::from_secs(60),
                    "{most}"
                );
            }
            let minutes = (times[499] - times[0]).as_secs_f64() / 60.0;
            assert!(500.0 / minutes > f64::from(most) * 0.49, "{most}");
        }
    }

    #[test]
    fn backoff_doubles_up_to_a_minute_and_retry_after_outlasts_it() {
        let (rate, now) = (Rate::default(), Instant::now());
        let mut pace = Pace::new(now);
        for failures in 0..100 {
            pace.failed(None, now);
            let full = (0.5 * 2f64.powi(failures)).min(60.0);
            let wait = pace.until_due(rate, now).as_secs_f64();
            assert!((full * 0.74..=full).contains(&wait), "{failures}: {wait}");
        }
        pace.failed(Some(Duration::from_secs(90)), now);
        pace.forget_failures(now);
        assert_eq!(pace.until_due(rate, now), Duration::from_secs(90));
    }
}
