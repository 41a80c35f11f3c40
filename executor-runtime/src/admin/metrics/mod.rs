//! Metrics, read from the pools' and jobs' own counters when someone asks.

mod alerts;
mod channels;
mod families;
mod recorder;
mod text;

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use futures_util::{StreamExt, stream};
use metrics::Recorder;

use self::families::{Family, PoolState, Read};
use crate::job::Dispatcher;

/// A pass over thousands of jobs gives way this often, as it shares a thread with the scheduler.
const SUBJECTS_PER_TURN: usize = 256;

/// An executor's metrics, for a service that serves its own. [`Executor::metrics`](crate::Executor::metrics)
/// makes one.
#[derive(Clone, Debug)]
pub struct Metrics {
    dispatcher: Dispatcher,
}

impl Metrics {
    pub(crate) fn new(dispatcher: Dispatcher) -> Self {
        Self { dispatcher }
    }

    /// What `/metrics` answers: Prometheus text, which can be appended to the service's own.
    pub async fn render(&self) -> String {
        let mut text = text::Text::default();
        self.collect(&mut text).await;
        text.finish()
    }

    /// A long text is written as fast as it is read. It can be tens of megabytes, and anyone may ask for it.
    pub(super) async fn body(self) -> Body {
        let (writer, mut pieces) = tokio::sync::mpsc::channel(1);
        tokio::spawn(async move {
            let mut text = text::Text::for_reader(writer.clone());
            self.collect(&mut text).await;
            let _ = writer.send(text.finish()).await;
        });
        let first = pieces.recv().await.unwrap_or_default();
        if first.len() < text::PIECE_BYTES {
            return first.into();
        }
        let rest = stream::poll_fn(move |context| pieces.poll_recv(context));
        Body::from_stream(stream::iter([first]).chain(rest).map(Ok::<_, Infallible>))
    }

    /// Sets every metric in `recorder` to its present value.
    ///
    /// The `metrics` crate cannot take a histogram that is already counted. So each arrives as the series
    /// that Prometheus would make of it: the counters `_bucket` and `_count`, and the gauge `_sum`.
    pub async fn record(&self, recorder: &(impl Recorder + Sync)) {
        self.collect(&mut recorder::Feed(
            |write: &mut dyn FnMut(&dyn Recorder)| write(recorder),
        ))
        .await;
    }

    /// Does what [`record`](Self::record) does to the global recorder, every `period`, for as long as it is
    /// polled. Spawn it after installing the recorder.
    pub async fn feed(self, period: Duration) {
        let mut global =
            recorder::Feed(|write: &mut dyn FnMut(&dyn Recorder)| metrics::with_recorder(write));
        loop {
            self.collect(&mut global).await;
            tokio::time::sleep(period).await;
        }
    }

    async fn collect(&self, sink: &mut impl Sink) {
        let state = |pool: &crate::pool::Pool| PoolState {
            settings: pool.settings(),
            stats: pool.stats(),
        };
        let pools = self.dispatcher.pools();
        let pools: Vec<_> = pools
            .iter()
            .map(|pool| (pool.name(), state(pool)))
            .collect();
        let pools: Vec<_> = pools.iter().map(|(name, state)| (*name, state)).collect();
        write_all(sink, families::POOL, "pool", &pools).await;

        let jobs = self.dispatcher.jobs();
        let jobs: Vec<_> = jobs
            .iter()
            .map(|job| (job.settings.name.as_str(), job))
            .collect();
        // Prometheus keeps the label `job` for itself.
        write_all(sink, families::JOB, "job_name", &jobs).await;
        let backend = self.dispatcher.backend_status();
        write_all(
            sink,
            families::BACKEND,
            "backend",
            &[(&backend.name, &backend)],
        )
        .await;
        alerts::write(sink, &self.dispatcher.alerts().totals()).await;

        let channels = self.dispatcher.channels().statuses();
        let channels: Vec<_> = channels
            .iter()
            .map(|each| (each.name.as_str(), each))
            .collect();
        write_all(sink, channels::FAMILIES, "channel", &channels).await;
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Counter,
    Gauge,
    Histogram,
}

#[derive(Clone, Copy)]
enum Value {
    Count(u64),
    Measure(f64),
}

type Label<'a> = (&'static str, &'a str);

/// Where samples go. Those of one family come together, after its description.
trait Sink {
    fn describe(&mut self, name: &'static str, kind: Kind, help: &'static str);
    fn sample(
        &mut self,
        name: &'static str,
        suffix: &'static str,
        labels: &[Label<'_>],
        value: Value,
    );

    /// Lets it get rid of what it has, between samples.
    async fn pass_on(&mut self) {}
}

/// An empty `label` is for the executor as a whole.
async fn write_all<T>(
    sink: &mut impl Sink,
    families: &[Family<T>],
    label: &'static str,
    subjects: &[(&str, &T)],
) {
    for family in families {
        let kind = match family.read {
            Read::Gauge(_) => Kind::Gauge,
            Read::Counter(_) | Read::Counters(..) => Kind::Counter,
            Read::Histogram(_) => Kind::Histogram,
        };
        sink.describe(family.name, kind, family.help);
        let mut bounds = Vec::new();
        for (done, &(name, subject)) in (1..).zip(subjects) {
            write(sink, family, (label, name), subject, &mut bounds);
            if done % SUBJECTS_PER_TURN == 0 {
                sink.pass_on().await;
                tokio::task::yield_now().await;
            }
        }
    }
}

/// `bounds` keeps a histogram's `le` labels, which are the same for every subject.
fn write<T>(
    sink: &mut impl Sink,
    family: &Family<T>,
    owner: Label<'_>,
    subject: &T,
    bounds: &mut Vec<String>,
) {
    let name = family.name;
    let alone = &[owner][..usize::from(!owner.0.is_empty())];
    match family.read {
        Read::Gauge(read) => {
            if let Some(value) = read(subject) {
                sink.sample(name, "", alone, Value::Measure(value));
            }
        }
        Read::Counter(read) => sink.sample(name, "", alone, Value::Count(read(subject))),
        Read::Counters(label, read) => {
            for (value, count) in read(subject) {
                sink.sample(name, "", &[owner, (label, value)], Value::Count(count));
            }
        }
        Read::Histogram(read) => {
            let histogram = read(subject);
            if bounds.is_empty() {
                bounds.extend(
                    histogram
                        .bounds
                        .iter()
                        .map(|(bound, _)| (bound.as_nanos() as f64 / 1e9).to_string()),
                );
                bounds.push("+Inf".to_owned());
            }
            let counts = histogram
                .bounds
                .iter()
                .map(|&(_, count)| count)
                .chain([histogram.count]);
            for (bound, count) in bounds.iter().zip(counts) {
                sink.sample(
                    name,
                    "_bucket",
                    &[owner, ("le", bound)],
                    Value::Count(count),
                );
            }
            sink.sample(
                name,
                "_sum",
                &[owner],
                Value::Measure(histogram.sum.as_secs_f64()),
            );
            sink.sample(name, "_count", &[owner], Value::Count(histogram.count));
        }
    }
}
