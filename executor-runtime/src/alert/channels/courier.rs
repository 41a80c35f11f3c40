//! The thread that serves one channel.
//!
//! Others only add to the [`State`] under its lock and wake the courier, so nothing that a channel does can hold
//! them up. The courier has one attempt under way at a time, with the lock released. That lock is taken before the
//! alerts' own.

use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fmt, io, thread};

use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce, oneshot};
use tokio::time::{Instant, sleep, timeout};

use super::outbox::{Letter, Outbox};
use super::pace::Pace;
use super::status::{Attempt, Dropped, Status};
use super::wire::{Answer, Repeats, Wire};
use crate::alert::{Alert, AlertState, Alerts};

const DEFAULT_QUEUE_CAPACITY: usize = 10_000;
const DEFAULT_RETRY_FOR: Duration = Duration::from_secs(3600);

/// A test waits this long for the rate limit, and otherwise reports it.
const TEST_PATIENCE: Duration = Duration::from_secs(7);
const LOSS_LOG_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Courier {
    pub(super) name: String,
    source: Alerts,
    state: Mutex<State>,
    wake: Notify,
    ended: SetOnce<()>,
}

struct State {
    wire: Arc<Wire>,
    outbox: Outbox,
    pace: Pace,
    /// One test alert answers all who have asked.
    test: Option<(Arc<Alert>, Vec<oneshot::Sender<Attempt>>)>,
    /// Once set, the courier ends when the outbox is empty, an attempt fails or this time comes.
    close_by: Option<Instant>,
    failures: u64,
    last_attempt: Option<Attempt>,
    last_success: Option<SystemTime>,
    logged_losses: (Dropped, Option<Instant>),
}

#[must_use]
enum Step {
    Deliver(Vec<Letter>),
    Test(Arc<Alert>, Vec<oneshot::Sender<Attempt>>),
    Repeat,
    Wait(Duration),
    End,
}

impl Courier {
    pub(super) fn spawn(name: &str, wire: Wire, source: Alerts) -> io::Result<Arc<Self>> {
        let courier = Arc::new(Self {
            name: name.to_owned(),
            source,
            state: Mutex::new(State {
                wire: Arc::new(wire),
                outbox: Outbox::default(),
                pace: Pace::new(Instant::now()),
                test: None,
                close_by: None,
                failures: 0,
                last_attempt: None,
                last_success: None,
                logged_losses: Default::default(),
            }),
            wake: Notify::new(),
            ended: SetOnce::new(),
        });
        // A runtime may not be dropped in async code, as it would be here if the thread did not start.
        let (report, started) = std::sync::mpsc::sync_channel(1);
        let this = Arc::clone(&courier);
        let serve = move || match tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
        {
            Ok(runtime) => {
                let _ = report.send(Ok(()));
                runtime.block_on(async {
                    // A drain that has run out of time ends it in the middle of an attempt.
                    tokio::select! {
                        () = this.serve() => {}
                        _ = this.ended.wait() => {}
                    }
                });
                runtime.shutdown_background();
            }
            Err(error) => drop(report.send(Err(error))),
        };
        thread::Builder::new()
            .name("executor-channel".into())
            .spawn(serve)?;
        started.recv().map_err(io::Error::other)??;
        Ok(courier)
    }

    fn tell(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.wake.notify_one();
    }

    pub(super) fn offer(&self, alert: &Arc<Alert>) {
        self.tell(|state| {
            let is_known = state.outbox.knows(alert);
            let is_wanted = match alert.state {
                // A service that forgets lets it lapse, and would pass on no alert that ended so soon.
                _ if alert.is_farewell && state.wire.resend().is_some() => false,
                // Whoever heard it fire hears it end, even if the route has changed since.
                AlertState::Resolved if is_known => true,
                AlertState::Firing if is_known && alert.reminder == 0 => false,
                _ => state.wire.route.takes(alert),
            };
            if is_wanted && !self.ended.initialized() {
                state.push(Arc::clone(alert));
            }
        });
    }

    /// Queues what is firing and has not reached this channel. It is read under the lock that `offer` needs, so
    /// that no `resolved` gets in before its `firing`.
    pub(super) fn catch_up(&self) {
        self.tell(|state| {
            for alert in self.source.firing() {
                if !alert.silenced && state.wire.route.takes(&alert) && !state.outbox.knows(&alert)
                {
                    state.push(Arc::new(alert));
                }
            }
        });
    }

    /// What waits goes to the new address at once, as the change may be what puts the channel right.
    pub(super) fn rewire(&self, wire: Wire) {
        let mut state = self.state.lock();
        if state.wire.config != wire.config {
            state.wire = Arc::new(wire);
            state.pace.forget_failures(Instant::now());
            drop(state);
            self.catch_up();
        }
    }

    /// Gives what waits one more chance, without the backoff.
    pub(super) fn close_by(&self, deadline: Instant) {
        self.tell(|state| {
            state.close_by.get_or_insert(deadline);
            state.pace.forget_failures(Instant::now());
        });
    }

    /// Waits for the end, and at `deadline` counts what is left as lost.
    pub(super) async fn closed(&self, deadline: Instant) {
        let _ = tokio::time::timeout_at(deadline, self.ended.wait()).await;
        self.end();
    }

    /// Sends `alert` ahead of the queue and whatever the route says, once.
    pub(super) fn test(&self, alert: &Arc<Alert>) -> impl Future<Output = Attempt> + use<> {
        let (reply, answer) = oneshot::channel();
        let began = Instant::now();
        // It may have to wait for an attempt that is under way.
        let limit = self.state.lock().wire.timeout() * 2 + TEST_PATIENCE;
        self.tell(|state| {
            if !self.ended.initialized() {
                let (_, askers) = state.test.get_or_insert((Arc::clone(alert), Vec::new()));
                askers.retain(|asker| !asker.is_closed());
                askers.push(reply);
            }
        });
        async move {
            let reason = match tokio::time::timeout_at(began + limit, answer).await {
                Ok(Ok(attempt)) => return attempt,
                Ok(Err(_)) => "the channel has been closed",
                Err(_) => "the channel's code is blocking its thread",
            };
            Attempt::unanswered(reason, began.elapsed())
        }
    }

    pub(super) fn status(&self) -> Status {
        let state = self.state.lock();
        Status {
            name: self.name.clone(),
            kind: state.wire.config.kind,
            route: state.wire.route.clone(),
            queued: state.outbox.len(),
            delivered: state.outbox.delivered,
            failures: state.failures,
            dropped: state.outbox.dropped,
            last_attempt: state.last_attempt.clone(),
            last_success: state.last_success,
        }
    }

    async fn serve(&self) {
        let mut repeats = Repeats::new(Instant::now());
        loop {
            self.log_losses();
            let (wire, is_last_chance, step) = {
                let mut state = self.state.lock();
                let step = state.next_step(&repeats, Instant::now());
                (Arc::clone(&state.wire), state.close_by.is_some(), step)
            };
            match step {
                Step::Deliver(batch) => {
                    let alerts: Vec<_> = batch
                        .iter()
                        .map(|letter| Arc::clone(&letter.alert))
                        .collect();
                    if wire.resend().is_some() {
                        repeats.note(&alerts, Instant::now());
                    }
                    let (answer, _) = self.attempt(&wire, alerts).await;
                    self.state.lock().settle(batch, &answer);
                    if is_last_chance && answer.is_err() {
                        break;
                    }
                }
                Step::Test(alert, askers) => {
                    let (_, attempt) = self.attempt(&wire, vec![alert]).await;
                    askers
                        .into_iter()
                        .for_each(|asker| drop(asker.send(attempt.clone())));
                }
                Step::Repeat => self.repeat(&wire, &mut repeats, self.source.firing()).await,
                Step::Wait(time) => drop(timeout(time, self.wake.notified()).await),
                Step::End => break,
            }
        }
        self.end();
    }

    /// `firing` was read when no alert was under way, so a `resolved` for any of them is sent after this.
    async fn repeat(&self, wire: &Arc<Wire>, repeats: &mut Repeats, firing: Vec<Alert>) {
        let firing = firing.into_iter().filter(|alert| wire.route.takes(alert));
        let alerts = repeats.due(firing.map(Arc::new).collect(), Instant::now());
        for batch in alerts.chunks(wire.batch(alerts.len(), false)) {
            let pause = self
                .state
                .lock()
                .pace
                .until_allowed(wire.rate, Instant::now());
            sleep(pause).await;
            if self.attempt(wire, batch.to_vec()).await.0.is_err() {
                // They stay due, and the backoff says when.
                return;
            }
        }
        repeats.done(Instant::now());
    }

    async fn attempt(&self, wire: &Arc<Wire>, alerts: Vec<Arc<Alert>>) -> (Answer, Attempt) {
        let began = Instant::now();
        let answer = wire.attempt(alerts).await;
        let attempt = Attempt {
            time: SystemTime::now(),
            took: began.elapsed(),
            delivered: answer.is_ok(),
            answer: answer.clone().unwrap_or_else(|error| error.message),
        };
        let previous = self.state.lock().record(wire, &answer, &attempt);
        // An outage makes one line, however many attempts it sees.
        let (channel, was_failing) = (&self.name, previous.is_some_and(|last| !last.delivered));
        match &answer {
            Ok(_) if was_failing => {
                tracing::info!(channel, "the alert channel works again");
                if std::mem::take(&mut self.state.lock().outbox.has_expired) {
                    self.catch_up();
                }
            }
            Err(error) if !was_failing => {
                tracing::warn!(channel, %error, "cannot deliver an alert")
            }
            _ => {}
        }
        (answer, attempt)
    }

    fn log_losses(&self) {
        let mut state = self.state.lock();
        let (dropped, (logged, when)) = (state.outbox.dropped, state.logged_losses);
        if dropped != logged && when.is_none_or(|when| when.elapsed() >= LOSS_LOG_INTERVAL) {
            state.logged_losses = (dropped, Some(Instant::now()));
            drop(state);
            tracing::warn!(channel = self.name, ?dropped, "alerts were lost");
        }
    }

    fn end(&self) {
        let mut state = self.state.lock();
        let _ = self.ended.set(());
        state.test = None;
        let alerts = state.outbox.abandon();
        drop(state);
        if alerts > 0 {
            tracing::warn!(
                channel = self.name,
                alerts,
                "the channel was closed with alerts undelivered"
            );
        }
    }
}

impl State {
    fn capacity(&self) -> usize {
        self.wire
            .config
            .queue_capacity
            .unwrap_or(DEFAULT_QUEUE_CAPACITY)
    }

    fn push(&mut self, alert: Arc<Alert>) {
        self.outbox.push(alert, self.capacity(), Instant::now());
    }

    fn next_step(&mut self, repeats: &Repeats, now: Instant) -> Step {
        let (rate, config) = (self.wire.rate, &self.wire.config);
        self.outbox.expire(
            config.retry_for.unwrap_or(DEFAULT_RETRY_FOR),
            self.last_success,
            now,
        );
        let (waiting, until_due) = (self.outbox.len(), self.pace.until_due(rate, now));
        if self
            .close_by
            .is_some_and(|deadline| waiting == 0 || now + until_due >= deadline)
        {
            return Step::End;
        }
        if let Some((alert, askers)) = self.test.take() {
            let pause = self.pace.until_allowed(rate, now);
            if pause.is_zero() {
                return Step::Test(alert, askers);
            } else if pause <= TEST_PATIENCE {
                self.test = Some((alert, askers));
                return Step::Wait(pause);
            }
            let reason = format!(
                "not sent: the rate limit allows the next message in {}s",
                pause.as_secs()
            );
            for asker in askers {
                let _ = asker.send(Attempt::unanswered(&reason, Duration::ZERO));
            }
        }
        let until_repeat = self
            .wire
            .resend()
            .map(|every| repeats.until_due(every, now));
        match (waiting, until_repeat) {
            (1.., _) if until_due.is_zero() => Step::Deliver(
                self.outbox
                    .take(self.wire.batch(waiting, self.close_by.is_some())),
            ),
            (1.., _) => Step::Wait(until_due),
            (0, Some(Duration::ZERO)) if until_due.is_zero() => Step::Repeat,
            (0, Some(until_repeat)) => Step::Wait(until_repeat.max(until_due)),
            (0, None) => Step::Wait(LOSS_LOG_INTERVAL),
        }
    }

    /// Gives the attempt before this one.
    fn record(&mut self, wire: &Arc<Wire>, answer: &Answer, attempt: &Attempt) -> Option<Attempt> {
        let now = Instant::now();
        self.pace.sent(wire.rate, now);
        match answer {
            Ok(_) => {
                self.pace.forget_failures(now);
                self.last_success = Some(attempt.time);
            }
            Err(error) => {
                self.failures += 1;
                // An old address's failure is no reason to hold back from the new one.
                if Arc::ptr_eq(wire, &self.wire) {
                    self.pace.failed(error.retry_after, now);
                }
            }
        }
        self.last_attempt.replace(attempt.clone())
    }

    fn settle(&mut self, batch: Vec<Letter>, answer: &Answer) {
        let Err(error) = answer else {
            return self.outbox.mark_delivered();
        };
        let gave_up = self.outbox.put_back(batch, error.attempts, self.capacity());
        if gave_up || self.close_by.is_some() {
            self.pace.forget_failures(Instant::now());
        }
    }
}

impl fmt::Debug for Courier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Courier").field(&self.name).finish()
    }
}
