//! Tests of the parser and evaluator through their public API.

mod clock_changes;
mod dates;
mod dialects;
mod fuzz;
mod model;
mod quartz;

use executor_cron::Cron;
use jiff::{Timestamp, tz::TimeZone};

fn cron(text: &str) -> Cron {
    text.parse()
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn zone(name: &str) -> TimeZone {
    TimeZone::get(name).unwrap()
}
