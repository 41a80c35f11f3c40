//! The evaluator against a model that watches a wall clock minute by minute.

use std::collections::BTreeSet;

use executor_cron::Cron;
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};
use proptest::{collection::btree_set, option, prelude::*, sample::select};

use crate::{cron, time, zone};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const DAY: SignedDuration = SignedDuration::from_hours(24);
const ZONES: &[&str] = &[
    "Europe/Berlin",
    "America/Havana",
    "America/Santiago",
    "America/St_Johns",
    "Antarctica/Troll",
    "Australia/Lord_Howe",
    "Pacific/Chatham",
];

/// A five-field expression, where `None` is `*`.
#[derive(Debug)]
struct Model {
    minutes: Option<BTreeSet<i8>>,
    hours: Option<BTreeSet<i8>>,
    dates: Option<BTreeSet<i8>>,
    weekdays: Option<BTreeSet<i8>>,
}

impl Model {
    fn text(&self) -> String {
        let [minutes, hours, dates, weekdays] =
            [&self.minutes, &self.hours, &self.dates, &self.weekdays].map(|field| match field {
                Some(set) => set.iter().map(i8::to_string).collect::<Vec<_>>().join(","),
                None => "*".to_owned(),
            });
        format!("{minutes} {hours} {dates} * {weekdays}")
    }

    fn matches(&self, wall: DateTime) -> bool {
        let has = |field: &Option<BTreeSet<i8>>, value| {
            field.as_ref().is_none_or(|set| set.contains(&value))
        };
        let date = has(&self.dates, wall.day());
        let weekday = has(&self.weekdays, wall.weekday().to_sunday_zero_offset());
        let either = self.dates.is_some() && self.weekdays.is_some();
        let day = if either {
            date || weekday
        } else {
            date && weekday
        };
        day && has(&self.hours, wall.hour()) && has(&self.minutes, wall.minute())
    }

    fn fires(&self, from: Timestamp, until: Timestamp, zone: &TimeZone) -> Vec<Timestamp> {
        let (mut now, mut furthest) = (from, zone.to_datetime(from));
        let mut fires = Vec::new();
        while now < until {
            now += MINUTE;
            let wall = zone.to_datetime(now);
            let mut passed_a_match = false;
            while furthest < wall {
                furthest += MINUTE;
                passed_a_match |= self.matches(furthest);
            }
            if if self.hours.is_none() {
                self.matches(wall)
            } else {
                passed_a_match
            } {
                fires.push(now);
            }
        }
        fires
    }
}

prop_compose! {
    fn models()(
        minutes in option::weighted(0.9, btree_set(0..60i8, 1..4)),
        hours in option::weighted(0.7, btree_set(prop_oneof![0..4i8, 0..24i8], 1..4)),
        dates in option::weighted(0.3, btree_set(1..32i8, 1..20)),
        weekdays in option::weighted(0.3, btree_set(0..7i8, 1..5)),
    ) -> Model {
        Model { minutes, hours, dates, weekdays }
    }
}

proptest! {
    #[test]
    fn fires_around_a_clock_change_match_the_model(
        model in models(),
        zone_name in select(ZONES),
        nth_change in 0..40usize,
        seconds_from_change in -10_000..10_000i64,
    ) {
        let zone = zone(zone_name);
        let change = zone.following(time("2015-01-01T00:00Z")).nth(nth_change).unwrap().timestamp();
        let (from, until) = (change - DAY, change + DAY);
        let expected = model.fires(from, until, &zone);
        let cron = cron(&model.text());

        let fires: Vec<_> = cron.iter_after(from, &zone).take_while(|&fire| fire <= until).collect();
        prop_assert_eq!(&fires, &expected);

        let probe = change + SignedDuration::from_secs(seconds_from_change);
        let (past, future) = expected.split_at(expected.partition_point(|&fire| fire <= probe));
        let next = cron.next_after(probe, &zone).filter(|&fire| fire <= until);
        prop_assert_eq!(next.as_ref(), future.first());
        prop_assert_eq!(cron.latest_within(from, probe, &zone), past.last().copied());
    }

    #[test]
    fn any_text_is_refused_or_fires_in_the_future(
        field in "([0-9]{1,2}|[-*/,?#LWé]|MON|JAN){1,5}",
        position in 0..7usize,
        base in select(&["0 0 0 ? * * *", "0 0 0 * * ? *", "0 0 0 * * *", "0 0 * * *"][..]),
    ) {
        let mut fields: Vec<_> = base.split(' ').collect();
        let position = position % fields.len();
        fields[position] = &field;
        let after = time("2027-01-01T00:00Z");
        match fields.join(" ").parse::<Cron>() {
            Ok(cron) => prop_assert!(cron.next_after(after, &TimeZone::UTC).is_none_or(|t| t > after)),
            Err(error) => prop_assert!(error.to_string().contains("write") || error.to_string().contains("list")),
        }
    }
}
