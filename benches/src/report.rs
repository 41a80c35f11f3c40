//! The two tables: every figure, and ours against each target.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::contender::Contender;
use crate::workload::{Workload, quantile};

/// How many times faster than the fastest of some peers ours should be.
struct Target {
    peers: fn(Contender) -> bool,
    ratio: f64,
    wording: &'static str,
}

const fn target(peers: fn(Contender) -> bool, ratio: f64, wording: &'static str) -> Target {
    Target {
        peers,
        ratio,
        wording,
    }
}

const LEVEL: f64 = 1.0 / 1.05;

fn targets(workload: Workload) -> Vec<Target> {
    match workload {
        Workload::Fire | Workload::Handles | Workload::RoundTrip | Workload::Fat => {
            vec![target(|_| true, 2.0, "2x")]
        }
        Workload::Contend => vec![
            target(|peer| !peer.is_bare_jdk(), 2.0, "2x Rust and timed JDK"),
            target(Contender::is_bare_jdk, LEVEL, "within 5 % of bare JDK"),
        ],
        Workload::Deadline => vec![target(|_| true, 4.0, "4x")],
        Workload::Wake | Workload::Busy => vec![target(|_| true, LEVEL, "within 5 %")],
    }
}

/// A workload and the position of one of its figures.
type Row = (Workload, usize);

fn label((workload, position): Row) -> String {
    match workload {
        Workload::RoundTrip => format!("{workload} {}", ["p50", "p99"][position]),
        _ => workload.to_string(),
    }
}

pub(crate) struct Report {
    rounds: u16,
    capacity: usize,
    samples: BTreeMap<Row, BTreeMap<Contender, Vec<f64>>>,
}

impl Report {
    pub(crate) fn new(rounds: u16, capacity: usize) -> Self {
        Self {
            rounds,
            capacity,
            samples: BTreeMap::new(),
        }
    }

    pub(crate) fn record(&mut self, workload: Workload, contender: Contender, figures: &[f64]) {
        for (position, &figure) in figures.iter().enumerate() {
            let row = self.samples.entry((workload, position)).or_default();
            row.entry(contender).or_default().push(figure);
        }
    }

    fn write_figures(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: BTreeSet<_> = self.samples.values().flat_map(BTreeMap::keys).collect();
        write!(f, "| Workload |")?;
        for contender in &columns {
            write!(f, " {contender} |")?;
        }
        writeln!(f, "\n|---|{}", "--:|".repeat(columns.len()))?;
        for (&row, samples) in &self.samples {
            write!(f, "| {} |", label(row))?;
            for contender in &columns {
                match samples.get(contender) {
                    Some(samples) => write!(f, " {:.0} |", median(samples))?,
                    None => write!(f, " none |")?,
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn write_ratios(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| Workload | Ours (range) | Fastest peer | Ratio | Target | Met |"
        )?;
        writeln!(f, "|---|--:|---|--:|---|---|")?;
        for (&row, samples) in &self.samples {
            let Some(own) = samples.get(&Contender::Ours) else {
                continue;
            };
            let ours = median(own);
            let least = own.iter().copied().fold(f64::INFINITY, f64::min);
            let most = own.iter().copied().fold(0.0, f64::max);
            for target in targets(row.0) {
                let fastest = samples
                    .iter()
                    .filter(|&(&peer, _)| peer != Contender::Ours && (target.peers)(peer))
                    .map(|(peer, samples)| (peer, median(samples)))
                    .min_by(|a, b| a.1.total_cmp(&b.1));
                let Some((peer, theirs)) = fastest else {
                    continue;
                };
                let ratio = theirs / ours;
                writeln!(
                    f,
                    "| {} | {ours:.0} ({least:.0}-{most:.0}) | {peer} {theirs:.0} | {ratio:.2}x | {} | {} |",
                    label(row),
                    target.wording,
                    verdict(ratio >= target.ratio),
                )?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let allocator = if cfg!(feature = "mimalloc") {
            "mimalloc"
        } else {
            "the system allocator"
        };
        writeln!(
            f,
            "Nanoseconds per task: medians of {} interleaved rounds, capacity {}, {allocator}.\n",
            self.rounds, self.capacity
        )?;
        self.write_figures(f)?;
        writeln!(f)?;
        self.write_ratios(f)
    }
}

pub(crate) fn verdict(met: bool) -> &'static str {
    if met { "yes" } else { "**no**" }
}

fn median(samples: &[f64]) -> f64 {
    quantile(&mut samples.to_vec(), 0.5)
}
