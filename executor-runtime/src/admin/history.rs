//! Each pool's last hour, so that a chart is full when it is opened.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use axum::Json;
use axum::extract::State;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Admin;
use super::extract::{Path, Query};
use super::pools::{PoolPath, find};
use super::problem::Problem;
use super::reply::Reply;
use crate::pool::{Histogram, Outcome, Pool, Stats};

const INTERVAL: Duration = Duration::from_secs(2);
const KEPT: Duration = Duration::from_secs(3_600);
const DEFAULT_WINDOW: Duration = Duration::from_secs(300);
/// A longer window merges samples, so that no reply is large.
const MOST_POINTS: usize = 300;

#[derive(Debug, Default)]
pub(super) struct History(Mutex<HashMap<String, Track>>);

#[derive(Debug)]
struct Track {
    /// The reading from which the next sample's rates and percentiles are counted.
    last: (Instant, Stats),
    samples: VecDeque<Sample>,
    /// How many samples have been dropped for their age.
    dropped: usize,
}

#[derive(Clone, Copy, Debug)]
struct Sample {
    at: Instant,
    seconds: f32,
    threads: u32,
    active: u32,
    max_threads: u32,
    queue_depth: u32,
    ended: [u32; Outcome::ALL.len()],
    queue_wait: Quantiles,
    run_time: Quantiles,
}

/// The 50th, 90th and 99th percentile in seconds, or NaN if there was nothing to measure.
type Quantiles = [f32; 3];

#[derive(Deserialize)]
pub(super) struct HistoryQuery {
    window: Option<Duration>,
}

/// Columns of equal length, oldest point first.
#[derive(Serialize)]
pub(super) struct HistoryView {
    step_seconds: f64,
    /// Seconds since the Unix epoch.
    time: Vec<f64>,
    threads: Vec<u32>,
    active: Vec<u32>,
    max_threads: Vec<u32>,
    queue_depth: Vec<u32>,
    /// Tasks a second, for each outcome that the window has.
    outcomes: Vec<OutcomeColumn>,
    queue_wait_seconds: PercentileColumns,
    run_seconds: PercentileColumns,
}

#[derive(Serialize)]
struct OutcomeColumn {
    outcome: &'static str,
    per_second: Vec<f32>,
}

#[derive(Serialize)]
struct PercentileColumns {
    p50: Vec<Option<f32>>,
    p90: Vec<Option<f32>>,
    p99: Vec<Option<f32>>,
}

pub(super) async fn show(
    State(admin): State<Admin>,
    Path(path): Path<PoolPath>,
    Query(query): Query<HistoryQuery>,
) -> Reply<HistoryView> {
    let pool = find(&admin, &path.pool)?;
    let window = query.window.unwrap_or(DEFAULT_WINDOW);
    if !(INTERVAL..=KEPT).contains(&window) {
        return Err(Problem::bad_field("window", "must be from 2s to 1h"));
    }
    let wanted = window.div_duration_f64(INTERVAL) as usize;
    let merged = wanted.div_ceil(MOST_POINTS);
    let points = (admin.0.history.0.lock().get(pool.name()))
        .map(|track| track.points(wanted, merged))
        .unwrap_or_default();
    Ok(Json(HistoryView::new(&points, INTERVAL * merged as u32)))
}

impl Admin {
    /// Samples every pool from now on, until the current runtime shuts down.
    pub(crate) fn keep_history(&self) {
        let admin = self.clone();
        let sample = move || admin.0.history.record(&admin.dispatcher().pools());
        sample();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                sample();
            }
        });
    }
}

impl History {
    fn record(&self, pools: &[Pool]) {
        let mut tracks = self.0.lock();
        let mut before = std::mem::take(&mut *tracks);
        for pool in pools {
            let reading = (Instant::now(), pool.stats());
            let (name, track) = match before.remove_entry(pool.name()) {
                Some((name, mut track)) => {
                    track.add(reading, pool.settings().max_threads);
                    (name, track)
                }
                None => (pool.name().to_owned(), Track::new(reading)),
            };
            tracks.insert(name, track);
        }
    }
}

impl Track {
    const CAPACITY: usize = (KEPT.as_secs() / INTERVAL.as_secs()) as usize;

    fn new(last: (Instant, Stats)) -> Self {
        Self {
            last,
            samples: VecDeque::new(),
            dropped: 0,
        }
    }

    fn add(&mut self, (at, stats): (Instant, Stats), max_threads: usize) {
        let (then, before) = &self.last;
        // A pool that was removed and added again counts from zero.
        let since = |outcome| stats.count(outcome).saturating_sub(before.count(outcome));
        let sample = Sample {
            at,
            seconds: (at - *then).as_secs_f32(),
            threads: narrow(stats.threads),
            active: narrow(stats.active),
            max_threads: narrow(max_threads),
            queue_depth: narrow(stats.queue_depth),
            ended: Outcome::ALL.map(|outcome| narrow(since(outcome))),
            queue_wait: quantiles(&stats.queue_wait.since(&before.queue_wait)),
            run_time: quantiles(&stats.run_time.since(&before.run_time)),
        };
        if self.samples.len() == Self::CAPACITY {
            self.samples.pop_front();
            self.dropped += 1;
        }
        self.samples.push_back(sample);
        self.last = (at, stats);
    }

    /// The last `wanted` samples, `merged` to a point. A sample always joins the same others, so that
    /// a chart's shapes do not change as they move.
    fn points(&self, wanted: usize, merged: usize) -> Vec<Sample> {
        let skipped = self.samples.len().saturating_sub(wanted);
        let mut points = Vec::<Sample>::new();
        for (number, sample) in (self.dropped..).zip(&self.samples).skip(skipped) {
            match points.last_mut() {
                Some(point) if number % merged != 0 => point.absorb(sample),
                _ => points.push(*sample),
            }
        }
        points
    }
}

impl Sample {
    /// Keeps the peaks, which are what an operator looks for.
    fn absorb(&mut self, next: &Self) {
        self.at = next.at;
        self.seconds += next.seconds;
        self.threads = self.threads.max(next.threads);
        self.active = self.active.max(next.active);
        self.max_threads = self.max_threads.max(next.max_threads);
        self.queue_depth = self.queue_depth.max(next.queue_depth);
        self.ended = std::array::from_fn(|at| self.ended[at].saturating_add(next.ended[at]));
        self.queue_wait = std::array::from_fn(|at| self.queue_wait[at].max(next.queue_wait[at]));
        self.run_time = std::array::from_fn(|at| self.run_time[at].max(next.run_time[at]));
    }
}

impl HistoryView {
    fn new(points: &[Sample], step: Duration) -> Self {
        fn column<T>(points: &[Sample], value: impl Fn(&Sample) -> T) -> Vec<T> {
            points.iter().map(value).collect()
        }
        let percentiles = |of: fn(&Sample) -> Quantiles| {
            let [p50, p90, p99] = [0, 1, 2].map(|at| {
                column(points, |point| {
                    Some(of(point)[at]).filter(|it| !it.is_nan())
                })
            });
            PercentileColumns { p50, p90, p99 }
        };
        let outcome = |(at, outcome): (usize, Outcome)| {
            let happened = points.iter().any(|point| point.ended[at] > 0);
            happened.then(|| OutcomeColumn {
                outcome: outcome.as_str(),
                per_second: column(points, |point| point.ended[at] as f32 / point.seconds),
            })
        };
        // Counted back from now, so that the times are in order whatever the wall clock has done.
        let (now, wall) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed());
        let wall = wall.unwrap_or_default();
        Self {
            step_seconds: step.as_secs_f64(),
            time: column(points, |point| {
                wall.saturating_sub(now - point.at).as_millis() as f64 / 1e3
            }),
            threads: column(points, |point| point.threads),
            active: column(points, |point| point.active),
            max_threads: column(points, |point| point.max_threads),
            queue_depth: column(points, |point| point.queue_depth),
            outcomes: (Outcome::ALL.into_iter().enumerate())
                .filter_map(outcome)
                .collect(),
            queue_wait_seconds: percentiles(|point| point.queue_wait),
            run_seconds: percentiles(|point| point.run_time),
        }
    }
}

fn narrow(count: impl TryInto<u32>) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

fn quantiles(histogram: &Histogram) -> Quantiles {
    [0.5, 0.9, 0.99].map(|q| (histogram.quantile(q)).map_or(f32::NAN, |time| time.as_secs_f32()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_track_is_bounded_and_merged_points_keep_peaks_and_totals() {
        let pool = Pool::builder("p").build().unwrap();
        let began = Instant::now();
        let mut track = Track::new((began, pool.stats()));
        let last = Track::CAPACITY + 7;
        for tick in 1..=last {
            if tick == last - 2 {
                pool.submit(|| ()).unwrap().join().unwrap();
                while pool.stats().ended() == 0 {
                    std::thread::yield_now();
                }
            }
            let max_threads = if tick == last - 3 { 9 } else { 4 };
            track.add((began + INTERVAL * tick as u32, pool.stats()), max_threads);
        }
        assert_eq!(track.samples.len(), Track::CAPACITY);

        let view = HistoryView::new(&track.points(7, 6), INTERVAL * 6);
        assert_eq!(view.max_threads, [9, 4]);
        assert_eq!(view.outcomes.len(), 1);
        assert_eq!(view.outcomes[0].per_second, [1.0 / 12.0, 0.0]);
        assert!(matches!(view.run_seconds.p99[..], [Some(_), None]));
    }

    #[test]
    fn a_pool_that_is_gone_is_forgotten() {
        let (history, pool) = (History::default(), Pool::builder("p").build().unwrap());
        history.record(&[pool]);
        assert_eq!(history.0.lock().len(), 1);
        history.record(&[]);
        assert!(history.0.lock().is_empty());
    }
}
