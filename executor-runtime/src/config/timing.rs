//! The checks on when a job fires and what it waits for.

use std::time::Duration;

use executor_cron::{Cron, Days, Moment};
use jiff::tz::TimeZone;

use super::{Fault, JobConfig, values};

impl JobConfig {
    pub(super) fn check_timing(&self) -> Result<(), Fault> {
        let schedules = [
            ("cron", self.cron.is_some()),
            ("every", self.every.is_some()),
            ("delay", self.delay.is_some()),
            ("at", self.at.is_some()),
        ];
        let mut given = schedules.into_iter().filter(|key| key.1).map(|key| key.0);
        if let (Some(first), Some(second)) = (given.next(), given.next()) {
            let message = format!("a job has either `{first}` or `{second}`; remove one");
            return Err((second, message));
        }
        read::<Cron>("cron", &self.cron)?;
        read::<Moment>("at", &self.at)?;
        let zone = self.zone.as_deref().map(values::parse_zone).transpose();
        let zone = zone.map_err(|message| ("zone", message))?;
        let lengths = [
            ("every", self.every),
            ("delay", self.delay),
            ("wait_limit", self.wait_limit),
        ];
        if let Some((key, _)) = lengths.iter().find(|key| key.1 == Some(Duration::ZERO)) {
            return Err((key, "must be longer than zero".to_owned()));
        }
        let start = read::<Moment>("start", &self.start)?;
        if let (Some(start), Some(end)) = (start, read::<Moment>("end", &self.end)?) {
            let zone = zone.unwrap_or_else(TimeZone::system);
            if end.last(&zone) < start.first(&zone) {
                return Err(("end", "is before `start`".to_owned()));
            }
        }
        for days in self.exclude.iter().flatten() {
            days.parse::<Days>()
                .map_err(|error| ("exclude", error.to_string()))?;
        }
        if self.delay.is_some() && self.after.as_ref().is_some_and(|jobs| !jobs.is_empty()) {
            let message = "cannot go with `delay`; use `cron` or `every`, or `after` alone";
            return Err(("after", message.to_owned()));
        }
        Ok(())
    }
}

fn read<T>(key: &'static str, text: &Option<String>) -> Result<Option<T>, Fault>
where
    T: std::str::FromStr<Err = executor_cron::ParseError>,
{
    let value = text.as_deref().map(str::parse::<T>).transpose();
    value.map_err(|error| (key, error.to_string()))
}
