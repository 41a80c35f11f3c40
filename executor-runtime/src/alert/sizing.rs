//! Whether more threads would help a pool.

use super::cpu::Load;
use crate::pool::{Growth, MAX_THREADS, Vitals};

/// Threads that want this share of the CPU limit leave nothing for more of them.
const CPU_FULL: f64 = 0.85;

/// Advice on a pool's size, from its tasks' CPU time against wall time and the process's CPU limit.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "executor", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Sizing {
    /// The conclusion.
    pub verdict: Verdict,
    /// The conclusion and its reasons, in a sentence or two.
    pub advice: String,
    /// The share of their time that busy threads spent on a CPU, if it has been measured.
    pub cpu_share: Option<f64>,
    /// How many CPUs the process may use.
    pub cpu_limit: f64,
    /// A number of threads to try, if more would help.
    pub suggested_threads: Option<usize>,
}

/// Whether more threads would help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "executor",
    derive(serde::Serialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Verdict {
    /// No task is waiting for a thread.
    Enough,
    /// They would: there is CPU to spare.
    MoreThreads,
    /// They would not: the tasks already want all the CPU there is.
    CpuBound,
    /// They would not: tasks wait for earlier ones with the same key.
    Serial,
    /// CPU time has not been measured: the pool has only just got busy, its tasks wait for other
    /// processes, or the system is not Linux.
    Unknown,
}

impl Sizing {
    pub(super) fn of(pool: &Vitals, load: Option<Load>, cpu_limit: f64) -> Self {
        let (max, active) = (pool.settings.max_threads, pool.active);
        let waiting = pool.depth.saturating_sub(pool.held) + pool.waiting_submitters;
        let sizing = |verdict, advice: String, suggested_threads| Self {
            verdict,
            advice,
            cpu_share: load.map(|load| load.on_cpu),
            cpu_limit,
            suggested_threads,
        };
        if waiting == 0 && pool.held > 0 {
            let advice = "More threads will not help: the queued tasks wait for earlier ones with the same key.";
            return sizing(Verdict::Serial, advice.into(), None);
        }
        if waiting == 0 && active < max {
            let advice =
                format!("No task is waiting for a thread now: {active} of at most {max} are busy.");
            return sizing(Verdict::Enough, advice, None);
        }
        let Some(load) = load else {
            let advice = format!(
                "The tasks' CPU time has not been measured. More threads will help if they mostly wait, \
                 and not if they already keep the {cpu_limit:.1} CPUs busy."
            );
            return sizing(Verdict::Unknown, advice, None);
        };

        let (percent, used) = (load.on_cpu * 100.0, load.on_cpu * active as f64);
        let measured = format!(
            "the {active} busy threads spend {percent:.0}% of their time on a CPU and use {used:.1} of the \
             {cpu_limit:.1} CPUs that the process may"
        );
        // A few threads seen runnable by chance say less than the CPU time does.
        let is_starved = load.runnable >= 0.5 && load.runnable > 1.5 * load.on_cpu;
        let appetite = if is_starved {
            load.runnable
        } else {
            load.on_cpu
        };
        if appetite * active as f64 >= CPU_FULL * cpu_limit {
            let queueing = if is_starved {
                ", and they queue for one"
            } else {
                ""
            };
            let advice = format!(
                "More threads will not help: the tasks are CPU-bound, as {measured}{queueing}. \
                 Raise the CPU limit, add instances or make the tasks cheaper."
            );
            return sizing(Verdict::CpuBound, advice, None);
        }

        let affordable = (cpu_limit / appetite.max(0.001)).ceil() as usize;
        let suggested = (2 * active)
            .min(affordable)
            .max(active + 1)
            .min(MAX_THREADS);
        let remedy = match pool.settings.growth {
            _ if active >= max => format!("Raise max_threads from {max} to {suggested}"),
            Growth::QueueFirst => format!(
                "With growth = \"queue-first\" the pool grows only once its queue is full, so raise \
                 core_threads from {} to {}",
                pool.settings.core_threads,
                suggested.min(max)
            ),
            Growth::ThreadsFirst => format!(
                "The pool is below its max_threads of {max}, so look for abandoned threads and for limits \
                 on the number of threads"
            ),
        };
        let caveat = match () {
            () if load.on_lock >= 0.5 => {
                ". Most wait on a lock or a channel: if it is the same one, that is the limit"
            }
            () if appetite < 0.5 => ", if what the tasks wait for can take more",
            () => "",
        };
        let advice = format!("More threads will help: {measured}. {remedy}{caveat}.");
        sizing(Verdict::MoreThreads, advice, Some(suggested))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn busy(threads: usize) -> Vitals {
        let mut pool = Vitals {
            threads,
            active: threads,
            depth: 100,
            ..Vitals::default()
        };
        pool.settings.set_threads(None, Some(threads));
        pool
    }

    fn advise(pool: &Vitals, on_cpu: f64, runnable: f64, cpus: f64) -> (Verdict, Option<usize>) {
        let sizing = Sizing::of(
            pool,
            Some(Load {
                on_cpu,
                runnable,
                on_lock: 0.0,
            }),
            cpus,
        );
        (sizing.verdict, sizing.suggested_threads)
    }

    #[test]
    fn waiting_tasks_get_more_threads_as_far_as_the_cpus_go() {
        assert_eq!(
            advise(&busy(8), 0.01, 0.0, 0.5),
            (Verdict::MoreThreads, Some(16))
        );
        assert_eq!(
            advise(&busy(4), 1.0, 1.0, 6.0),
            (Verdict::MoreThreads, Some(6))
        );
    }

    #[test]
    fn computing_tasks_get_none_even_when_throttling_hides_their_cpu_time() {
        assert_eq!(advise(&busy(2), 0.98, 1.0, 2.0), (Verdict::CpuBound, None));
        assert_eq!(advise(&busy(16), 0.03, 1.0, 0.5), (Verdict::CpuBound, None));
        assert_eq!(advise(&busy(4), 0.1, 1.0, 2.0), (Verdict::CpuBound, None));
    }

    #[test]
    fn keys_and_javas_growth_order_are_named_as_the_cause() {
        let keyed = Vitals {
            held: 100,
            ..busy(4)
        };
        assert_eq!(advise(&keyed, 0.0, 0.0, 2.0), (Verdict::Serial, None));

        let mut java = busy(4);
        (java.settings.growth, java.settings.max_threads) = (Growth::QueueFirst, 64);
        let advice = Sizing::of(&java, Some(Load::default()), 2.0).advice;
        assert!(
            advice.contains("raise core_threads from 4 to 8"),
            "{advice}"
        );
    }
}
