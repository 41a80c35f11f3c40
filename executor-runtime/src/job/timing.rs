//! The settings that bound a job's schedule or make it wait for other jobs.

use std::time::Duration;

use super::{Job, JobSettings, Schedule};
use crate::config::JobConfig;

impl Job {
    /// Fires when the executor first sees the job, and then `delay` after each fire has ended.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.settings.schedule = Some(Schedule::Delay(delay));
        self
    }

    /// Fires once, at a time such as `2027-03-01 02:30` in the job's zone, or one with its own offset.
    pub fn at(mut self, time: impl Into<String>) -> Self {
        self.settings.schedule = Some(Schedule::At(time.into()));
        self
    }

    /// The schedule has no time before this date or time.
    pub fn start(mut self, time: impl Into<String>) -> Self {
        self.settings.start = Some(time.into());
        self
    }

    /// The schedule has no time after this time, or after the end of this date.
    pub fn end(mut self, time: impl Into<String>) -> Self {
        self.settings.end = Some(time.into());
        self
    }

    /// Days on which the schedule has no time, such as `2027-12-24`, `12-25` or `SAT..SUN`.
    pub fn exclude(mut self, days: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.exclude = days.into_iter().map(Into::into).collect();
        self
    }

    /// Delays each scheduled fire by a random time up to `most`.
    pub fn jitter(mut self, most: Duration) -> Self {
        self.settings.jitter = Some(most);
        self
    }

    /// The jobs that must succeed first.
    pub fn after(mut self, jobs: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.after = jobs.into_iter().map(Into::into).collect();
        self
    }

    /// How long a scheduled time waits for the jobs in `after` before it is skipped.
    pub fn wait_limit(mut self, limit: Duration) -> Self {
        self.settings.wait_limit = Some(limit);
        self
    }
}

impl JobSettings {
    /// Takes over the keys of this module that `section` sets, and its schedule.
    pub(crate) fn apply_timing(&mut self, section: &JobConfig) {
        let schedule = (section.cron.clone().map(Schedule::Cron))
            .or(section.every.map(Schedule::Every))
            .or(section.delay.map(Schedule::Delay))
            .or(section.at.clone().map(Schedule::At));
        self.schedule = schedule.or(self.schedule.take());
        self.start = section.start.clone().or(self.start.take());
        self.end = section.end.clone().or(self.end.take());
        self.jitter = section.jitter.or(self.jitter);
        self.wait_limit = section.wait_limit.or(self.wait_limit);
        if let Some(days) = &section.exclude {
            self.exclude.clone_from(days);
        }
        if let Some(jobs) = &section.after {
            self.after.clone_from(jobs);
        }
    }

    /// The section from which [`Self::apply_timing`] would make these settings.
    pub(crate) fn timing(&self) -> JobConfig {
        let mut section = JobConfig {
            start: self.start.clone(),
            end: self.end.clone(),
            exclude: Some(self.exclude.clone()),
            jitter: self.jitter,
            after: Some(self.after.clone()),
            wait_limit: self.wait_limit,
            ..JobConfig::default()
        };
        match self.schedule.clone() {
            Some(Schedule::Cron(expression)) => section.cron = Some(expression),
            Some(Schedule::Every(interval)) => section.every = Some(interval),
            Some(Schedule::Delay(delay)) => section.delay = Some(delay),
            Some(Schedule::At(time)) => section.at = Some(time),
            None => {}
        }
        section
    }
}
