//! Reads a job's settings as a schedule that can be followed.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use executor_cron::{Cron, Moment, ParseError};
use executor_runtime::job::{JobSettings, Misfire, Schedule};
use jiff::{Timestamp, tz::TimeZone};
use sha2::{Digest, Sha256};

use super::recurrence::{Bounds, Recurrence, Rhythm};

/// The timer's resolution. A shorter interval would keep its thread busy for good.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
/// A planner may outlive any number of edits.
const MAX_EXPRESSIONS: usize = 4096;

/// When a job fires, and what happens when it cannot.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(super) recurrence: Recurrence,
    pub(super) misfire: Misfire,
    pub(super) jitter: Duration,
    /// Of the settings that choose the times. It is stored, so it must not vary between versions.
    pub(super) fingerprint: u64,
}

impl Plan {
    /// The first time strictly after `after`. It means nothing for a fixed delay.
    pub(crate) fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        self.recurrence.next_after(after)
    }

    /// Logs the schedule as it was understood.
    #[cfg(feature = "zookeeper")]
    pub(crate) fn announce(&self, job: &str, now: Timestamp) {
        self.recurrence.announce(job, now, self.next_after(now));
    }

    /// The job's fixed delay, if that is its schedule.
    pub(crate) fn delay(&self) -> Option<Duration> {
        match self.recurrence.rhythm {
            Rhythm::Delay(delay) => Some(delay),
            _ => None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("job `{job}`: {key}: {problem}")]
pub(crate) struct ScheduleError {
    pub(crate) job: String,
    pub(crate) key: &'static str,
    pub(crate) problem: String,
}

/// A key, and what is wrong with its value.
type Fault = (&'static str, String);

/// Reads jobs' schedules. Jobs with the same expression share one parsed copy.
#[derive(Default)]
pub(crate) struct Planner {
    expressions: HashMap<String, Cron>,
    /// Whether places pass between machines, whose system zones may be one under two names.
    is_shared: bool,
}

impl Planner {
    /// For a backend that sees to it that its nodes' system zones give the same times.
    #[cfg(feature = "zookeeper")]
    pub(crate) fn shared() -> Self {
        Self {
            is_shared: true,
            ..Self::default()
        }
    }

    /// `None` for a job that has no schedule.
    pub(crate) fn plan(&mut self, job: &JobSettings) -> Result<Option<Plan>, ScheduleError> {
        let plan = job.schedule.as_ref().map(|when| self.read(job, when));
        plan.transpose().map_err(|(key, problem)| ScheduleError {
            job: job.name.clone(),
            key,
            problem,
        })
    }

    fn read(&mut self, job: &JobSettings, schedule: &Schedule) -> Result<Plan, Fault> {
        let (rhythm, written) = match schedule {
            Schedule::Cron(text) => {
                let cron = self.cron(text).map_err(at_key("cron"))?;
                let words: Vec<_> = text.split_whitespace().collect();
                (Rhythm::Cron(cron, zone(job)?), words.join(" "))
            }
            Schedule::At(text) => {
                let moment: Moment = text.parse().map_err(at_key("at"))?;
                let time = moment.first(&zone(job)?);
                (Rhythm::Once(time), time.to_string())
            }
            Schedule::Every(every) => (Rhythm::Every(*every), interval("every", *every)?),
            Schedule::Delay(delay) => (Rhythm::Delay(*delay), interval("delay", *delay)?),
        };
        let bounds = bounds(job)?;
        let zone = match (&rhythm, &bounds) {
            _ if self.is_shared && job.zone.is_none() => None,
            (Rhythm::Cron(_, zone), _) | (_, Some(Bounds { zone, .. })) => zone.iana_name(),
            _ => None,
        };
        let parts = [
            Some(&*written),
            zone,
            job.start.as_deref(),
            job.end.as_deref(),
        ];
        let parts = parts.into_iter().map(Option::unwrap_or_default);
        Ok(Plan {
            fingerprint: fingerprint(parts.chain(job.exclude.iter().map(String::as_str))),
            recurrence: Recurrence {
                rhythm,
                bounds: bounds.map(Arc::new),
            },
            misfire: job.misfire,
            jitter: job.jitter.unwrap_or_default(),
        })
    }

    fn cron(&mut self, text: &str) -> Result<Cron, ParseError> {
        if let Some(cron) = self.expressions.get(text) {
            return Ok(cron.clone());
        }
        let cron: Cron = text.parse()?;
        if self.expressions.len() == MAX_EXPRESSIONS {
            self.expressions.clear();
        }
        self.expressions.insert(text.to_owned(), cron.clone());
        Ok(cron)
    }
}

fn at_key(key: &'static str) -> impl Fn(ParseError) -> Fault {
    move |error| (key, error.to_string())
}

/// Checks an interval, and writes it for the fingerprint.
fn interval(key: &'static str, length: Duration) -> Result<String, Fault> {
    if length < SHORTEST_INTERVAL {
        let problem = format!("{length:?} is too short; write {SHORTEST_INTERVAL:?} or more");
        return Err((key, problem));
    }
    Ok(format!("{key} {}", length.as_nanos()))
}

fn bounds(job: &JobSettings) -> Result<Option<Bounds>, Fault> {
    if job.start.is_none() && job.end.is_none() && job.exclude.is_empty() {
        return Ok(None);
    }
    let zone = zone(job)?;
    let moment = |key, text: &Option<String>| {
        let moment = text.as_deref().map(str::parse::<Moment>);
        moment.transpose().map_err(at_key(key))
    };
    let excluded: Result<_, _> = job.exclude.iter().map(|days| days.parse()).collect();
    Ok(Some(Bounds {
        start: moment("start", &job.start)?.map_or(Timestamp::MIN, |start| start.first(&zone)),
        end: moment("end", &job.end)?.map_or(Timestamp::MAX, |end| end.last(&zone)),
        excluded: excluded.map_err(at_key("exclude"))?,
        zone,
    }))
}

fn fingerprint<'a>(parts: impl Iterator<Item = &'a str>) -> u64 {
    let hash = parts.fold(Sha256::new(), |hash, part| {
        hash.chain_update(part).chain_update([0])
    });
    let digest = hash.finalize();
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}

fn zone(job: &JobSettings) -> Result<TimeZone, Fault> {
    let zone = match &job.zone {
        Some(name) => TimeZone::get(name).map_err(|error| error.to_string()),
        None => SYSTEM_ZONE.clone(),
    };
    zone.map_err(|problem| ("zone", problem))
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
