//! The handle through which alerts are raised, read, silenced and subscribed to.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, io, thread};

use super::book::{Book, Now};
use super::condition::Identity;
use super::engine::{Engine, Phase, Source};
use super::subscriber::{self, Subscriber};
use super::{Alert, Condition, MAX_SILENCES, RuleSet, Silence, SilenceError, Totals};

/// Evaluates rules, keeps each alert's lifecycle, and tells `tracing` and its subscribers.
///
/// Clones are handles to the same one. Only [`flush`](Self::flush) waits for a callback, so the rest can
/// be called from async code.
#[derive(Clone)]
pub struct Alerts(pub(super) Arc<Engine>);

impl Alerts {
    /// Starts with the default rules, and takes the host's name for the instance's. It goes on for as long
    /// as there is a handle or a pool to watch.
    pub fn new(app: impl Into<String>) -> io::Result<Self> {
        let alerts = Self::unstarted();
        alerts.identify(app.into(), None);
        alerts.start()?;
        Ok(alerts)
    }

    /// One that has no thread yet, so it evaluates nothing and logs nothing.
    pub(crate) fn unstarted() -> Self {
        Self(Arc::new(Engine::new(Book::new(Identity::default()))))
    }

    pub(crate) fn identify(&self, app: String, instance: Option<String>) {
        let instance = instance.unwrap_or_else(host_name);
        self.0.book.lock().identity = Identity { app, instance };
    }

    pub(crate) fn start(&self) -> io::Result<()> {
        self.subscribe(subscriber::log)?;
        let engine = Arc::clone(&self.0);
        let thread = thread::Builder::new().name("alert-rules".into());
        thread.spawn(move || engine.run()).map(drop)
    }

    pub(crate) fn add_source(&self, source: impl Source + 'static) {
        self.0.arrivals.lock().push(Box::new(source));
    }

    /// Calls `callback` with each alert that fires now, and then with every message, in order.
    ///
    /// It runs on a thread of its own, which is all that can fail here. If it is slow it delays only
    /// itself, and loses messages once it is thousands behind. If it panics it is called again for the next.
    pub fn subscribe(&self, callback: impl FnMut(&Alert) + Send + 'static) -> io::Result<()> {
        let subscriber = Subscriber::spawn(callback)?;
        let mut book = self.0.book.lock();
        for (alert, _) in book.firing(Now::read()).filter(|(_, told)| *told) {
            subscriber.offer(&Arc::new(Alert {
                silenced: false,
                ..alert
            }));
        }
        book.outlet.subscribers.push(subscriber);
        Ok(())
    }

    /// Says that a state has begun, or goes on. It fires once its hold time has passed, and lasts until it
    /// is [cleared](Self::clear). Raising it again only updates its description.
    pub fn raise(&self, condition: Condition) {
        self.0.book.lock().raise(condition, Now::read());
    }

    /// Says that the state with this kind, rule, pool and job is over, whether or not it was raised. Its
    /// alert resolves unless it is raised again soon.
    pub fn clear(&self, condition: impl Into<Condition>) {
        let key = condition.into().key;
        self.0.book.lock().clear(&key, Now::read());
    }

    /// Says that something has happened. A [notice](super::Kind::is_notice) is sent each time. Anything else
    /// fires at once, counts its repeats, and resolves by itself when they stop.
    pub fn event(&self, condition: Condition) {
        self.0.book.lock().event(condition, Now::read());
    }

    /// The message that `condition` would make, which is neither sent nor recorded.
    pub fn preview(&self, condition: &Condition) -> Alert {
        condition.to_alert(&self.0.book.lock().identity, SystemTime::now())
    }

    /// What alerts call this copy of the service.
    pub fn instance(&self) -> String {
        self.0.book.lock().identity.instance.clone()
    }

    /// The alerts that fire, silenced ones included: the most severe first, and then the newest.
    pub fn firing(&self) -> Vec<Alert> {
        let book = self.0.book.lock();
        let mut firing: Vec<_> = book.firing(Now::read()).map(|(alert, _)| alert).collect();
        drop(book);
        firing.sort_by_key(|alert| Reverse((alert.severity, alert.started_at)));
        firing
    }

    /// The last thousand messages, newest first.
    pub fn history(&self) -> Vec<Alert> {
        let history = self.0.book.lock().outlet.history.clone();
        history.into_iter().map(Arc::unwrap_or_clone).collect()
    }

    /// Counts for metrics.
    pub fn totals(&self) -> Totals {
        self.0.book.lock().totals()
    }

    /// The rules in force.
    pub fn rules(&self) -> Arc<RuleSet> {
        Arc::clone(&self.0.book.lock().rules)
    }

    /// Changes the rules. Alerts that fire go on, and are judged by the new ones. Calls take turns, so
    /// `change` must not make another.
    pub fn tune(&self, change: impl FnOnce(&mut RuleSet)) {
        let _turn = self.0.tuning.lock();
        let mut rules = self.rules();
        change(Arc::make_mut(&mut rules));
        self.0.book.lock().rules = rules;
        self.hurry();
    }

    /// Adds a silence, and returns it with its id.
    pub fn silence(&self, mut silence: Silence) -> Result<Silence, SilenceError> {
        let now = SystemTime::now();
        silence.check(now)?;
        let silences = &mut self.0.book.lock().outlet.silences;
        if silences.len() >= MAX_SILENCES {
            return Err(SilenceError::TooMany);
        }
        // From the clock, so that an id is not used again after a restart.
        let micros = now
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
            .as_micros();
        silence.id = (silences.iter().map(|other| other.id + 1)).fold(micros as u64, u64::max);
        silences.push(silence.clone());
        Ok(silence)
    }

    pub(crate) fn restore(&self, silences: Vec<Silence>) {
        self.0.book.lock().outlet.silences.extend(silences);
    }

    /// The silences in force, oldest first.
    pub fn silences(&self) -> Vec<Silence> {
        let mut silences = self.0.book.lock().outlet.silences.clone();
        silences.retain(|silence| SystemTime::now() < silence.expires_at);
        silences
    }

    /// Ends a silence. `false` if there is none with this id.
    pub fn unsilence(&self, id: u64) -> bool {
        let silences = &mut self.0.book.lock().outlet.silences;
        silences.extract_if(.., |silence| silence.id == id).count() > 0
    }

    /// Evaluates the rules now, and blocks until every callback has returned from its last message. `false`
    /// if that takes longer than `limit`. A program that is about to exit calls it while it still has its pools.
    pub fn flush(&self, limit: Duration) -> bool {
        let began = Instant::now();
        self.0.evaluate(Now::read());
        while !self.is_delivered() {
            if began.elapsed() >= limit {
                return false;
            }
            thread::sleep(Duration::from_millis(1));
        }
        true
    }

    fn is_delivered(&self) -> bool {
        let book = self.0.book.lock();
        book.outlet.subscribers.iter().all(Subscriber::is_idle)
    }

    /// Has the rules evaluated now.
    pub(crate) fn hurry(&self) {
        self.0.book.lock().is_hurried = true;
        self.0.wake.notify_one();
    }

    /// Has the rules evaluated one last time. What is raised afterwards still reaches subscribers.
    pub(crate) fn close(&self) {
        let mut phase = self.0.phase.lock();
        if *phase == Phase::Open {
            *phase = Phase::Closing;
        }
        drop(phase);
        self.hurry();
    }

    /// Whether the last evaluation is over and every callback has returned from its last message.
    pub(crate) fn is_flushed(&self) -> bool {
        let is_closed = *self.0.phase.lock() == Phase::Closed;
        is_closed && self.is_delivered()
    }
}

impl fmt::Debug for Alerts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Alerts").finish_non_exhaustive()
    }
}

/// Under Kubernetes this is the pod's name.
#[cfg(unix)]
fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

#[cfg(windows)]
fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_else(|_| "localhost".into())
}
