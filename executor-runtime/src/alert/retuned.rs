//! The notice that the service's own code has tuned a pool.

use std::panic::Location;

use super::{Condition, Kind};
use crate::pool::Settings;

/// `None` if nothing is different.
pub(super) fn describe(old: &Settings, new: &Settings, line: &Location<'_>) -> Option<Condition> {
    let pairs = spelt(old).into_iter().zip(spelt(new));
    let changes: Vec<_> = pairs.filter(|(old, new)| old != new).collect();
    let told: Vec<_> = (changes.iter())
        .map(|((key, old), (_, new))| format!("{key} from {old} to {new}"))
        .collect();
    let summary = format!("the code at {line} changed {}", told.join(", "));
    let notice = Condition::new(Kind::Change, summary).source(format_args!("code ({line})"));
    (!changes.is_empty()).then(|| {
        (changes.into_iter()).fold(notice, |notice, ((key, old), (_, new))| {
            notice.change(key, old, new)
        })
    })
}

fn spelt(settings: &Settings) -> Vec<(&'static str, String)> {
    // Taking the struct apart makes a setting that is left out here a compile error.
    macro_rules! spell {
        ($($plain:ident),*; $($optional:ident),*) => {{
            let Settings { $($plain,)* $($optional,)* } = settings;
            vec![
                $((stringify!($plain), format!("{:?}", $plain)),)*
                $((stringify!($optional), $optional.as_ref().map_or("none".into(), |set| format!("{set:?}"))),)*
            ]
        }};
    }
    spell!(
        core_threads, max_threads, queue_capacity, keep_alive, core_timeout, growth, rejection, grace, max_abandoned;
        run_timeout, queue_timeout, stack_size, thread_name
    )
}
