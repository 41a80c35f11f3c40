//! How long this node may run what it has claimed (rule 6), and what time the cluster says it is (rule 8).

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

/// A clock that is this close to ZooKeeper's is trusted, since it is read more exactly.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_secs(1);

/// Read by workers just before they start a handler.
#[derive(Debug, Default)]
pub(crate) struct Lease(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    connected: bool,
    /// Claims with lower tokens belong to earlier sessions.
    first_token: u64,
    until: Option<Instant>,
    reading: Option<Reading>,
}

/// ZooKeeper's clock showed `time` at some moment from `sent` to `answered`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) time: Timestamp,
    pub(crate) sent: Instant,
    pub(crate) answered: Instant,
}

impl Lease {
    pub(crate) fn heartbeat_interval(session_timeout: Duration) -> Duration {
        session_timeout / 10
    }

    pub(crate) fn open(&self, first_token: u64) {
        let mut state = self.0.lock();
        (state.first_token, state.connected) = (first_token, true);
    }

    /// A quorum has acknowledged a heartbeat.
    pub(crate) fn renew(&self, reading: Reading, session_timeout: Duration) {
        let mut state = self.0.lock();
        state.until = Some(reading.sent + session_timeout / 2);
        state.reading = Some(reading);
    }

    pub(crate) fn set_connected(&self, connected: bool) {
        self.0.lock().connected = connected;
    }

    pub(crate) fn close(&self) {
        let mut state = self.0.lock();
        (state.until, state.connected) = (None, false);
    }

    /// When running work must be interrupted, unless the lease is renewed first.
    pub(crate) fn until(&self) -> Option<Instant> {
        self.0.lock().until
    }

    /// `true` once each time that the lease has run out.
    pub(crate) fn take_lapse(&self, now: Instant) -> bool {
        self.0.lock().until.take_if(|until| *until <= now).is_some()
    }

    /// Whether the claim with this token may go on running.
    pub(crate) fn covers(&self, token: u64, now: Instant) -> bool {
        let state = self.0.lock();
        token >= state.first_token && state.until.is_some_and(|until| now < until)
    }

    /// Whether the claim with this token may start.
    pub(crate) fn allows(&self, token: u64, now: Instant) -> bool {
        self.covers(token, now) && self.0.lock().connected
    }

    /// What to add to the system's clock, which showed `system` at `now`.
    pub(crate) fn correction(&self, system: Timestamp, now: Instant) -> SignedDuration {
        let Some(Reading {
            time,
            sent,
            answered,
        }) = self.0.lock().reading
        else {
            return SignedDuration::ZERO;
        };
        let gap = |since: Instant| {
            system.duration_until(time)
                + now
                    .saturating_duration_since(since)
                    .try_into()
                    .unwrap_or(SignedDuration::ZERO)
        };
        let (least, most) = (gap(answered), gap(sent));
        if least > CLOCK_TOLERANCE || most < -CLOCK_TOLERANCE {
            least
        } else {
            SignedDuration::ZERO
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        let system = Timestamp::now();
        system
            .checked_add(self.correction(system, Instant::now()))
            .unwrap_or(system)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn renewed(sent: Instant, round_trip: Duration) -> Lease {
        let lease = Lease::default();
        lease.open(100);
        let reading = Reading {
            time: Timestamp::UNIX_EPOCH,
            sent,
            answered: sent + round_trip,
        };
        lease.renew(reading, 40 * SECOND);
        lease
    }

    #[test]
    fn a_start_needs_a_connection_this_session_and_time_left() {
        let sent = Instant::now();
        let lease = renewed(sent, 5 * SECOND);
        assert!(lease.allows(100, sent + 19 * SECOND));
        assert!(
            !lease.allows(100, sent + 20 * SECOND),
            "it counts from the sending"
        );
        assert!(!lease.allows(99, sent));
        lease.set_connected(false);
        assert!(!lease.allows(100, sent));
    }

    #[test]
    fn only_a_clock_that_is_surely_wrong_is_corrected() {
        let sent = Instant::now();
        let lease = renewed(sent, 2 * SECOND);
        let correction = |system| {
            let system = Timestamp::from_second(system).unwrap();
            lease.correction(system, sent + 10 * SECOND).as_secs()
        };
        assert_eq!([7, 9, 11].map(correction), [0; 3]);
        assert_eq!([0, 3608].map(correction), [8, -3600]);
    }
}
