use crate::{cron, time, zone};

/// Checks the fires after `start`, each written as the local day, time and offset.
#[track_caller]
fn assert_fires(text: &str, zone_name: &str, start: &str, expected: &[&str]) {
    let zone = zone(zone_name);
    let fires: Vec<_> = cron(text)
        .iter_after(time(start), &zone)
        .take(expected.len())
        .map(|fire| {
            fire.to_zoned_datetime(zone.clone())
                .strftime("%d %H:%M%:z")
                .to_string()
        })
        .collect();
    assert_eq!(fires, expected, "{text}");
}

const BERLIN: &str = "Europe/Berlin";
const SPRING: &str = "2027-03-28T01:10+01:00";
const AUTUMN: &str = "2027-10-31T01:50+02:00";

#[test]
fn skipped_times_fire_once_when_the_gap_ends() {
    assert_fires(
        "0 30 2 * * ?",
        BERLIN,
        SPRING,
        &["28 03:00+02:00", "29 02:30+02:00"],
    );
    assert_fires(
        "0 0/20 2,3 * * ?",
        BERLIN,
        SPRING,
        &["28 03:00+02:00", "28 03:20+02:00"],
    );
    assert_fires(
        "0 */2 * * *",
        BERLIN,
        SPRING,
        &["28 03:00+02:00", "28 04:00+02:00"],
    );
}

#[test]
fn an_expression_that_recurs_only_in_gaps_never_fires() {
    let (berlin, start) = (zone(BERLIN), time(SPRING));
    for text in ["0 30 2 ? 3 1L", "* * 2 ? 3 SUNL", "0 30 2 ? 3 1L 2026,2027"] {
        assert_eq!(cron(text).next_after(start, &berlin), None, "{text}");
        assert!(cron(text).recurs_only_in_gaps(start, &berlin), "{text}");
    }
}

#[test]
fn a_skipped_time_fires_if_it_is_a_one_off_or_has_ordinary_company() {
    let one_offs = ["0 30 2 28 3 ? 2027", "0 0/20 2 28 3 ? 2027"];
    let in_company = [
        "0 30 2 28 3 ?",
        "0 30 2,5 ? 3 1L",
        "0 30 2 28 3 ? 2026-2027",
    ];
    for text in one_offs.into_iter().chain(in_company) {
        assert_fires(text, BERLIN, SPRING, &["28 03:00+02:00"]);
        assert!(!cron(text).recurs_only_in_gaps(time(SPRING), &zone(BERLIN)));
    }
}

#[test]
fn repeated_times_fire_the_first_time_only() {
    assert_fires(
        "0 30 2 * * ?",
        BERLIN,
        AUTUMN,
        &["31 02:30+02:00", "01 02:30+01:00"],
    );
    assert_fires(
        "0 0 2,3 * * ?",
        BERLIN,
        AUTUMN,
        &["31 02:00+02:00", "31 03:00+01:00"],
    );
}

#[test]
fn a_start_in_the_second_pass_does_not_fire_again() {
    assert_fires(
        "0 30 2 * * ?",
        BERLIN,
        "2027-10-31T02:10+01:00",
        &["01 02:30+01:00"],
    );
}

#[test]
fn every_hour_goes_on_by_elapsed_time() {
    for text in ["0 30 * * * ?", "0 30 0/1 * * ?", "30 * * * *"] {
        assert_fires(text, BERLIN, SPRING, &["28 01:30+01:00", "28 03:30+02:00"]);
        assert_fires(
            text,
            BERLIN,
            AUTUMN,
            &["31 02:30+02:00", "31 02:30+01:00", "31 03:30+01:00"],
        );
    }
}

#[test]
fn half_hour_shifts_follow_the_same_rules() {
    let island = "Australia/Lord_Howe";
    let (gap, repeat) = ("2027-10-03T01:40+10:30", "2027-04-04T01:20+11:00");
    assert_fires(
        "0 15 2 * * ?",
        island,
        gap,
        &["03 02:30+11:00", "04 02:15+11:00"],
    );
    assert_fires(
        "0 45 1 * * ?",
        island,
        repeat,
        &["04 01:45+11:00", "05 01:45+10:30"],
    );
    assert_fires(
        "0 0/15 * * * ?",
        island,
        gap,
        &["03 01:45+10:30", "03 02:30+11:00"],
    );
    assert_fires(
        "0 0/30 * * * ?",
        island,
        repeat,
        &["04 01:30+11:00", "04 01:30+10:30"],
    );
}

#[test]
fn a_skipped_midnight_or_day_still_fires() {
    assert_fires(
        "@daily",
        "America/Havana",
        "2027-03-13T12:00-05:00",
        &["14 01:00-04:00"],
    );
    let expected = ["31 00:00+14:00", "31 12:00+14:00"];
    assert_fires(
        "0 0 12 * * ?",
        "Pacific/Apia",
        "2011-12-29T13:00-10:00",
        &expected,
    );
}

#[test]
fn the_last_hour_of_a_schedule_can_repeat() {
    let start = "2018-02-17T23:45-02:00";
    assert_fires(
        "0 30 * 17 2 ? 2018",
        "America/Sao_Paulo",
        start,
        &["17 23:30-03:00"],
    );
}
