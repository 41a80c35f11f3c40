//! Text made of the grammar's own pieces, in any order. `PROPTEST_CASES` sets how much of it.

use executor_cron::{Cron, Days, Moment, parse_duration};
use jiff::Timestamp;
use proptest::{collection::vec, prelude::*, sample::select};

use crate::{time, zone};

const PIECES: &str = "* ? / - , # L W LW C 0 1 2 5 6 7 12 23 24 28 29 30 31 32 59 60 99 127 128 255 256 \
    1969 1970 2027 2099 2199 9999 32768 65536 4294967296 18446744073709551616 + . : .. T Z s ms h d y \
    MON fri SUNDAY FEB december @ @daily é ٣ ſ \u{0} \u{feff} 2027-03-28 9999-12-31 02-29 02:30";

fn pieces(most: usize) -> impl Strategy<Value = String> {
    vec(select(Vec::from_iter(PIECES.split(' '))), 1..=most).prop_map(|pieces| pieces.concat())
}

/// Most fields are plain, so that the parser gets past them to the odd one.
fn expression() -> impl Strategy<Value = String> {
    let plain = select(vec!["*", "*", "?", "1", "2/3"]).prop_map(String::from);
    vec(prop_oneof![4 => plain, 1 => pieces(4)], 4..=8).prop_map(|fields| fields.join(" "))
}

fn moment() -> impl Strategy<Value = Timestamp> {
    let ordinary = [
        "2027-03-28T00:30:00Z",
        "2028-02-29T23:59:59.5Z",
        "1969-12-31T23:59:59Z",
    ];
    select([&ordinary.map(time)[..], &[Timestamp::MIN, Timestamp::MAX]].concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn an_expression_is_refused_with_a_reason_or_moves_forward(texts in vec(expression(), 50), after in moment()) {
        let zone = zone("Europe/Berlin");
        for text in texts {
            match text.parse::<Cron>() {
                Err(error) => prop_assert!(!error.to_string().is_empty()),
                Ok(cron) => if let Some(next) = cron.next_after(after, &zone) {
                    prop_assert!(next > after, "{text}");
                    prop_assert_eq!(cron.latest_within(after, next, &zone), Some(next), "{}", text);
                    prop_assert_eq!(cron.to_string().parse::<Cron>().unwrap().next_after(after, &zone), Some(next));
                },
            }
        }
    }

    #[test]
    fn dates_and_durations_are_read_or_refused_with_a_reason(texts in vec(pieces(5), 50)) {
        let zone = zone("America/Havana");
        for text in texts {
            if let Ok(moment) = text.parse::<Moment>() {
                prop_assert!(moment.first(&zone) <= moment.last(&zone), "{text}");
            }
            for error in [text.parse::<Days>().err(), parse_duration(&text).err()].into_iter().flatten() {
                prop_assert!(!error.to_string().is_empty());
            }
        }
    }
}
