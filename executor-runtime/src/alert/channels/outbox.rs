//! The alerts that wait for one channel.
//!
//! Alerts leave in the order they came, and a batch that failed goes back to the front. Nothing is ever moved past
//! anything else, so a `resolved` cannot overtake its `firing`.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::status::Dropped;
use crate::alert::{Alert, AlertState};

#[derive(Debug)]
pub(super) struct Letter {
    pub(super) alert: Arc<Alert>,
    queued: Instant,
    /// Failures that this alert may have caused.
    strikes: u32,
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    letters: VecDeque<Letter>,
    /// How many `take` has handed out that are not yet settled.
    in_flight: usize,
    /// The start of each alert whose `firing` waits or has been delivered, until its `resolved` comes.
    open: HashMap<String, SystemTime>,
    /// Letters have expired since the channel last recovered.
    pub(super) has_expired: bool,
    pub(super) delivered: u64,
    pub(super) dropped: Dropped,
}

impl Outbox {
    pub(super) fn len(&self) -> usize {
        self.letters.len() + self.in_flight
    }

    /// Whether the channel has been told that this alert fires, or is about to be.
    pub(super) fn knows(&self, alert: &Alert) -> bool {
        self.open.get(&alert.fingerprint) == Some(&alert.started_at)
    }

    /// When full, the oldest of the least severe gives way, which may be the new alert itself.
    pub(super) fn push(&mut self, alert: Arc<Alert>, capacity: usize, now: Instant) {
        match alert.state {
            _ if alert.kind.is_notice() => None,
            AlertState::Firing => self
                .open
                .insert(alert.fingerprint.clone(), alert.started_at),
            AlertState::Resolved => self.open.remove(&alert.fingerprint),
        };
        self.letters.push_back(Letter {
            alert,
            queued: now,
            strikes: 0,
        });
        self.trim(capacity);
    }

    fn trim(&mut self, capacity: usize) {
        let excess = self.letters.len().saturating_sub(capacity);
        for _ in 0..excess {
            let severities = self.letters.iter().map(|letter| letter.alert.severity);
            if let Some((_, least)) = severities.zip(0..).min()
                && let Some(letter) = self.letters.remove(least)
            {
                self.lose(&letter);
            }
        }
        self.dropped.overflow += excess as u64;
    }

    fn lose(&mut self, letter: &Letter) {
        if self.knows(&letter.alert) {
            self.open.remove(&letter.alert.fingerprint);
        }
    }

    /// Keeps the end of an alert that began before the `last_success`, which would else stay open there for good.
    pub(super) fn expire(
        &mut self,
        retry_for: Duration,
        last_success: Option<SystemTime>,
        now: Instant,
    ) {
        let is_old = |letter: &mut Letter| now - letter.queued > retry_for;
        let mut kept = Vec::new();
        while let Some(letter) = self.letters.pop_front_if(is_old) {
            if letter.alert.state == AlertState::Resolved
                && Some(letter.alert.started_at) <= last_success
            {
                kept.push(letter);
                continue;
            }
            self.lose(&letter);
            self.dropped.expired += 1;
            self.has_expired = true;
        }
        (kept.into_iter().rev()).for_each(|letter| self.letters.push_front(letter));
    }

    pub(super) fn take(&mut self, most: usize) -> Vec<Letter> {
        self.in_flight = most.min(self.letters.len());
        self.letters.drain(..self.in_flight).collect()
    }

    pub(super) fn mark_delivered(&mut self) {
        self.delivered += std::mem::take(&mut self.in_flight) as u64;
    }

    /// Takes back a batch that failed, less the letters that have had their `attempts`. Says if there were any such.
    pub(super) fn put_back(
        &mut self,
        batch: Vec<Letter>,
        attempts: Option<u32>,
        capacity: usize,
    ) -> bool {
        let refused = self.dropped.refused;
        // There are none in flight if `abandon` has counted them already.
        let in_flight = std::mem::take(&mut self.in_flight);
        for mut letter in batch.into_iter().take(in_flight).rev() {
            letter.strikes += u32::from(attempts.is_some());
            match attempts.is_some_and(|most| letter.strikes >= most) {
                true => {
                    self.lose(&letter);
                    self.dropped.refused += 1;
                }
                false => self.letters.push_front(letter),
            }
        }
        self.trim(capacity);
        self.dropped.refused > refused
    }

    /// Gives up on all that are left, and says how many that is.
    pub(super) fn abandon(&mut self) -> usize {
        let left = self.len();
        self.letters.clear();
        self.in_flight = 0;
        self.dropped.shutdown += left as u64;
        left
    }
}
