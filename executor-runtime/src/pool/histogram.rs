//! Durations counted in buckets whose bounds double.

use std::time::Duration;

/// The first bound is 2^10 ns, about a microsecond.
const FIRST_POWER: u32 = 10;
/// The last bound is 2^44 ns, nearly five hours.
const BOUNDS: usize = 35;

/// A distribution of durations since the pool was built.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Histogram {
    /// A queue of 10,000 that stays full would overflow 64 bits in three weeks.
    sum_nanos: u128,
    /// The last one has no upper bound.
    counts: [u64; BOUNDS + 1],
}

impl Default for Histogram {
    fn default() -> Self {
        Self {
            sum_nanos: 0,
            counts: [0; BOUNDS + 1],
        }
    }
}

impl Histogram {
    #[inline]
    pub(crate) fn record_nanos(&mut self, nanos: u64) {
        let bucket = u64::BITS - (nanos.saturating_sub(1) >> FIRST_POWER).leading_zeros();
        self.counts[BOUNDS.min(bucket as usize)] += 1;
        self.sum_nanos += u128::from(nanos);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.sum_nanos += other.sum_nanos;
        for (count, more) in self.counts.iter_mut().zip(other.counts) {
            *count += more;
        }
    }

    /// What has been recorded since `earlier` was read.
    #[cfg(feature = "executor")]
    pub(crate) fn since(&self, earlier: &Self) -> Self {
        Self {
            sum_nanos: self.sum_nanos.saturating_sub(earlier.sum_nanos),
            counts: std::array::from_fn(|at| self.counts[at].saturating_sub(earlier.counts[at])),
        }
    }

    /// Each upper bound in rising order, with the number of durations at or below it.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        (FIRST_POWER..)
            .zip(&self.counts[..BOUNDS])
            .scan(0, |so_far, (power, count)| {
                *so_far += count;
                Some((Duration::from_nanos(1 << power), *so_far))
            })
    }

    /// How many durations were recorded.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their total.
    pub fn sum(&self) -> Duration {
        Duration::from_nanos_u128(self.sum_nanos)
    }

    /// An estimate of the duration that the share `q` (0 to 1) did not exceed, right to within a
    /// factor of two. `None` if nothing was recorded.
    pub fn quantile(&self, q: f64) -> Option<Duration> {
        let wanted = (q.clamp(0.0, 1.0) * self.count() as f64).max(1.0);
        let (mut lower, mut below) = (Duration::ZERO, 0);
        for (upper, within) in self.buckets() {
            if within as f64 >= wanted {
                let share = (wanted - below as f64) / (within - below) as f64;
                return Some(lower + (upper - lower).mul_f64(share));
            }
            (lower, below) = (upper, within);
        }
        (self.count() > 0).then_some(lower)
    }
}
