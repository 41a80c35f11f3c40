//! Parsing and next-time search, on expressions that all three crates read alike.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use chrono::TimeZone as _;
use jiff::{Timestamp, tz::TimeZone};

const EXPRESSIONS: [&str; 6] = [
    "* * * * * ?",
    "0 */5 * * * ?",
    "0 30 4 * * ?",
    "0 0,15,30,45 9-17 ? * MON-FRI",
    "0 0 6 1 JAN,APR,JUL,OCT ?",
    "0 0 12 29 2 ?",
];
const ROUNDS: usize = 9;
const CALLS: usize = 2_000;

/// Searches start at scattered times of 2027.
fn start(call: usize) -> i64 {
    1_798_761_600 + call as i64 * 15_731
}

pub(crate) fn compare() -> Result<()> {
    let (zone, chrono_zone) = (TimeZone::get("Europe/Berlin")?, chrono_tz::Europe::Berlin);
    let starts = (0..CALLS).map(|call| {
        let second = start(call);
        let in_chrono = chrono_zone.timestamp_opt(second, 0).single();
        let time = Timestamp::from_second(second)?;
        let zoned = time.to_zoned_datetime(zone.clone());
        anyhow::Ok((time, zoned, in_chrono.context("no such time")?))
    });
    let starts = starts.collect::<Result<Vec<_>>>()?;
    let croner_parser = croner::parser::CronParser::new();

    println!(
        "| Expression | Parse: ours | croner | cron | Next time: ours | croner | cron |\n\
         |---|--:|--:|--:|--:|--:|--:|"
    );
    for text in EXPRESSIONS {
        let ours: executor_cron::Cron = text.parse()?;
        let (croner, cron) = (croner_parser.parse(text)?, text.parse::<cron::Schedule>()?);
        let next_of_ours = |call: usize| Some(ours.next_after(starts[call].0, &zone)?.as_second());
        let next_of_croner = |call: usize| {
            let next = croner.find_next_occurrence(&starts[call].1, false).ok()?;
            Some(next.timestamp().as_second())
        };
        let next_of_cron = |call: usize| Some(cron.after(&starts[call].2).next()?.timestamp());
        let answers = [next_of_ours(1), next_of_croner(1), next_of_cron(1)];
        ensure!(
            answers == [answers[0]; 3],
            "{text}: they differ: {answers:?}"
        );

        let cells = nanoseconds([
            &|_| drop(black_box(black_box(text).parse::<executor_cron::Cron>())),
            &|_| drop(black_box(croner_parser.parse(black_box(text)))),
            &|_| drop(black_box(black_box(text).parse::<cron::Schedule>())),
            &|call| _ = black_box(next_of_ours(call)),
            &|call| _ = black_box(next_of_croner(call)),
            &|call| _ = black_box(next_of_cron(call)),
        ]);
        let cells = cells.map(|cell| format!("{cell:.0} ns"));
        println!("| `{text}` | {} |", cells.join(" | "));
    }
    Ok(())
}

/// Each function's median time for a call, over rounds that alternate between them.
fn nanoseconds<const N: usize>(functions: [&dyn Fn(usize); N]) -> [f64; N] {
    let time = |function: &dyn Fn(usize)| {
        let began = Instant::now();
        (0..CALLS).for_each(function);
        began.elapsed().as_nanos() as f64 / CALLS as f64
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| functions.map(time)).collect();
    std::array::from_fn(|index| crate::median(rounds.iter().map(|round| round[index])))
}
