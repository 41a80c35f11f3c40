//! Real nodes on a model ensemble, with a clock, a network and handlers that a seed decides.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use executor_runtime::job::{JobSettings, Overlap, RunStatus, Setback};
use executor_runtime::{Config, Job};
use jiff::Timestamp;
use tokio::sync::oneshot;

use super::ensemble::{Ensemble, Event, layout};
use crate::zookeeper::config::Section;
use crate::zookeeper::duty::{ClaimId, Denial, End, Order, Report, Wish};
use crate::zookeeper::layout::{Name, Slot, instance_id};
use crate::zookeeper::ledger::{Ending, Work};
use crate::zookeeper::mirror::{Found, Read};
use crate::zookeeper::node::{Effect, Failure, Node};
use crate::zookeeper::plan::Profile;
use crate::zookeeper::tree::Stamp;
use crate::zookeeper::txn::Op;

pub(super) const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
pub(super) const SESSION: Duration = Duration::from_secs(6);
const TICK: Duration = Duration::from_millis(10);

/// One run, as its handler would have recorded it.
#[derive(Clone, Debug)]
pub(super) struct Ran {
    pub(super) process: usize,
    pub(super) job: Name,
    pub(super) slot: Slot,
    pub(super) work: Work,
    pub(super) token: u64,
    pub(super) params: String,
    pub(super) started: Timestamp,
    pub(super) ended: Timestamp,
    pub(super) status: RunStatus,
    claim: ClaimId,
}

impl Ran {
    /// Its fire time, in seconds from the start.
    pub(super) fn second(&self) -> i64 {
        self.work.fire.time.as_second() - START.as_second()
    }
}

enum Sent {
    Read(Vec<Read>),
    Write(Name, Vec<Op>),
}

enum Received {
    Event(Event),
    Read(Vec<(Read, Option<Found>)>),
    Write(Name, Vec<Op>, Result<Vec<Stamp>, Failure>),
}

pub(super) struct Process {
    pub(super) node: Node,
    ip: String,
    pub(super) skew: jiff::SignedDuration,
    pub(super) is_alive: bool,
    session: Option<i64>,
    /// When it was cut off, and until when.
    cut: Option<(Timestamp, Timestamp)>,
    sent: VecDeque<Sent>,
    received: VecDeque<Received>,
    is_reading: bool,
    pub(super) reports: Vec<Report>,
}

/// How long a run takes, and whether it succeeds.
type Handler = Box<dyn Fn(&Ran) -> (Duration, bool)>;

pub(super) struct World {
    pub(super) ensemble: Ensemble,
    pub(super) processes: Vec<Process>,
    pub(super) runs: Vec<Ran>,
    pub(super) handler: Handler,
    pub(super) rng: fastrand::Rng,
    jobs: Vec<Arc<JobSettings>>,
    sessions: i64,
}

pub(super) fn job(name: &str) -> Job {
    Job::new(name, || ())
}

impl World {
    pub(super) fn new(seed: u64, jobs: impl IntoIterator<Item = Job>) -> Self {
        let mut ensemble = Ensemble::default();
        ensemble.now = START;
        for path in ["/ns", "/ledger/members", "/ledger/jobs"] {
            ensemble.put(path, "", None);
        }
        Self {
            ensemble,
            processes: Vec::new(),
            runs: Vec::new(),
            handler: Box::new(|_| (Duration::from_millis(300), true)),
            rng: fastrand::Rng::with_seed(seed),
            jobs: jobs
                .into_iter()
                .map(|job| Arc::new(job.settings().clone()))
                .collect(),
            sessions: 0,
        }
    }

    /// A world with this many processes, which have had half a second to join.
    pub(super) fn of(processes: usize, jobs: impl IntoIterator<Item = Job>) -> Self {
        let mut world = Self::new(1, jobs);
        (0..processes).for_each(|_| _ = world.start(""));
        world.pass(0.9);
        world
    }

    pub(super) fn now(&self) -> Timestamp {
        self.ensemble.now
    }

    /// Starts a process at a new address, with these keys under `[scheduler]`.
    pub(super) fn start(&mut self, keys: &str) -> usize {
        let config = Config::from_toml(&format!("[scheduler]\nservers = ['zk']\n{keys}")).unwrap();
        let profile = Profile {
            section: Section::read(&config).unwrap().0,
            system_zone: "GMT+00:00".into(),
        };
        let mut node = Node::new(profile, layout());
        self.jobs
            .iter()
            .for_each(|job| node.set_local(&job.name.as_str().into(), Some(Arc::clone(job))));
        self.processes.push(Process {
            node,
            ip: format!("10.0.0.{}", self.processes.len()),
            skew: jiff::SignedDuration::ZERO,
            is_alive: true,
            session: None,
            cut: Some((self.now(), self.now())),
            sent: VecDeque::new(),
            received: VecDeque::new(),
            is_reading: false,
            reports: Vec::new(),
        });
        self.processes.len() - 1
    }

    /// The jobs of processes that start from now on.
    pub(super) fn deploy(&mut self, jobs: impl IntoIterator<Item = Job>) {
        self.jobs = jobs
            .into_iter()
            .map(|job| Arc::new(job.settings().clone()))
            .collect();
    }

    pub(super) fn kill(&mut self, index: usize) {
        self.cut_off(index, 1e6);
        self.processes[index].is_alive = false;
        self.stop_runs(index, RunStatus::Lost);
    }

    /// Replies on their way are lost, and of the requests on their way any number still arrive.
    pub(super) fn cut_off(&mut self, index: usize, seconds: f64) {
        let arriving = self.rng.usize(..=self.processes[index].sent.len());
        (0..arriving).for_each(|_| self.serve(index));
        let (now, process) = (self.now(), &mut self.processes[index]);
        process.cut = Some((
            process.cut.map_or(now, |(since, _)| since),
            now + Duration::from_secs_f64(seconds),
        ));
        (process.sent, process.received, process.is_reading) =
            (VecDeque::new(), VecDeque::new(), false);
        process.node.disconnected();
    }

    /// Whether the process is waiting to hear what became of a write.
    pub(super) fn is_writing(&self, index: usize) -> bool {
        let process = &self.processes[index];
        process
            .sent
            .iter()
            .any(|sent| matches!(sent, Sent::Write(..)))
            || process
                .received
                .iter()
                .any(|received| matches!(received, Received::Write(..)))
    }

    pub(super) fn order(&mut self, index: usize, job: &str, wish: Wish) -> Result<(), Denial> {
        let (reply, mut answer) = oneshot::channel();
        self.processes[index].node.order(
            &job.into(),
            Order {
                wish,
                reply: Some(reply),
            },
        );
        self.pass(0.3);
        answer.try_recv().expect("an order is answered promptly")
    }

    pub(super) fn order_unanswered(&mut self, index: usize, job: &str, wish: Wish) {
        (self.processes[index].node).order(&job.into(), Order { wish, reply: None });
    }

    pub(super) fn pass(&mut self, seconds: f64) {
        let until = self.now() + Duration::from_secs_f64(seconds);
        while self.now() < until {
            self.ensemble.now += TICK;
            for _ in 0..3 * self.processes.len() {
                let index = self.rng.usize(..self.processes.len());
                self.step(index);
            }
        }
    }

    fn step(&mut self, index: usize) {
        self.end_runs(index);
        if self.processes[index].cut.is_some() {
            return self.wait_out_cut(index);
        }
        if self.rng.bool() {
            self.serve(index);
        }
        let (now, process) = (self.now(), &mut self.processes[index]);
        let (node, now) = (&mut process.node, now + process.skew);
        for received in process
            .received
            .drain(..self.rng.usize(..=process.received.len()))
        {
            match received {
                Received::Event((path, only_data)) => node.mirror.notice(&path, only_data, now),
                Received::Read(answers) => {
                    process.is_reading = false;
                    answers
                        .into_iter()
                        .for_each(|(read, found)| node.mirror.answer(read, Ok(found)));
                }
                Received::Write(job, ops, answer) => node.written(&job, ops, answer, now),
            }
        }
        let effects = node.poll(now, usize::MAX);
        effects
            .into_iter()
            .for_each(|(job, effect)| self.carry_out(index, job, effect));
        let process = &mut self.processes[index];
        let reads = if process.is_reading {
            Vec::new()
        } else {
            process.node.mirror.take_reads(now)
        };
        if !reads.is_empty() {
            process.is_reading = true;
            process.sent.push_back(Sent::Read(reads));
        }
        if process.node.has_left() {
            self.kill(index);
            self.end_session(index);
        }
    }

    fn wait_out_cut(&mut self, index: usize) {
        let (now, (since, until)) = (self.now(), self.processes[index].cut.unwrap());
        if now >= since + SESSION / 2 {
            self.stop_runs(index, RunStatus::Cancelled);
        }
        if now >= since + SESSION {
            self.end_session(index);
        }
        if now < until {
            return;
        }
        let process = &mut self.processes[index];
        if process.session.is_none() {
            self.sessions += 1;
            let id = instance_id(&process.ip, self.sessions);
            self.ensemble.put(
                &format!("/ledger/members/{id}"),
                &format!(r#"{{"host":"{}"}}"#, process.ip),
                Some(self.sessions),
            );
            process.session = Some(self.sessions);
            process.node.begin_session(id, SESSION);
            self.announce();
        }
        self.processes[index].cut = None;
        self.processes[index].node.mirror.reload();
    }

    fn end_session(&mut self, index: usize) {
        if let Some(session) = self.processes[index].session.take() {
            self.ensemble.end_session(session);
            self.announce();
        }
    }

    fn serve(&mut self, index: usize) {
        self.announce();
        let process = &mut self.processes[index];
        let reply = match process.sent.pop_front() {
            None => return,
            Some(Sent::Read(reads)) => Received::Read(
                reads
                    .into_iter()
                    .map(|read| (read.clone(), self.ensemble.read(&read)))
                    .collect(),
            ),
            Some(Sent::Write(job, ops)) => {
                let answer = self.ensemble.commit(&ops, process.session.unwrap());
                Received::Write(job, ops, answer)
            }
        };
        self.announce();
        self.processes[index].received.push_back(reply);
    }

    fn announce(&mut self) {
        for event in std::mem::take(&mut self.ensemble.events) {
            let connected = self
                .processes
                .iter_mut()
                .filter(|process| process.cut.is_none());
            connected
                .for_each(|process| process.received.push_back(Received::Event(event.clone())));
        }
    }

    fn carry_out(&mut self, index: usize, job: Name, effect: Effect) {
        let (now, process) = (self.now(), &mut self.processes[index]);
        match effect {
            Effect::Write(ops) => process.sent.push_back(Sent::Write(job, ops)),
            Effect::ApplyEdit(state) => process.node.edit_applied(&job, state),
            Effect::Report(report) => process.reports.push(report),
            Effect::Start(claim, start) => {
                let is_beside = |ran: &Ran| {
                    ran.process == index
                        && ran.job == job
                        && ran.slot == claim.slot
                        && ran.status == RunStatus::Running
                };
                let skips = self
                    .jobs
                    .iter()
                    .any(|known| *known.name == *job && known.overlap == Overlap::Skip);
                let is_skipped = skips && self.runs.iter().any(is_beside);
                let (work, token, params, status) =
                    (start.work, start.token, start.params, RunStatus::Running);
                let mut ran = Ran {
                    process: index,
                    job,
                    slot: claim.slot,
                    work,
                    token,
                    params,
                    started: now,
                    ended: now,
                    status,
                    claim,
                };
                ran.ended += (self.handler)(&ran).0;
                self.runs.push(ran);
                if is_skipped {
                    self.end(self.runs.len() - 1, RunStatus::Skipped);
                }
            }
            _ => {}
        }
    }

    fn running(&self, index: usize) -> Vec<usize> {
        let is_running = |ran: &Ran| ran.process == index && ran.status == RunStatus::Running;
        (0..self.runs.len())
            .filter(|&run| is_running(&self.runs[run]))
            .collect()
    }

    fn end_runs(&mut self, index: usize) {
        for run in self.running(index) {
            if self.runs[run].ended <= self.now() {
                let succeeds = (self.handler)(&self.runs[run]).1;
                self.end(
                    run,
                    if succeeds {
                        RunStatus::Succeeded
                    } else {
                        RunStatus::Failed
                    },
                );
            }
        }
    }

    fn stop_runs(&mut self, index: usize, status: RunStatus) {
        self.running(index)
            .into_iter()
            .for_each(|run| self.end(run, status));
    }

    fn end(&mut self, run: usize, status: RunStatus) {
        let ran = &mut self.runs[run];
        (ran.status, ran.ended) = (status, self.ensemble.now);
        let setback = match status {
            RunStatus::Failed => Some(Setback::Failed),
            RunStatus::Cancelled | RunStatus::Lost => Some(Setback::CutOff),
            _ => None,
        };
        let end = End {
            ending: Some(Ending::new(status, "")),
            setback,
            provisional: false,
        };
        self.processes[ran.process]
            .node
            .ended(&ran.job, ran.claim, end);
    }

    pub(super) fn runs_of(&self, job: &str) -> Vec<&Ran> {
        self.runs.iter().filter(|ran| *ran.job == *job).collect()
    }

    /// The seconds for which shard 0 of the job was started.
    pub(super) fn seconds(&self, job: &str) -> Vec<i64> {
        self.runs_of(job)
            .into_iter()
            .filter(|ran| ran.slot == Slot::Shard(0))
            .map(Ran::second)
            .collect()
    }

    pub(super) fn owner(&self, job: &str, shard: u32) -> usize {
        self.process_named(&format!("/ns/{job}/sharding/{shard}/instance"))
    }

    pub(super) fn process_named(&self, path: &str) -> usize {
        let id = self.ensemble.text(path).unwrap();
        self.processes
            .iter()
            .position(|process| *process.node.session.id == id)
            .unwrap()
    }

    pub(super) fn problem(&self, index: usize, job: &str) -> String {
        self.processes[index].node.jobs[job]
            .problem
            .clone()
            .unwrap_or_default()
    }
}
