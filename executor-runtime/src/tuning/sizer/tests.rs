//! The sizer against simulated loads, with a full queue, seeded noise and no clock.

use std::ops::RangeInclusive;

use super::{Sample, Sizer};

const RANGE: RangeInclusive<usize> = 1..=256;
const HOUR: usize = 3_600;

/// Tasks per second for a number of threads.
type Load = fn(f64) -> f64;

/// 10 ms of computing on 8 CPUs, with 0.3 % lost to switching for each thread beyond them.
fn cpu_bound(threads: f64) -> f64 {
    100.0 * threads.min(8.0) / (1.0 + 0.003 * (threads - 8.0).max(0.0))
}

/// 100 ms of waiting and 2 ms of computing on 4 CPUs, which 204 threads keep busy.
fn io_bound(threads: f64) -> f64 {
    (threads / 0.102).min(4.0 / 0.002)
}

/// 20 ms in a database that serves `slots` at once, and thrashes beyond that.
fn database(threads: f64, slots: f64) -> f64 {
    50.0 * threads.min(slots) / (1.0 + (threads / slots - 1.0).max(0.0).powf(1.5) / 2.0)
}

fn saturating(threads: f64) -> f64 {
    database(threads, 24.0)
}

/// Runs for `seconds`, and gives the mean throughput as a share of the best fixed size's.
fn simulate(sizer: &mut Sizer, load: Load, seconds: usize, random: &mut fastrand::Rng) -> f64 {
    let mut total = 0.0;
    for _ in 0..seconds {
        assert!(RANGE.contains(&sizer.size()));
        let mean = load(sizer.size() as f64);
        // As much noise as tasks of exponentially distributed length would make.
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let ended = (mean + normal * mean.sqrt()).round() as u64;
        total += ended as f64;
        sizer.observe(busy(sizer, ended, ended));
    }
    let best = RANGE
        .map(|threads| load(threads as f64))
        .fold(0.0, f64::max);
    total / seconds as f64 / best
}

fn busy(sizer: &Sizer, succeeded: u64, ended: u64) -> Sample {
    Sample {
        seconds: 1.0,
        succeeded,
        ended,
        active: sizer.size(),
        has_backlog: true,
    }
}

#[test]
fn an_hour_from_any_start_is_within_a_tenth_of_the_best_fixed_size() {
    let loads: [(_, Load); 3] = [
        ("CPU-bound", cpu_bound),
        ("I/O-bound", io_bound),
        ("saturating", saturating),
    ];
    for (name, load) in loads {
        let runs = [1, 8, 64, 256]
            .into_iter()
            .flat_map(|start| (0..25).map(move |seed| (start, seed)));
        let shares = runs.map(|(start, seed)| {
            simulate(
                &mut Sizer::new(RANGE, start),
                load,
                HOUR,
                &mut fastrand::Rng::with_seed(seed),
            )
        });
        let shares: Vec<_> = shares.collect();
        let worst = shares.iter().copied().fold(f64::MAX, f64::min);
        let mean = shares.iter().sum::<f64>() / shares.len() as f64;
        println!("{name}: mean {mean:.3}, worst {worst:.3}");
        assert!(worst >= 0.9, "{name}: {worst}");
    }
}

#[test]
fn it_backs_off_when_the_downstream_slows_and_returns_when_it_recovers() {
    for seed in 0..25 {
        let (sizer, random) = (
            &mut Sizer::new(RANGE, 24),
            &mut fastrand::Rng::with_seed(seed),
        );
        simulate(sizer, saturating, 600, random);
        simulate(sizer, |threads| database(threads, 6.0), 300, random);
        assert!(sizer.size() <= 10, "seed {seed}: {}", sizer.size());
        simulate(sizer, saturating, 300, random);
        assert!(
            simulate(sizer, saturating, 600, random) >= 0.9,
            "seed {seed}"
        );
    }
}

#[test]
fn it_does_not_grow_into_an_outage_or_without_a_backlog() {
    let after = |sample: fn(&Sizer) -> Sample| {
        let mut sizer = Sizer::new(RANGE, 16);
        (0..HOUR).for_each(|_| sizer.observe(sample(&sizer)));
        sizer.size()
    };
    assert_eq!(after(|sizer| busy(sizer, 0, 0)), 16, "every task hangs");
    assert!(
        after(|sizer| busy(sizer, 0, 500 * sizer.size() as u64)) <= 2,
        "every task fails fast"
    );
    assert_eq!(
        after(|sizer| Sample {
            has_backlog: false,
            ..busy(sizer, 5_000, 5_000)
        }),
        16
    );
}

#[test]
fn bursts_that_end_in_the_middle_of_a_trial_do_not_ratchet_the_size_up() {
    for burst in 3..12 {
        let (sizer, random) = (&mut Sizer::new(RANGE, 24), &mut fastrand::Rng::with_seed(1));
        for _ in 0..200 {
            simulate(sizer, saturating, burst, random);
            sizer.observe(Sample {
                has_backlog: false,
                ..busy(sizer, 0, 0)
            });
            assert!(sizer.size() <= 48, "bursts of {burst} s: {}", sizer.size());
        }
    }
}
