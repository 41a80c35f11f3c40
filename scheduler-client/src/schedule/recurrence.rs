//! A job's schedule as a series of instants.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use executor_cron::Cron;
use executor_runtime::job::{JobSettings, Schedule};
use jiff::{Timestamp, tz::TimeZone};

/// The timer's resolution. A shorter interval would keep its thread busy for good.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Clone, Debug)]
pub(crate) enum Recurrence {
    Cron(Cron, TimeZone),
    /// Counted from the Unix epoch, so that nodes and restarts agree.
    Every(Duration),
}

impl Recurrence {
    /// The first time strictly after `after`.
    pub(super) fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Cron(cron, zone) => cron.next_after(after, zone),
            Self::Every(interval) => multiple(*interval, after, 1),
        }
    }

    /// The last time up to `until`, given that `first` is one.
    pub(super) fn latest(&self, first: Timestamp, until: Timestamp) -> Timestamp {
        let later = match self {
            Self::Cron(cron, zone) => cron.latest_within(first, until, zone),
            Self::Every(interval) => multiple(*interval, until, 0),
        };
        later.unwrap_or(first)
    }

    /// Logs the schedule as it was understood, so that a wrong zone shows at once.
    pub(super) fn announce(&self, job: &str, next: Option<Timestamp>) {
        match (self, next) {
            (Self::Cron(cron, zone), None) if cron.recurs_only_in_gaps(Timestamp::now(), zone) => {
                tracing::warn!(job, "the job never fires, as the clocks skip each of its times");
            }
            (_, None) => tracing::warn!(job, "the job's schedule has no time left to fire at"),
            (Self::Cron(cron, zone), Some(next)) => tracing::info!(
                job,
                cron = cron.as_str(),
                zone = zone.iana_name().unwrap_or("the system's"),
                next_fire = %next.display_with_offset(zone.to_offset(next)),
                "job scheduled"
            ),
            (Self::Every(every), Some(next)) => {
                tracing::info!(job, ?every, next_fire = %next, "job scheduled");
            }
        }
        if let Self::Cron(cron, _) = self {
            for warning in cron.warnings() {
                tracing::warn!(job, cron = cron.as_str(), "{warning}");
            }
        }
    }
}

/// The multiple of `interval` that lies `ahead` steps past the last one up to `time`.
fn multiple(interval: Duration, time: Timestamp, ahead: i128) -> Option<Timestamp> {
    let interval = i128::try_from(interval.as_nanos()).ok()?;
    let multiple = (time.as_nanosecond().div_euclid(interval) + ahead) * interval;
    Timestamp::from_nanosecond(multiple).ok()
}

#[derive(Debug, thiserror::Error)]
#[error("job `{job}`: {key}: {problem}")]
pub(crate) struct ScheduleError {
    job: String,
    key: &'static str,
    problem: String,
}

/// Reads jobs' schedules. Jobs with the same expression share one parsed copy.
#[derive(Default)]
pub(crate) struct Planner {
    expressions: HashMap<String, Cron>,
}

impl Planner {
    /// `None` for a job that runs only when triggered.
    pub(crate) fn recurrence(
        &mut self,
        job: &JobSettings,
    ) -> Result<Option<Recurrence>, ScheduleError> {
        let fault = |key, problem| ScheduleError {
            job: job.name.clone(),
            key,
            problem,
        };
        Ok(Some(match &job.schedule {
            None | Some(Schedule::Delay(_) | Schedule::At(_)) => return Ok(None),
            Some(Schedule::Every(interval)) if *interval < SHORTEST_INTERVAL => {
                let problem =
                    format!("{interval:?} is too short; write {SHORTEST_INTERVAL:?} or more");
                return Err(fault("every", problem));
            }
            Some(Schedule::Every(interval)) => Recurrence::Every(*interval),
            Some(Schedule::Cron(text)) => Recurrence::Cron(
                self.cron(text)
                    .map_err(|error| fault("cron", error.to_string()))?,
                zone(job.zone.as_deref()).map_err(|problem| fault("zone", problem))?,
            ),
        }))
    }

    fn cron(&mut self, text: &str) -> Result<Cron, executor_cron::ParseError> {
        if let Some(cron) = self.expressions.get(text) {
            return Ok(cron.clone());
        }
        let cron: Cron = text.parse()?;
        self.expressions.insert(text.to_owned(), cron.clone());
        Ok(cron)
    }
}

fn zone(name: Option<&str>) -> Result<TimeZone, String> {
    match name {
        Some(name) => TimeZone::get(name).map_err(|error| error.to_string()),
        None => SYSTEM_ZONE.clone(),
    }
}

/// Read once, as a lookup that fails goes to the disk each time.
static SYSTEM_ZONE: LazyLock<Result<TimeZone, String>> = LazyLock::new(|| {
    TimeZone::try_system().or_else(|error| match std::env::var_os("TZ") {
        // A bare container names no zone, which to every other program there means UTC.
        None => Ok(TimeZone::UTC),
        Some(name) => Err(format!(
            "the system's zone, TZ={name:?}, cannot be used ({error}); correct it, install tzdata \
             or set `zone`"
        )),
    })
});
