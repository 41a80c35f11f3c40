//! Keeps a session open, and carries the [`Node`](super::node::Node)'s requests and their answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{sleep, sleep_until, timeout};
use zookeeper_client::{Error, EventType, PersistentWatcher, SessionState, WatchedEvent};

use super::Shared;
use super::connection::{Connection, explain};
use super::layout::Name;
use super::lease::{Lease, Reading};
use super::ledger::Member;
use super::local::Local;
use super::mirror::{Found, READS_PER_REQUEST, Read};
use super::node::{Effect, Failure};
use super::runs::LEASE_LAPSED;
use super::tree::Stamp;
use super::txn::Op;
use crate::schedule::sleep_towards;

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How long a closing session may take to tell the server, which spares the others its time-out.
const CLOSE_LIMIT: Duration = Duration::from_secs(1);
/// How often a changed load is published, if some job is routed by it.
const LOAD_INTERVAL: Duration = Duration::from_millis(500);
/// So that the first of many jobs start, and the admin port answers, while the rest are planned.
const JOBS_PER_TURN: usize = 32;

/// Returns once the executor has drained.
pub(super) async fn run(local: &Local) {
    let shared = &*local.shared;
    let (section, layout) = {
        let node = shared.node.lock();
        (node.profile.section.clone(), node.mirror.layout.clone())
    };
    let mut pause = Duration::ZERO;
    loop {
        let open = async {
            sleep(std::mem::replace(&mut pause, RETRY_AFTER)).await;
            Connection::open(&section, layout.clone()).await
        };
        let connection = match local.unless_drained(open).await {
            None => return,
            Some(Ok(connection)) => Arc::new(connection),
            Some(Err(why)) => {
                local.set_outage(Some(why));
                continue;
            }
        };
        *shared.connection.lock() = Arc::downgrade(&connection);
        let ended = serve(&connection, local).await;
        shared.lease.close();
        shared.node.lock().disconnected();
        let Err(why) = ended else {
            return close(connection).await;
        };
        local.set_outage(Some(why));
        local.interrupt_all("the ZooKeeper session has ended");
        // To close a session that still lives is to tell the others that its runs have stopped.
        if !connection.client.state().is_terminated() {
            let _ = timeout(
                connection.client.session_timeout() / 2,
                local.runs_have_ended(),
            )
            .await;
        }
    }
}

async fn close(connection: Arc<Connection>) {
    let mut watcher = connection.client.state_watcher();
    drop(connection);
    let closed = async {
        while !watcher.peek_state().is_terminated() {
            watcher.changed().await;
        }
    };
    let _ = timeout(CLOSE_LIMIT, closed).await;
}

enum Reply {
    Heartbeat(Reading),
    Read(Vec<Read>, Vec<Result<Option<Found>, String>>),
    Write(Name, Vec<Op>, Result<Vec<Stamp>, Failure>),
}

struct Driver<'a> {
    connection: &'a Connection,
    shared: &'a Shared,
    local: &'a Local,
    /// In the order sent, which is what keeps the mirror from going back (rule 2).
    requests: FuturesOrdered<BoxFuture<'a, Result<Reply, Error>>>,
    reads_out: usize,
    is_connected: bool,
    member: Member,
    last_heartbeat: Instant,
    load_checked: Instant,
    is_heartbeat_out: bool,
}

/// Returns `Ok` once the executor has drained, and otherwise why the session ended.
async fn serve(connection: &Connection, local: &Local) -> Result<(), String> {
    let shared = &*local.shared;
    let member = local.member(&connection.id);
    let Some(registered) = local.unless_drained(connection.register(&member)).await else {
        return Ok(());
    };
    let (mut watchers, first_token) = registered.map_err(|error| explain(&error))?;
    let granted = connection.client.session_timeout();
    tracing::info!(id = &*connection.id, session_timeout = ?granted, "joined the ZooKeeper cluster");
    shared.lease.open(first_token);
    shared
        .node
        .lock()
        .begin_session(connection.id.clone(), granted);
    let mut driver = Driver {
        connection,
        shared,
        local,
        requests: FuturesOrdered::new(),
        reads_out: 0,
        is_connected: false,
        member,
        last_heartbeat: Instant::now(),
        load_checked: Instant::now(),
        is_heartbeat_out: false,
    };
    driver.connected();
    loop {
        // Events are queued before the replies that follow them, so this gives rule 2 what it needs.
        for watcher in &mut watchers {
            while let Some(event) = watcher.changed().now_or_never() {
                driver.notice(&event)?;
            }
        }
        if driver.act() {
            return Ok(());
        }
        driver.wait(&mut watchers).await?;
    }
}

impl<'a> Driver<'a> {
    fn connected(&mut self) {
        self.is_connected = true;
        self.shared.lease.set_connected(true);
        self.send_heartbeat();
        self.shared.node.lock().mirror.reload();
    }

    /// Gives up what was asked on a connection that has broken. There may be another already.
    fn start_over(&mut self) {
        self.shared.lease.set_connected(false);
        self.shared.node.lock().disconnected();
        self.requests = FuturesOrdered::new();
        (self.is_connected, self.is_heartbeat_out, self.reads_out) = (false, false, 0);
        match self.connection.client.state() {
            SessionState::SyncConnected => self.connected(),
            _ => self
                .local
                .set_outage(Some("the connection is lost".to_owned())),
        }
    }

    fn notice(&mut self, event: &WatchedEvent) -> Result<(), String> {
        match (event.event_type, event.session_state) {
            (EventType::Session, SessionState::AuthFailed) => {
                return Err(explain(&Error::AuthFailed));
            }
            // The watcher must not be asked again.
            (EventType::Session, state) if state.is_terminated() => {
                return Err("the session has expired".to_owned());
            }
            (EventType::Session, _) => self.start_over(),
            (kind, _) => {
                let now = self.shared.lease.now();
                self.shared.node.lock().mirror.notice(
                    &event.path,
                    kind == EventType::NodeDataChanged,
                    now,
                );
            }
        }
        Ok(())
    }

    /// Does all that is due. `true` once the executor has drained and nothing is left to tell.
    fn act(&mut self) -> bool {
        if self.shared.lease.take_lapse(Instant::now()) {
            self.local.interrupt_all(LEASE_LAPSED);
            self.local.set_outage(Some(
                "it has not answered for half of the session's time-out".to_owned(),
            ));
        }
        if !self.is_connected {
            return self.shared.node.lock().is_drained();
        }
        if self
            .next_heartbeat()
            .is_some_and(|time| time <= Instant::now() || self.has_new_load())
        {
            self.send_heartbeat();
        }
        let (now, mut node) = (self.shared.lease.now(), self.shared.node.lock());
        let effects = if self.shared.lease.until().is_some() {
            node.poll(now, JOBS_PER_TURN)
        } else {
            Vec::new()
        };
        let reads = if self.reads_out == 0 {
            node.mirror.take_reads(now)
        } else {
            Vec::new()
        };
        let has_left = node.has_left();
        drop(node);

        let mut starts = Vec::new();
        for (job, effect) in effects {
            match effect {
                Effect::Write(ops) => {
                    let reply = self.connection.write(&ops);
                    self.expect(async { Ok(Reply::Write(job, ops, reply.await?)) });
                }
                Effect::Start(claim, start) => starts.push((job, claim, start)),
                effect => self.local.carry_out(job, effect),
            }
        }
        if !starts.is_empty() {
            tokio::spawn(self.local.clone().start(starts));
        }
        for reads in reads.chunks(READS_PER_REQUEST) {
            let (reply, reads) = (self.connection.read(reads), reads.to_vec());
            self.reads_out += 1;
            self.expect(async { Ok(Reply::Read(reads, reply.await?)) });
        }
        has_left
    }

    fn expect(&mut self, reply: impl Future<Output = Result<Reply, Error>> + Send + 'a) {
        self.requests.push_back(reply.boxed());
    }

    fn next_heartbeat(&self) -> Option<Instant> {
        let interval = Lease::heartbeat_interval(self.connection.client.session_timeout());
        (self.is_connected && !self.is_heartbeat_out).then_some(self.last_heartbeat + interval)
    }

    fn has_new_load(&mut self) -> bool {
        if self.load_checked.elapsed() < LOAD_INTERVAL {
            return false;
        }
        self.load_checked = Instant::now();
        let is_wanted = self.shared.node.lock().routes_by_load();
        is_wanted && self.local.load() != self.member.load
    }

    fn send_heartbeat(&mut self) {
        self.member = self.local.member(&self.connection.id);
        (self.last_heartbeat, self.is_heartbeat_out) = (Instant::now(), true);
        let reply = self.connection.heartbeat(&self.member);
        self.expect(async { reply.await.map(Reply::Heartbeat) });
    }

    async fn wait(
        &mut self,
        [namespace, ledger]: &mut [PersistentWatcher; 2],
    ) -> Result<(), String> {
        let (now, is_leased) = (self.shared.lease.now(), self.shared.lease.until());
        let wake = {
            let node = self.shared.node.lock();
            let wakes = [
                node.next_wake().filter(|_| is_leased.is_some()),
                node.mirror.due().filter(|_| self.reads_out == 0),
            ];
            wakes
                .into_iter()
                .flatten()
                .min()
                .filter(|_| self.is_connected)
        };
        let timer = async {
            match wake {
                Some(time) if time <= now => tokio::task::yield_now().await,
                _ => sleep_towards(now, wake).await,
            }
        };
        let deadline = [self.next_heartbeat(), is_leased]
            .into_iter()
            .flatten()
            .min();
        tokio::select! {
            event = namespace.changed() => self.notice(&event)?,
            event = ledger.changed() => self.notice(&event)?,
            Some(reply) = self.requests.next() => {
                self.take(reply)?;
                while let Some(Some(reply)) = self.requests.next().now_or_never() {
                    self.take(reply)?;
                }
            }
            () = self.shared.news.notified() => {}
            () = sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {}
            () = timer => {}
        }
        Ok(())
    }

    fn take(&mut self, reply: Result<Reply, Error>) -> Result<(), String> {
        match reply {
            Ok(Reply::Heartbeat(reading)) => {
                self.is_heartbeat_out = false;
                self.shared
                    .lease
                    .renew(reading, self.connection.client.session_timeout());
                self.local.set_outage(None);
                self.local.check_clock();
            }
            Ok(Reply::Read(reads, answers)) => {
                self.reads_out -= 1;
                let mirror = &mut self.shared.node.lock().mirror;
                reads
                    .into_iter()
                    .zip(answers)
                    .for_each(|(read, found)| mirror.answer(read, found));
            }
            Ok(Reply::Write(job, ops, answer)) => {
                self.shared
                    .node
                    .lock()
                    .written(&job, ops, answer, self.shared.lease.now())
            }
            // Others take a node with no member znode for dead, so it must be.
            Err(Error::NoNode) => return Err("this node's member znode was deleted".to_owned()),
            Err(Error::ConnectionLoss | Error::Custom(_)) => self.start_over(),
            Err(error) => return Err(explain(&error)),
        }
        Ok(())
    }
}
