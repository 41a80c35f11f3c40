//! A job's schedule as a series of instants.

use std::sync::Arc;
use std::time::Duration;

use executor_cron::{Cron, Days, end_of_day};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

const NANOSECOND: SignedDuration = SignedDuration::from_nanos(1);
/// The search for a day that is not excluded ends after a century of them.
const MOST_EXCLUDED_DAYS: usize = 36_525;

#[derive(Clone, Debug)]
pub(super) struct Recurrence {
    pub(super) rhythm: Rhythm,
    pub(super) bounds: Option<Arc<Bounds>>,
}

#[derive(Clone, Debug)]
pub(super) enum Rhythm {
    Cron(Cron, TimeZone),
    /// Counted from the Unix epoch, so that nodes and restarts agree.
    Every(Duration),
    Once(Timestamp),
    /// Any instant will do, once this long has passed since the fire before has ended.
    Delay(Duration),
}

/// Which of a rhythm's times count. Both ends are included.
#[derive(Debug)]
pub(super) struct Bounds {
    pub(super) start: Timestamp,
    pub(super) end: Timestamp,
    pub(super) excluded: Vec<Days>,
    pub(super) zone: TimeZone,
}

impl Recurrence {
    /// The first time strictly after `after`.
    pub(super) fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let Some(bounds) = &self.bounds else {
            return self.rhythm.next_after(after);
        };
        let mut after = after.max(just_before(bounds.start));
        for _ in 0..MOST_EXCLUDED_DAYS {
            let next = self.rhythm.next_after(after);
            let next = next.filter(|&next| next <= bounds.end)?;
            let day = bounds.zone.to_datetime(next).date();
            if !bounds.excluded.iter().any(|days| days.contains(day)) {
                return Some(next);
            }
            after = end_of_day(day, &bounds.zone).max(next);
        }
        None
    }

    /// The last time up to `until`, given that `first` is one.
    pub(super) fn latest(&self, first: Timestamp, until: Timestamp) -> Timestamp {
        let next = |after| self.next_after(after).filter(|&next| next <= until);
        // There is no time in (ceiling, until].
        let (mut latest, mut ceiling) = (first, until);
        while let Some(following) = next(latest) {
            let middle = following + following.duration_until(ceiling) / 2;
            match next(middle) {
                Some(later) => latest = later,
                None => (latest, ceiling) = (following, middle),
            }
        }
        latest
    }

    /// Logs the schedule as it was understood, so that a wrong zone shows at once.
    pub(super) fn announce(&self, job: &str, now: Timestamp, next: Option<Timestamp>) {
        match (&self.rhythm, next) {
            (Rhythm::Cron(cron, zone), None) if cron.recurs_only_in_gaps(now, zone) => {
                tracing::warn!(
                    job,
                    "the job never fires, as the clocks skip each of its times"
                );
            }
            (_, None) => tracing::warn!(job, "the job's schedule has no time left to fire at"),
            (Rhythm::Cron(cron, zone), Some(next)) => tracing::info!(
                job,
                cron = cron.as_str(),
                zone = zone.iana_name().unwrap_or("the system's"),
                next_fire = %next.display_with_offset(zone.to_offset(next)),
                "job scheduled"
            ),
            (rhythm, Some(next)) => {
                tracing::info!(job, schedule = ?rhythm, next_fire = %next, "job scheduled");
            }
        }
        if let Rhythm::Cron(cron, _) = &self.rhythm {
            for warning in cron.warnings() {
                tracing::warn!(job, cron = cron.as_str(), "{warning}");
            }
        }
    }
}

impl Rhythm {
    fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Cron(cron, zone) => cron.next_after(after, zone),
            Self::Every(interval) => {
                let interval = i128::try_from(interval.as_nanos()).ok()?;
                let multiple = (after.as_nanosecond().div_euclid(interval) + 1) * interval;
                Timestamp::from_nanosecond(multiple).ok()
            }
            Self::Once(time) => (*time > after).then_some(*time),
            Self::Delay(_) => after.checked_add(NANOSECOND).ok(),
        }
    }
}

pub(super) fn just_before(time: Timestamp) -> Timestamp {
    time.checked_sub(NANOSECOND).unwrap_or(time)
}
