//! The metrics of alerts.

use super::families::{Family, Read, family};
use super::{Sink, write_all};
use crate::alert::{Kind, Totals};

#[rustfmt::skip]
const BY_KIND: &[Family<(u64, u64)>] = &[
    family("executor_alerts_firing", "Alerts that fire now, silenced or not.",
        Read::Gauge(|&(firing, _)| Some(firing as f64))),
    family("executor_alerts_fired_total", "Alerts that have begun to fire.",
        Read::Counter(|&(_, fired)| fired)),
];

#[rustfmt::skip]
const OVERALL: &[Family<Totals>] = &[
    family("executor_alerts_dropped_total", "Messages that a callback lost because it was too far behind.",
        Read::Counter(|totals| totals.dropped)),
    family("executor_alerts_silences", "Silences in force.",
        Read::Gauge(|totals| Some(totals.silences as f64))),
];

pub(super) async fn write(sink: &mut impl Sink, totals: &Totals) {
    // Every kind from the start, or `increase` would miss a kind's first alert.
    let counts = |kind| {
        [&totals.firing, &totals.fired]
            .map(|counts| counts.get(kind).copied().unwrap_or(0))
            .into()
    };
    let counts: Vec<_> = Kind::ALL.iter().map(counts).collect();
    let kinds: Vec<_> = Kind::ALL
        .iter()
        .map(|kind| kind.as_str())
        .zip(&counts)
        .collect();
    write_all(sink, BY_KIND, "kind", &kinds).await;
    write_all(sink, OVERALL, "", &[("", totals)]).await;
}
