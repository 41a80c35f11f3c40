//! The notice that the service's own code has tuned a pool.

use std::panic::Location;
use std::time::Duration;

use super::book::Now;
use super::measures::Window;
use super::{Change, Condition, Kind};
use crate::pool::{Growth, Rejection, Settings, Tunings};

/// Code that tunes a pool all the time gets so many notices, each of which sums up what came since the last.
pub(super) const NOTICES_AN_HOUR: u64 = 10;

#[derive(Default)]
pub(super) struct Retuned {
    seen: u64,
    /// What has changed and is yet to be told, and the line that last changed it.
    untold: Vec<Change>,
    line: Option<&'static Location<'static>>,
    told: Window<1>,
}

impl Retuned {
    pub(super) fn after(tunings: &Tunings) -> Self {
        Self {
            seen: tunings.count,
            ..Self::default()
        }
    }

    pub(super) fn is_settled(&self) -> bool {
        self.untold.is_empty()
    }

    pub(super) fn notice(&mut self, tunings: &Tunings, now: Now) -> Option<Condition> {
        for tuning in tunings.since(std::mem::replace(&mut self.seen, tunings.count)) {
            self.line = Some(tuning.line);
            let pairs = spelt(&tuning.old).into_iter().zip(spelt(&tuning.new));
            for ((key, old), (_, new)) in pairs.filter(|(old, new)| old != new) {
                match self.untold.iter_mut().find(|change| change.key == key) {
                    Some(change) => change.new = new,
                    None => self.untold.push(Change {
                        key: key.into(),
                        old,
                        new,
                    }),
                }
            }
        }
        self.untold.retain(|change| change.old != change.new);
        let line = self.line.filter(|_| !self.untold.is_empty())?;
        let hour = Duration::from_hours(1);
        if self.told.add([0], hour, now)[0] >= NOTICES_AN_HOUR {
            return None;
        }
        self.told.add([1], hour, now);

        let told: Vec<_> = self.untold.iter().map(Change::to_string).collect();
        let summary = format!("the code at {line} changed {}", told.join(", "));
        let notice = Condition::new(Kind::Change, summary).source(format_args!("code ({line})"));
        let add = |notice: Condition, Change { key, old, new }| notice.change(key, old, new);
        Some(self.untold.drain(..).fold(notice, add))
    }
}

/// Each setting, as the configuration would have it.
fn spelt(settings: &Settings) -> Vec<(&'static str, String)> {
    // Taking the struct apart makes a setting that is left out here a compile error.
    macro_rules! spell {
        ($($plain:ident),*; $($optional:ident),*) => {{
            let Settings { growth, rejection, $($plain,)* $($optional,)* } = settings;
            let growth = match growth {
                Growth::ThreadsFirst => "threads-first",
                Growth::QueueFirst => "queue-first",
            };
            let rejection = match *rejection {
                Rejection::Refuse => "refuse".into(),
                Rejection::CallerRuns => "caller-runs".into(),
                Rejection::EvictOldest => "evict-oldest".into(),
                Rejection::Wait(Duration::MAX) => "wait".into(),
                Rejection::Wait(limit) => format!("wait {limit:?}"),
            };
            vec![
                $((stringify!($plain), format!("{:?}", $plain)),)*
                $((stringify!($optional), $optional.as_ref().map_or("none".into(), |set| format!("{set:?}"))),)*
                ("growth", growth.into()),
                ("rejection", rejection),
            ]
        }};
    }
    spell!(
        core_threads, max_threads, queue_capacity, keep_alive, core_timeout, grace, max_abandoned;
        run_timeout, queue_timeout, stack_size, thread_name
    )
}
