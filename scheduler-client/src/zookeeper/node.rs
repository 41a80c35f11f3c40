//! One process's part in the cluster, as a machine with no I/O: it is told what has happened, and says what
//! to do. `driver.rs` connects it to ZooKeeper and the dispatcher, and the tests to a model of both.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use executor_runtime::job::{JobSettings, Route};
use jiff::Timestamp;
use serde_json::Value as Json;

use super::duty::{ClaimId, Denial, Duty, End, Local, Note, Order, Report, Wish};
use super::layout::{Key, Layout, Name, Znode};
use super::mirror::Mirror;
use super::plan::{self, Profile, Session, Start, StartStep, View, Waits, later};
use super::terms::{Difference, Terms};
use super::tree::Stamp;
use super::txn::{self, Op};
use crate::schedule::{Graph, Planner};

/// A step that fails this often in a row is not merely losing races.
const FAILURES_BEFORE_PAUSE: u32 = 3;
const FAILURES_BEFORE_ALERT: u32 = 20;
const PAUSE_PER_FAILURE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A claim outlives its session only until any node sees that.
const EARLIER_IDS: usize = 4;

#[derive(Debug)]
pub(crate) enum Effect {
    /// Answer with [`Node::written`].
    Write(Vec<Op>),
    /// Answer with [`Node::ended`].
    Start(ClaimId, Box<Start>),
    Interrupt(ClaimId),
    /// Answer with [`Node::edit_applied`].
    ApplyEdit(Option<Json>),
    Paused(bool),
    NextFire(Option<Timestamp>),
    /// Why the job does not run here, or that it does again.
    Problem(Option<String>),
    Published {
        won: Vec<Difference>,
        lost: Vec<Difference>,
    },
    Report(Report),
}

/// Why a transaction did nothing.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The mirror was behind.
    Conflict,
    Refused(String),
}

#[derive(Debug, Default)]
pub(crate) struct Job {
    pub(crate) duty: Duty,
    waits: Waits,
    wake: Option<Timestamp>,
    writing: Option<Box<Writing>>,
    setbacks: BTreeMap<&'static str, Setback>,
    /// What was last reported.
    pub(crate) problem: Option<String>,
    paused: Option<bool>,
    next_fire: Option<Timestamp>,
}

#[derive(Debug)]
struct Writing {
    step: &'static str,
    notes: Vec<Note>,
}

#[derive(Debug, Default)]
struct Setback {
    failures: u32,
    until: Timestamp,
    refusal: Option<String>,
}

pub(crate) struct Node {
    pub(crate) profile: Profile,
    pub(crate) session: Session,
    pub(crate) mirror: Mirror,
    pub(crate) jobs: BTreeMap<Name, Job>,
    planner: Planner,
    /// `None` when a job's terms have changed since it was made.
    graph: Option<Graph>,
    unplanned: BTreeSet<Name>,
    /// The one timer.
    wakes: BTreeSet<(Timestamp, Name)>,
    last_poll: Timestamp,
    effects: Vec<(Name, Effect)>,
}

impl Node {
    pub(crate) fn new(profile: Profile, layout: Layout) -> Self {
        Self {
            profile,
            session: Session::default(),
            mirror: Mirror::new(layout),
            jobs: BTreeMap::new(),
            planner: Planner::shared(),
            graph: None,
            unplanned: BTreeSet::new(),
            wakes: BTreeSet::new(),
            last_poll: Timestamp::MIN,
            effects: Vec::new(),
        }
    }

    /// Marks the job to be planned.
    fn touch(&mut self, name: &Name) -> &mut Job {
        self.unplanned.insert(name.clone());
        self.mirror.follow(name);
        self.jobs.entry(name.clone()).or_default()
    }

    /// The executor's own settings for a job; `None` if it has the job no longer.
    pub(crate) fn set_local(&mut self, name: &Name, settings: Option<Arc<JobSettings>>) {
        let options = self
            .profile
            .section
            .jobs
            .get(&**name)
            .cloned()
            .unwrap_or_default();
        let local = settings.map(|settings| Local {
            terms: Terms::new(&settings, &options),
            settings,
        });
        self.touch(name).duty.set_local(local);
        self.graph = None;
    }

    pub(crate) fn order(&mut self, name: &Name, order: Order) {
        self.touch(name).duty.orders.push_back(order);
    }

    /// The executor has paused or resumed the job. Unless that was the cluster's doing, it becomes the
    /// cluster's: this node would otherwise keep its shards and refuse their runs.
    pub(crate) fn paused_here(&mut self, name: &Name, paused: bool) {
        if self.touch(name).paused == Some(!paused) {
            let wish = if paused { Wish::Pause } else { Wish::Resume };
            self.order(name, Order { wish, reply: None });
        }
    }

    pub(crate) fn edit_applied(&mut self, name: &Name, state: Option<Json>) {
        let duty = &mut self.touch(name).duty;
        (duty.edit, duty.is_applying_edit) = (state, false);
    }

    pub(crate) fn ended(&mut self, name: &Name, claim: ClaimId, end: End) {
        self.touch(name).duty.runs.insert(claim, Some(end));
    }

    pub(crate) fn drain(&mut self) {
        self.session.is_draining = true;
        self.unplanned.extend(self.jobs.keys().cloned());
    }

    pub(crate) fn set_unfit(&mut self, is_unfit: bool) {
        self.session.is_unfit = is_unfit;
        self.unplanned.extend(self.jobs.keys().cloned());
        // The executor could not record a pause or a resume meanwhile, so it is told again.
        let recovered = self.jobs.values_mut().filter(|_| !is_unfit);
        recovered.for_each(|job| job.paused = None);
    }

    /// Whether every run has been released and every job left.
    pub(crate) fn has_left(&self) -> bool {
        let has_left = |job: &Job| {
            job.duty.runs.is_empty()
                && !job.duty.joined
                && job.duty.orders.is_empty()
                && job.writing.is_none()
        };
        self.session.is_draining
            && self.unplanned.is_empty()
            && self.mirror.is_settled()
            && self.jobs.values().all(has_left)
    }

    /// Whether a drain has left nothing that is worth waiting for ZooKeeper for.
    pub(crate) fn is_drained(&self) -> bool {
        self.session.is_draining && self.jobs.values().all(|job| job.duty.runs.is_empty())
    }

    pub(crate) fn routes_by_load(&self) -> bool {
        let mut rules = self.jobs.values().filter_map(|job| job.duty.usable_rules());
        rules.any(|rules| rules.terms.route == Route::LeastBusy)
    }

    pub(crate) fn begin_session(&mut self, id: Name, timeout: Duration) {
        let session = &mut self.session;
        session
            .earlier
            .insert(0, std::mem::replace(&mut session.id, id));
        session.earlier.truncate(EARLIER_IDS);
        session.timeout = timeout;
        self.jobs
            .values_mut()
            .for_each(|job| job.duty.joined = false);
    }

    /// No answer will come to what has been sent. The mirror must be reloaded before the next poll.
    pub(crate) fn disconnected(&mut self) {
        for job in self.jobs.values_mut() {
            let mut was_sent = job.writing.take().is_some_and(|writing| {
                writing
                    .notes
                    .iter()
                    .any(|note| matches!(note, Note::Answer(_)))
            });
            for order in std::mem::take(&mut job.duty.orders) {
                let why = match std::mem::take(&mut was_sent) {
                    true => {
                        "the connection to ZooKeeper was lost, so this may or may not have been done"
                    }
                    false => "the connection to ZooKeeper was lost",
                };
                match order.reply {
                    Some(reply) => drop(reply.send(Err(Denial::Unreachable(why)))),
                    None => job.duty.orders.push_back(order),
                }
            }
            job.waits.clear();
        }
    }

    /// Takes the answer to an [`Effect::Write`]: a stamp for each `Set`, or why nothing was done.
    pub(crate) fn written(
        &mut self,
        name: &Name,
        ops: Vec<Op>,
        answer: Result<Vec<Stamp>, Failure>,
        now: Timestamp,
    ) {
        let job = self.touch(name);
        let Some(writing) = job.writing.take() else {
            return;
        };
        let failure = match answer {
            Ok(stamps) => {
                job.setbacks.remove(writing.step);
                txn::apply(&mut self.mirror, ops, &stamps);
                return self.take_notes(name, writing.notes);
            }
            Err(failure) => failure,
        };
        let setback = job.setbacks.entry(writing.step).or_default();
        setback.failures += 1;
        let pause = PAUSE_PER_FAILURE * setback.failures.saturating_sub(FAILURES_BEFORE_PAUSE);
        setback.until = later(now, pause.min(LONGEST_PAUSE));
        setback.refusal = match failure {
            Failure::Conflict => (setback.failures >= FAILURES_BEFORE_ALERT).then(|| {
                format!(
                    "the step `{}` keeps failing; something else may be changing its znodes",
                    writing.step
                )
            }),
            Failure::Refused(why) => Some(format!(
                "ZooKeeper refuses the step `{}`: {why}",
                writing.step
            )),
        };
        for Op { znode, .. } in ops {
            if let Znode::Job(job, key) = &znode {
                // Its parent may be a latch that the server has reaped.
                key.parent()
                    .into_iter()
                    .for_each(|parent| self.mirror.doubt(Znode::Job(job.clone(), parent)));
            }
            self.mirror.doubt(znode);
        }
    }

    fn take_notes(&mut self, name: &Name, notes: Vec<Note>) {
        for note in notes {
            let Job { duty, paused, .. } = self.touch(name);
            let effect = match note {
                Note::Leaving => continue,
                Note::Answer(answer) => {
                    let Some(Order { wish, reply }) = duty.orders.pop_front() else {
                        continue;
                    };
                    let is_done = answer.is_ok();
                    reply.map(|reply| reply.send(answer.map_err(Denial::Impossible)));
                    match wish {
                        // At once, so that the executor's own record of it is not taken for a new wish.
                        Wish::Pause | Wish::Resume if is_done => {
                            Effect::Paused(*paused.insert(matches!(wish, Wish::Pause)))
                        }
                        Wish::Edit { state, .. } if is_done => {
                            duty.edit = state;
                            continue;
                        }
                        _ => continue,
                    }
                }
                Note::Published { terms, won, lost } => {
                    // They may have changed again while these were on their way.
                    duty.unpublished = duty.unpublished.filter(|_| {
                        duty.local
                            .as_ref()
                            .is_some_and(|local| local.terms != *terms)
                    });
                    Effect::Published { won, lost }
                }
                Note::Report(report) => Effect::Report(report),
            };
            self.effects.push((name.clone(), effect));
        }
    }

    /// When [`Self::poll`] has something to do, unless there is news before that.
    pub(crate) fn next_wake(&self) -> Option<Timestamp> {
        match self.unplanned.is_empty() {
            true => self.wakes.first().map(|&(time, _)| time),
            false => Some(Timestamp::MIN),
        }
    }

    /// Plans up to `limit` of the jobs that have news. The mirror must have had every event so far (rule 2).
    pub(crate) fn poll(&mut self, now: Timestamp, limit: usize) -> Vec<(Name, Effect)> {
        self.unplanned.extend(self.mirror.take_changed());
        if now < std::mem::replace(&mut self.last_poll, now) {
            self.unplanned.extend(self.jobs.keys().cloned());
        }
        while self.wakes.first().is_some_and(|&(time, _)| time <= now) {
            self.unplanned
                .extend(self.wakes.pop_first().map(|(_, name)| name));
        }
        for name in std::iter::from_fn(|| self.unplanned.pop_first())
            .take(limit)
            .collect::<Vec<_>>()
        {
            self.plan(&name, now);
        }
        std::mem::take(&mut self.effects)
    }

    fn plan(&mut self, name: &Name, now: Timestamp) {
        let Some(tree) = self.mirror.settled(name) else {
            return;
        };
        let job = self.jobs.entry(name.clone()).or_default();
        if job.writing.is_some() {
            return;
        }
        let is_present = tree.has_instance(&self.session.id);
        job.duty.dismissed |= std::mem::replace(&mut job.duty.joined, is_present) && !is_present;
        if tree.unreadable().is_none() {
            job.duty.forget_released(tree);
        }
        if job.duty.follow(name, tree, &mut self.planner, now) {
            let rules = job.duty.usable_rules();
            if let Some(plan) = rules.and_then(|rules| rules.plan.as_ref()) {
                plan.announce(name, now);
            }
            if rules.is_some_and(|rules| {
                job.duty
                    .local
                    .as_ref()
                    .is_some_and(|local| local.terms.after != rules.terms.after)
            }) {
                self.graph = None;
            }
        }
        if job.duty.is_idle()
            && !job.duty.joined
            && !tree.has(Key::Control)
            && job.duty.edit.is_none()
        {
            self.jobs.remove(name);
            return self.mirror.forget(name);
        }
        if self.graph.is_none() {
            self.graph = Some(self.draw_graph());
        }
        self.decide(name, now);
    }

    /// The cluster's `after` where this node has all the jobs for that, as it may not during a deploy.
    fn draw_graph(&self) -> Graph {
        let duties = self.jobs.values().map(|job| &job.duty);
        let local: Vec<_> = duties
            .filter_map(|duty| Some((duty, &*duty.local.as_ref()?.settings)))
            .collect();
        let in_force = local
            .iter()
            .map(|&(duty, own)| duty.usable_rules().map_or(own, |rules| &rules.settings));
        let own = || Graph::new(&local.iter().map(|&(_, own)| own).collect::<Vec<_>>());
        Graph::new(&in_force.collect::<Vec<_>>())
            .or_else(|_| own())
            .unwrap_or_default()
    }

    fn decide(&mut self, name: &Name, now: Timestamp) {
        let Self {
            mirror,
            profile,
            session,
            effects,
            ..
        } = self;
        let (Some(tree), Some(job), Some(graph)) =
            (mirror.tree(name), self.jobs.get_mut(name), &self.graph)
        else {
            return;
        };
        let mut emit = |effect| effects.push((name.clone(), effect));
        let around = (&*mirror, &*profile, &*session, graph);
        for (claim, step) in
            plan::starts(&View::new((name, tree, &job.duty, &job.waits), around, now))
        {
            match step {
                StartStep::Start(start) => {
                    job.duty.runs.insert(claim, None);
                    job.duty.began.insert(claim, now);
                    emit(Effect::Start(claim, Box::new(start)));
                }
                StartStep::GiveBack(end) => drop(job.duty.runs.insert(claim, Some(end))),
                StartStep::Interrupt => emit(Effect::Interrupt(claim)),
            }
        }
        job.duty
            .orders
            .retain(|order| !order.reply.as_ref().is_some_and(|reply| reply.is_closed()));

        let view = View::new((name, tree, &job.duty, &job.waits), around, now);
        let is_suspended = |step: &str| {
            job.setbacks
                .get(step)
                .is_some_and(|setback| !view.has_reached(setback.until))
        };
        let next = plan::next(&view, is_suspended).map(|(step, txn)| (step, txn.into_parts()));
        if next.is_none() {
            job.setbacks.retain(|_, setback| now < setback.until);
        }
        let rules = job.duty.usable_rules();
        let next_fire = rules.and_then(|rules| {
            rules
                .plan
                .as_ref()
                .filter(|plan| plan.delay().is_none())?
                .next_after(now)
        });
        next_fire.inspect(|&time| view.wake_at(time));
        let refusal = job
            .setbacks
            .values()
            .find_map(|setback| setback.refusal.clone());
        let problem = view.problem().or(refusal);
        let lacks_edit = view.lacks_edit();
        let (waits, wake) = view.finish();

        let is_eager = rules.is_some_and(|rules| rules.waits_on_other_nodes());
        let paused = rules.map(|rules| rules.is_paused());
        if std::mem::replace(&mut job.paused, paused) != paused {
            paused
                .into_iter()
                .for_each(|paused| emit(Effect::Paused(paused)));
        }
        if std::mem::replace(&mut job.next_fire, next_fire) != next_fire {
            emit(Effect::NextFire(next_fire));
        }
        if job.problem != problem {
            job.problem.clone_from(&problem);
            emit(Effect::Problem(problem));
        }
        if lacks_edit {
            job.duty.is_applying_edit = true;
            emit(Effect::ApplyEdit(
                tree.control().and_then(|control| control.edit.clone()),
            ));
        }
        if let Some(earlier) = std::mem::replace(&mut job.wake, wake) {
            self.wakes.remove(&(earlier, name.clone()));
        }
        self.wakes.extend(wake.map(|time| (time, name.clone())));
        mirror.set_eager(name, is_eager);

        let Some((step, (ops, notes))) = next else {
            return job.waits = waits;
        };
        // The steps after this one were not asked.
        job.waits.extend(waits);
        job.duty.joined &= !notes.iter().any(|note| matches!(note, Note::Leaving));
        if ops.is_empty() {
            return self.take_notes(name, notes);
        }
        job.writing = Some(Box::new(Writing { step, notes }));
        effects.push((name.clone(), Effect::Write(ops)));
    }
}
