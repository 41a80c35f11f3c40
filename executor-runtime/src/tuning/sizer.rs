//! Chooses a pool's size by trying it.
//!
//! While tasks wait, it measures successes per second at the present size, tries a larger or a smaller one,
//! and compares. *Elasticity* is the relative change in throughput for the relative change in threads: 1 when
//! each thread adds its full share, 0 at a CPU limit, and below 0 when a downstream suffers from the load. A
//! larger size is kept if the elasticity is high, and a smaller one if it is low. Each refused trial makes the
//! next one smaller and later, so a settled pool spends little time away from its best size.

#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

/// The elasticity above which a larger size is kept.
const GROW_ABOVE: f64 = 0.3;
/// The elasticity below which a smaller size is kept. The gap between the two keeps noise from moving it.
const SHRINK_BELOW: f64 = 0.2;
/// The factor between the present size and the one tried.
const STEPS: RangeInclusive<f64> = 1.2..=2.0;
const STEP_GROWTH: f64 = 1.15;
/// A measurement ends with this many outcomes, which leaves about 3 % of noise at worst.
const ENOUGH_OUTCOMES: u64 = 1_000;
/// A longer step stands out from more noise, so it needs fewer, down to this many.
const FEWEST_OUTCOMES: u64 = 200;
/// Or after this long, if each thread has had [`ENOUGH_ROUNDS`] outcomes.
const ENOUGH_SECONDS: f64 = 30.0;
const ENOUGH_ROUNDS: u64 = 5;
/// The most measurements between two trials.
const LONGEST_REST: u32 = 8;
/// Throughput below this share of the last measurement's means that something downstream has slowed.
const SLOWED: f64 = 0.75;

/// What a pool did since the last sample.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) seconds: f64,
    pub(super) succeeded: u64,
    /// Successes and failures. A downstream that fails fast is not one that keeps up.
    pub(super) ended: u64,
    pub(super) active: usize,
    pub(super) has_backlog: bool,
}

#[derive(Clone, Copy, Default)]
struct Measurement {
    seconds: f64,
    succeeded: u64,
    ended: u64,
}

#[derive(Clone, Copy)]
enum Phase {
    /// At the chosen size, with this many measurements to go before the next trial.
    Resting(u32),
    /// Away from the chosen size `from`, which had this throughput.
    Trying { from: usize, rate: f64 },
}

#[derive(Clone)]
pub(super) struct Sizer {
    range: RangeInclusive<usize>,
    size: usize,
    phase: Phase,
    upwards: bool,
    step: f64,
    refusals: u32,
    /// The latest throughput at the chosen size.
    rate: Option<f64>,
    /// `None` until the last change of size has taken effect.
    measurement: Option<Measurement>,
    /// Outcomes since that change.
    settling: u64,
    had_backlog: bool,
}

impl Sizer {
    pub(super) fn new(range: RangeInclusive<usize>, size: usize) -> Self {
        Self {
            size: size.clamp(*range.start(), *range.end()),
            range,
            phase: Phase::Resting(0),
            upwards: true,
            step: *STEPS.start(),
            refusals: 0,
            rate: None,
            measurement: None,
            settling: 0,
            had_backlog: true,
        }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn observe(&mut self, sample: Sample) {
        // Without a backlog throughout, throughput is what arrives and says nothing about the size. A trial
        // waits for the next backlog: if it passed unjudged, each burst would add a step.
        let had_backlog = std::mem::replace(&mut self.had_backlog, sample.has_backlog);
        if !(had_backlog && sample.has_backlog) {
            return;
        }
        let enough = self.enough_outcomes();
        let Some(measurement) = &mut self.measurement else {
            // Tasks that began at the old size must end first.
            self.settling += sample.ended;
            if sample.active <= self.size && self.settling >= self.size as u64 {
                self.measurement = Some(Measurement::default());
            }
            return;
        };
        measurement.seconds += sample.seconds;
        measurement.succeeded += sample.succeeded;
        measurement.ended += sample.ended;
        let has_rounds = measurement.ended >= ENOUGH_ROUNDS * self.size as u64;
        if has_rounds && (measurement.ended >= enough || measurement.seconds >= ENOUGH_SECONDS) {
            // The half keeps the ratio of two rates finite when everything fails.
            let rate = (measurement.succeeded as f64).max(0.5) / measurement.seconds;
            let all_failed = measurement.succeeded == 0;
            *measurement = Measurement::default();
            self.judge(rate, all_failed);
        }
    }

    fn enough_outcomes(&self) -> u64 {
        let step = self.step.max(1.0 + 1.0 / self.size as f64);
        let share = (STEPS.start().ln() / step.ln()).powi(2);
        FEWEST_OUTCOMES.max((ENOUGH_OUTCOMES as f64 * share) as u64)
    }

    fn judge(&mut self, rate: f64, all_failed: bool) {
        let has_slowed = all_failed || self.rate.is_some_and(|before| rate < before * SLOWED);
        match self.phase {
            Phase::Resting(_) if has_slowed => {
                (self.upwards, self.refusals) = (false, 0);
                self.try_another(rate);
            }
            Phase::Resting(0) => self.try_another(rate),
            Phase::Resting(left) => {
                (self.phase, self.rate) = (Phase::Resting(left - 1), Some(rate))
            }
            Phase::Trying { from, rate: before } => {
                let elasticity = (rate / before).ln() / (self.size as f64 / from as f64).ln();
                let is_better = match self.upwards {
                    true => !all_failed && elasticity > GROW_ABOVE,
                    false => all_failed || elasticity < SHRINK_BELOW,
                };
                if is_better {
                    (self.step, self.refusals) = (STEPS.end().min(self.step * STEP_GROWTH), 0);
                    self.try_another(rate);
                } else {
                    self.turn_back(from);
                }
            }
        }
    }

    fn try_another(&mut self, rate: f64) {
        let from = self.size;
        let to = match self.upwards {
            true => (from as f64 * self.step).round().max(from as f64 + 1.0),
            false => (from as f64 / self.step).round().min(from as f64 - 1.0),
        };
        let to = (to as usize).clamp(*self.range.start(), *self.range.end());
        self.rate = Some(rate);
        if to == from {
            return self.turn_back(from);
        }
        self.phase = Phase::Trying { from, rate };
        self.resize(to);
    }

    fn turn_back(&mut self, size: usize) {
        // A long stride may have passed the best size, so a short one goes the same way first.
        self.upwards ^= self.step <= *STEPS.start();
        self.step = *STEPS.start();
        self.phase = Phase::Resting(LONGEST_REST.min(self.refusals * self.refusals));
        self.refusals = LONGEST_REST.min(self.refusals + 1);
        self.resize(size);
    }

    fn resize(&mut self, size: usize) {
        (self.size, self.measurement, self.settling) = (size, None, 0);
    }
}
