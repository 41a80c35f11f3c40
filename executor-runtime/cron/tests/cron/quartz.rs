use executor_cron::Cron;

use crate::{time, zone};

#[test]
fn the_recorded_answers_of_quartz_are_ours() {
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
        assert_eq!(answer, expected, "{text} in {zone_name} after {start}");
    }
}
