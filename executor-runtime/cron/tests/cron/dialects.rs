use executor_cron::Cron;
use jiff::{Timestamp, tz::TimeZone};

use crate::{cron, time};

fn fires(text: &str) -> Vec<Timestamp> {
    cron(text)
        .iter_after(time("2027-01-01T00:00Z"), &TimeZone::UTC)
        .take(40)
        .collect()
}

fn days(text: &str, count: usize) -> Vec<String> {
    fires(text)[..count]
        .iter()
        .map(|fire| fire.strftime("%m-%d").to_string())
        .collect()
}

#[test]
fn other_spellings_mean_what_their_quartz_form_does() {
    for (text, quartz) in [
        ("*/5 * * * *", "0 0/5 * * * ?"),
        ("*/60 */24 * * *", "0 0 0 * * ?"),
        ("30 2 * * 0", "0 30 2 ? * SUN"),
        ("30 2 * * 7", "0 30 2 ? * SUN"),
        ("30 2 * * 1-5", "0 30 2 ? * MON-FRI"),
        ("30 2 * * 5-7", "0 30 2 ? * FRI-SUN"),
        ("30 2 * * 0-7", "0 30 2 * * ?"),
        ("30 2 * * */2", "0 30 2 ? * SUN,TUE,THU,SAT"),
        ("30 2 * * mon-sun", "0 30 2 * * ?"),
        ("30 2 * * mon-fri/2", "0 30 2 ? * MON,WED,FRI"),
        ("30 2 * * 5#2", "0 30 2 ? * FRI#2"),
        ("30 2 * * 7L", "0 30 2 ? * SUNL"),
        ("30 2 L * *", "0 30 2 L * ?"),
        ("*/10 * * * * *", "0/10 * * * * ?"),
        ("0 0 9 15 * *", "0 0 9 15 * ?"),
        ("0 0 9 * * MON-FRI", "0 0 9 ? * 2-6"),
        ("0 0 9 * * FRI#2", "0 0 9 ? * 6#2"),
        ("0 0 9 ? Sept Tues,Thursday", "0 0 9 ? 9 3,5"),
        ("0 0 9 ? * MONDAY-FRIDAY", "0 0 9 ? * 2-6"),
        (" 0\t0\u{a0}9,17, * * ?\r\n", "0 0 9,17 * * ?"),
        ("@hourly", "0 0 * * * ?"),
        (" @Daily\n", "0 0 0 * * ?"),
        ("@midnight", "0 0 0 * * ?"),
        ("@weekly", "0 0 0 ? * 1"),
        ("@monthly", "0 0 0 1 * ?"),
        ("@yearly", "0 0 0 1 1 ?"),
        ("@annually", "0 0 0 1 1 ?"),
    ] {
        assert_eq!(fires(text), fires(quartz), "{text}");
        assert_eq!(cron(text).to_string(), text);
    }
}

#[test]
fn unix_takes_either_day_field_unless_one_starts_with_a_star() {
    assert_eq!(days("0 9 13 * 5", 4), ["01-01", "01-08", "01-13", "01-15"]);
    assert_eq!(days("0 9 */2 * 5", 3), ["01-01", "01-15", "01-29"]);
}

#[test]
fn a_refusal_names_the_field_the_value_and_the_remedy() {
    for (text, start, remedy) in [
        ("0 60 * * * ?", "minute \"60\"", "from 0 to 59"),
        ("0 0 5x * * ?", "hour \"5x\"", "from 0 to 23"),
        (
            "0 0 99999999999 * * ?",
            "hour \"99999999999\"",
            "out of range",
        ),
        ("0 0 1- * * ?", "hour \"1-\"", "a value is missing"),
        ("0 , * * * ?", "minute \",\"", "the list is empty"),
        ("0 0 0 1 Janvier ?", "month \"Janvier\"", "JAN to DEC"),
        ("0 0 0 ? * 2-FRI", "day-of-week \"2-FRI\"", "two names"),
        ("0 0 0 1W,15W * ?", "day-of-month \"1W,15W\"", "stand alone"),
        ("0 0 0 L-31 * ?", "day-of-month \"L-31\"", "L-1 to L-30"),
        (
            "0 0 0 ? * MON,FRI#2",
            "day-of-week \"MON,FRI#2\"",
            "a single weekday",
        ),
        ("*/90 * * * *", "minute \"*/90\"", "`every`"),
        ("*/0 * * * *", "minute \"*/0\"", "from 1 to 60"),
        (
            "0 0 9 * * 1-5",
            "day-of-week \"1-5\"",
            "Monday in Spring and Sunday in Quartz",
        ),
        ("0 0 9 * * 6L", "day-of-week \"6L\"", "Spring"),
        ("0 0 9 * * */2", "day-of-week \"*/2\"", "Spring"),
        ("0 0 9 * * L", "day-of-week \"L\"", "FRIL"),
        ("0 0 9 1 JAN/3 *", "month \"JAN/3\"", "Spring"),
        (
            "0 0 9 1 * MON",
            "day-of-month \"1\" and day-of-week \"MON\"",
            "write \"?\"",
        ),
        (
            "0 0 9 * * * 2030",
            "day-of-month \"*\" and day-of-week \"*\"",
            "write \"?\"",
        ),
        ("0 12 * * ? *", "month \"?\"", "fourth or sixth"),
        ("0 0 0 1 1 ? 2030-2028", "year \"2030-2028\"", "2028-2030"),
        ("0 0 12 * ?", "found 5 fields", "0 30 2 * * ?"),
        ("0 0 0 * * ? * backup.sh", "found 8 fields", "30 2 * * *"),
        (" ", "the expression is empty", "0 30 2 * * ?"),
        ("@reboot", "\"@reboot\"", "@daily"),
        ("@every 5m", "\"@every 5m\"", "every = \"5m\""),
        (
            &"1,".repeat(2000),
            "the expression is 4000 bytes long",
            "2048",
        ),
    ] {
        let message = text.parse::<Cron>().unwrap_err().to_string();
        assert!(
            message.starts_with(start) && message.contains(remedy),
            "{text}: {message}"
        );
    }
}

#[test]
fn surprising_parts_are_warned_of() {
    for (text, start) in [
        (
            "0 0 0 1 JAN/3 ?",
            "month \"JAN/3\": a step after a name is ignored",
        ),
        (
            "0 0 0 ? * MON-FRI/2",
            "day-of-week \"MON-FRI/2\": a step after a name is ignored",
        ),
        (
            "0 0 0 ? * Monday-Friday",
            "day-of-week \"Monday-Friday\": Quartz ignores",
        ),
        ("0 */0 0 * * ?", "minute \"*/0\": a step of 0 is ignored"),
        (
            "0 0-59/90 * * * ?",
            "minute \"0-59/90\": this step leaves only the first value",
        ),
        ("0 0 0 1 1 ? 28", "year \"28\": 28 is long past"),
    ] {
        let cron = cron(text);
        assert!(
            matches!(cron.warnings(), [only] if only.starts_with(start)),
            "{:?}",
            cron.warnings()
        );
    }
    assert!(
        cron("0 0/5 9-17 ? JANUARY MON-FRI 2030")
            .warnings()
            .is_empty()
    );
}

#[test]
fn fractions_of_a_second_and_the_ends_of_time_are_handled() {
    let (cron, utc) = (cron("* * * * * ?"), TimeZone::UTC);
    let next = |after| cron.next_after(after, &utc);
    assert_eq!(
        next(time("2027-01-01T00:00:00.999Z")),
        Some(time("2027-01-01T00:00:01Z"))
    );
    assert_eq!(
        next(time("1969-12-31T23:59:59.5Z")),
        Some(Timestamp::UNIX_EPOCH)
    );
    assert_eq!(next(Timestamp::MAX), None);
    let latest = cron.latest_within(Timestamp::MIN, Timestamp::MAX, &utc);
    assert_eq!(
        latest.map(Timestamp::as_second),
        Some(Timestamp::MAX.as_second())
    );
}
