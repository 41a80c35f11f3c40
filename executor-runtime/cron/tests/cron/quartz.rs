use executor_cron::Cron;

use crate::{time, zone};

/// Each time this names is skipped by the clocks there, so Quartz never fires. We differ on
/// purpose and fire as the gap ends.
const ALWAYS_SKIPPED: (&str, &str) = ("0 30 2 ? 3 1#2", "America/New_York");

#[test]
fn the_recorded_answers_of_quartz_are_ours_except_in_a_gap() {
    let rows: Vec<_> = include_str!("quartz.tsv")
        .lines()
        .filter(|row| !row.starts_with('#'))
        .collect();
    assert_eq!(rows.len(), 448);
    for row in rows {
        let [text, zone_name, start, expected] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("malformed row {row:?}");
        };
        let answer = text.parse::<Cron>().map_or("INVALID".to_owned(), |cron| {
            let fires = cron.iter_after(time(start), &zone(zone_name)).take(5);
            let fires: Vec<_> = fires.map(|fire| fire.to_string()).collect();
            if fires.is_empty() {
                "NONE".to_owned()
            } else {
                fires.join(",")
            }
        });
        if (text, zone_name) == ALWAYS_SKIPPED {
            let three_o_clock = answer.matches("T07:00:00Z").count();
            assert_eq!((three_o_clock, expected), (5, "NONE"), "{answer}");
        } else {
            assert_eq!(answer, expected, "{text} in {zone_name} after {start}");
        }
    }
}
