//! Ours against one peer, in alternating order.

use anyhow::Result;

use crate::tally;
use crate::workload::quantile;

/// The medians of what `ours` and `peer` measure.
pub(crate) fn medians(
    rounds: u16,
    ours: &dyn Fn() -> Result<f64>,
    peer: &dyn Fn() -> Result<f64>,
) -> Result<[f64; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..usize::from(rounds) {
        for side in [round % 2, 1 - round % 2] {
            tally::reset();
            samples[side].push([ours, peer][side]()?);
        }
    }
    Ok(samples.map(|mut samples| quantile(&mut samples, 0.5)))
}
