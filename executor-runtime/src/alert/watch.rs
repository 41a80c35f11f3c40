//! Watching a pool: taking its readings for the rules, and naming its tasks.

use std::cmp::Reverse;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::check::Evidence;
use super::cpu::{Gauge, Load, SHORTEST_MEASUREMENT, cpu_limit};
use super::engine::{Level, Pass, Source};
use super::pool_rules::PoolRules;
use super::{Alert, AlertTask, Alerts, Sizing};
use crate::pool::{Activity, Outcome, Pool, TaskInfo, TaskNote, Vitals, WeakPool};

/// The most tasks that an alert names, and the most threads whose CPU time is read.
const NAMED_TASKS: usize = 5;
const GAUGED_THREADS: usize = 8;
/// How long a measurement stands after the pool has calmed down.
const LOAD_KEPT_FOR: Duration = Duration::from_secs(30);

/// The latest measurement of a watched pool.
pub(super) type SharedLoad = Arc<Mutex<Option<(Instant, Load)>>>;

struct PoolWatch {
    pool: WeakPool,
    rules: PoolRules,
    gauge: Gauge,
    load: SharedLoad,
    /// The pool's rest mark, when there is nothing to evaluate until that changes.
    resting: Option<u64>,
    /// How many tasks it had turned away at the last pass.
    turned_away: u64,
}

impl Pool {
    /// Evaluates the default alert rules on this pool for as long as it lives, and calls `callback` with each
    /// message. The handle changes the rules and watches more pools; dropping it stops nothing.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = executor_runtime::Pool::builder("db").build()?;
    /// let alerts = pool.on_alert(|alert| eprintln!("{alert}"))?;
    /// alerts.tune(|rules| rules.defaults.backlog_wait = Some(Duration::from_secs(5)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_alert(&self, callback: impl FnMut(&Alert) + Send + 'static) -> io::Result<Alerts> {
        let executable = std::env::current_exe().unwrap_or_default();
        let alerts = Alerts::new(executable.file_stem().unwrap_or_default().to_string_lossy())?;
        alerts.subscribe(callback)?;
        alerts.watch(self);
        Ok(alerts)
    }
}

impl Alerts {
    /// Evaluates the rules on `pool` from now on, without keeping it open. Alerts tell pools apart by name.
    pub fn watch(&self, pool: &Pool) {
        self.watch_since(pool, &pool.vitals());
    }

    /// For a pool that was made a moment ago, and may have been in trouble since.
    pub(crate) fn watch_from_birth(&self, pool: &Pool) {
        self.watch_since(pool, &Vitals::default());
    }

    fn watch_since(&self, pool: &Pool, before: &Vitals) {
        let mut loads = self.0.loads.lock();
        if loads.len() == loads.capacity() {
            // The other owner is the pool's watch, which ends with the pool.
            loads.retain(|_, (_, load)| Arc::strong_count(load) > 1);
        }
        if loads
            .get(pool.name())
            .is_some_and(|(known, _)| known.is(pool))
        {
            return;
        }
        let load = SharedLoad::default();
        loads.insert(pool.name().into(), (pool.downgrade(), Arc::clone(&load)));
        self.add_source(PoolWatch {
            pool: pool.downgrade(),
            rules: PoolRules::new(pool.name(), before),
            gauge: Gauge::default(),
            load,
            resting: None,
            turned_away: turned_away(before),
        });
    }

    /// Whether more threads would help `pool`. CPU time is measured while a watched pool is nearly full.
    pub fn sizing(&self, pool: &Pool) -> Sizing {
        let load = (self.0.loads.lock().get(pool.name())).and_then(|(_, load)| recent(load));
        Sizing::of(&pool.vitals(), load, cpu_limit())
    }
}

fn turned_away(pool: &Vitals) -> u64 {
    let ways = [Outcome::Rejected, Outcome::Evicted, Outcome::QueueTimedOut];
    ways.map(|outcome| pool.troubles.count(outcome))
        .iter()
        .sum()
}

fn recent(load: &SharedLoad) -> Option<Load> {
    let (at, load) = (*load.lock())?;
    (at.elapsed() < LOAD_KEPT_FOR).then_some(load)
}

impl Source for PoolWatch {
    fn evaluate(&mut self, pass: &mut Pass<'_>) -> bool {
        let Some(pool) = self.pool.upgrade() else {
            return false;
        };
        let mark = pool.rest_mark();
        if mark.is_some() && mark == self.resting {
            return true;
        }
        let vitals = pool.vitals();
        self.measure(&pool, &vitals);
        // Such an alert fires at once, which may be before there is anything to base its advice on.
        let before = std::mem::replace(&mut self.turned_away, turned_away(&vitals));
        if before != self.turned_away
            && recent(&self.load).is_none()
            && self.gauge.has_begun()
            && pass.pause(SHORTEST_MEASUREMENT)
        {
            self.measure(&pool, &vitals);
        }
        let evidence = Live {
            pool: &pool,
            vitals: &vitals,
            load: &self.load,
        };
        self.rules.evaluate(&vitals, &evidence, pass);
        self.resting = mark.filter(|_| self.rules.is_settled());
        true
    }
}

impl PoolWatch {
    /// Only while the pool is under pressure, as threads that idle between tasks would look like ones that wait.
    fn measure(&mut self, pool: &Pool, vitals: &Vitals) {
        let busy = vitals.active as f64 / vitals.settings.max_threads as f64;
        if vitals.depth == 0 && busy < Level::CLEAR_BELOW {
            self.gauge = Gauge::default();
            return;
        }
        let mut tasks = pool.unprobed_tasks();
        tasks.retain(|task| !task.abandoned);
        tasks.sort_by_key(|task| task.thread_id);
        tasks.dedup_by_key(|task| task.thread_id);
        let step = tasks.len().div_ceil(GAUGED_THREADS).max(1);
        let tasks: Vec<_> = tasks
            .into_iter()
            .step_by(step)
            .map(TaskInfo::probed)
            .collect();
        let now = Instant::now();
        self.gauge.look(&tasks, now);
        if let Some(load) = self.gauge.load() {
            *self.load.lock() = Some((now, load));
        }
    }
}

struct Live<'a> {
    pool: &'a Pool,
    vitals: &'a Vitals,
    load: &'a SharedLoad,
}

impl Evidence for Live<'_> {
    fn running(&self) -> Vec<TaskInfo> {
        self.pool.unprobed_tasks()
    }

    fn sizing(&self) -> Sizing {
        Sizing::of(self.vitals, recent(self.load), cpu_limit())
    }
}

/// The few that have run longest, with what their threads are doing.
pub(crate) fn longest_running(mut tasks: Vec<TaskInfo>) -> impl Iterator<Item = AlertTask> {
    tasks.sort_by_key(|task| Reverse(task.age));
    tasks.into_iter().take(NAMED_TASKS).map(|task| {
        let task = task.probed();
        let note = TaskNote {
            id: Some(task.id),
            name: task.name,
            run: task.run,
            origin: task.origin,
            age: Some(task.age),
            message: None,
        };
        AlertTask {
            activity: task.activity.map(Activity::as_str),
            checkpoint: task.checkpoint,
            ..named(
                &note,
                if task.abandoned {
                    "abandoned"
                } else {
                    "running"
                },
            )
        }
    })
}

pub(super) fn named(task: &TaskNote, state: &'static str) -> AlertTask {
    AlertTask {
        id: task.id.map(u64::from),
        name: task.name.as_deref().map(str::to_owned),
        job: task.run.as_ref().map(|label| label.job.to_string()),
        run: task.run.as_ref().map(|label| label.run),
        origin: task.origin.to_string(),
        state,
        age_seconds: task.age.map(|age| age.as_secs_f64()),
        activity: None,
        checkpoint: None,
    }
}
