//! The memory that rules keep between passes.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::book::Now;
use super::engine::Level;

/// How many pieces a window is kept in.
const PIECES: u32 = 16;

/// Sums of `N` counts over the recent past.
#[derive(Default)]
pub(super) struct Window<const N: usize>(VecDeque<(Instant, [u64; N])>);

impl<const N: usize> Window<N> {
    /// Adds `fresh`, forgets what is older than `length`, and returns the sums.
    pub(super) fn add(&mut self, fresh: [u64; N], length: Duration, now: Now) -> [u64; N] {
        while self
            .0
            .pop_front_if(|(at, _)| now.since(*at) > length)
            .is_some()
        {}
        match self.0.back_mut() {
            _ if fresh == [0; N] => {}
            Some((at, piece)) if now.since(*at) < length / PIECES => *piece = sum(*piece, fresh),
            _ => self.0.push_back((now.steady, fresh)),
        }
        self.0.iter().map(|(_, piece)| *piece).fold([0; N], sum)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn sum<const N: usize>(a: [u64; N], b: [u64; N]) -> [u64; N] {
    std::array::from_fn(|at| a[at] + b[at])
}

/// Turns `N` growing totals into one alert that counts them all.
pub(super) struct Incident<const N: usize> {
    seen: [u64; N],
    /// What has happened and is not yet enough for an alert.
    pending: Window<N>,
    /// What the alert stands for.
    pub(super) counts: [u64; N],
}

impl<const N: usize> Incident<N> {
    pub(super) fn from(seen: [u64; N]) -> Self {
        Self {
            seen,
            pending: Window::default(),
            counts: [0; N],
        }
    }

    /// How much the totals have grown, if they have.
    pub(super) fn growth(&mut self, totals: [u64; N]) -> Option<[u64; N]> {
        let seen = std::mem::replace(&mut self.seen, totals);
        (totals != seen).then(|| std::array::from_fn(|at| totals[at] - seen[at]))
    }

    /// Takes in `fresh`. `true` if there is an alert, be it one that fires already or a new one.
    pub(super) fn add(
        &mut self,
        fresh: [u64; N],
        is_firing: bool,
        least: u64,
        window: Duration,
        now: Now,
    ) -> bool {
        if is_firing {
            self.counts = sum(self.counts, fresh);
            return true;
        }
        self.counts = self.pending.add(fresh, window, now);
        let is_enough = self.counts.iter().sum::<u64>() >= least;
        if is_enough {
            self.pending.0.clear();
        }
        is_enough
    }
}

/// Holds a reading back until it has been high for long.
#[derive(Default)]
pub(super) struct Sustained(Option<Instant>);

impl Sustained {
    /// The level that counts, and how long the reading has been high. A dip to `Near` does not start it anew.
    pub(super) fn update(&mut self, level: Level, hold: Duration, now: Now) -> (Level, Duration) {
        match level {
            Level::Clear => self.0 = None,
            Level::Near => {}
            Level::Over => self.0 = self.0.or(Some(now.steady)),
        }
        let lasted = self.0.map(|since| now.since(since)).unwrap_or_default();
        (
            if lasted >= hold {
                level
            } else {
                level.min(Level::Near)
            },
            lasted,
        )
    }
}
