use executor_cron::{Days, Moment};

use crate::{time, zone};

#[test]
fn a_moment_is_read_in_the_zone_unless_it_has_an_offset() {
    let berlin = zone("Europe/Berlin");
    for (text, first, last) in [
        (
            "2027-03-28",
            "2027-03-27T23:00Z",
            "2027-03-28T21:59:59.999999999Z",
        ),
        (
            " 2027-03-01 02:30 ",
            "2027-03-01T01:30Z",
            "2027-03-01T01:30Z",
        ),
        (
            "2027-03-01T02:30:00Z",
            "2027-03-01T02:30Z",
            "2027-03-01T02:30Z",
        ),
        ("2027-03-28T02:30", "2027-03-28T01:00Z", "2027-03-28T01:00Z"),
        ("2027-10-31T02:30", "2027-10-31T00:30Z", "2027-10-31T00:30Z"),
    ] {
        let moment: Moment = text.parse().unwrap();
        let read = (moment.first(&berlin), moment.last(&berlin));
        assert_eq!(read, (time(first), time(last)), "{text}");
    }
    for text in [
        "2027-02-30",
        "01/03/2027",
        "",
        "2027-03-01T02:30[Asia/Tokyo]",
    ] {
        assert!(text.parse::<Moment>().is_err(), "{text}");
    }
}

#[test]
fn days_are_dates_anniversaries_weekdays_or_ranges_of_them() {
    for (text, inside, outside) in [
        ("2027-12-24", "2027-12-24", "2028-12-24"),
        ("2027-12-24 .. 2028-01-02", "2028-01-02", "2028-01-03"),
        ("12-25", "2031-12-25", "2031-12-26"),
        ("12-24..1-2", "2031-01-01", "2031-06-01"),
        ("saturday", "2027-01-02", "2027-01-03"),
        ("SAT..SUN", "2027-01-03", "2027-01-04"),
    ] {
        let days: Days = text.parse().unwrap();
        assert!(days.contains(inside.parse().unwrap()), "{text}");
        assert!(!days.contains(outside.parse().unwrap()), "{text}");
    }
    for text in [
        "25-12",
        "27-12-24",
        "SAT..12-25",
        "2028-01-02..2027-12-24",
        "6",
    ] {
        assert!(text.parse::<Days>().is_err(), "{text}");
    }
}
