//! Fire times that have passed without a trigger.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::key;
use crate::alert::{Condition, Kind, Level, Pass, spell};
use crate::job::Dispatcher;
use crate::job::catalog::JobEntry;

/// How many looks at every job there are within the shortest `missed_after`.
const SWEEPS_PER_THRESHOLD: u32 = 4;

#[derive(Default)]
pub(super) struct ScheduleRules {
    swept: Option<Instant>,
    /// The jobs that were past their fire time at the last sweep.
    late: Vec<Arc<str>>,
}

impl ScheduleRules {
    pub(super) fn evaluate(&mut self, dispatcher: &Dispatcher, pass: &mut Pass<'_>) {
        let (catalog, now) = (&dispatcher.0.catalog, pass.now);
        let Some(shortest) = pass.rules.least(|rules| rules.missed_after) else {
            return;
        };
        // A drain stops the timer on purpose, so it starts no alert, and ends none.
        let is_due = self
            .swept
            .is_none_or(|at| now.since(at) >= shortest / SWEEPS_PER_THRESHOLD);
        let is_draining = dispatcher.is_draining();
        if is_due && !is_draining {
            self.swept = Some(now.steady);
            let late = catalog
                .entries()
                .into_iter()
                .filter(|job| lateness(job, now.wall).is_some());
            self.late = late.map(|job| Arc::clone(&job.name)).collect();
        }
        self.late.retain(|name| {
            let Some((job, late)) = catalog.find(name).and_then(|job| lateness(&job, now.wall).map(|late| (job, late))) else {
                return false;
            };
            let level = Level::of_time(late, pass.rules.of(None, Some(name)).missed_after);
            let level = if is_draining { level.min(Level::Near) } else { level };
            pass.state(key(Kind::Missed, &job).rule("overdue"), level, || {
                let summary = format!("job `{name}` should have fired {} ago, and has not", spell(late));
                Condition::new(Kind::Missed, summary)
                    .number("late_seconds", late.as_secs_f64())
                    .advice("Check the scheduler backend and the store. The job can be triggered by hand meanwhile.")
            });
            true
        });
    }
}

fn lateness(job: &JobEntry, now: SystemTime) -> Option<Duration> {
    let activity = job.activity.lock();
    now.duration_since(activity.next_fire.filter(|_| !activity.paused)?)
        .ok()
}
