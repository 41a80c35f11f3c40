//! What must hold of a record besides its JSON's shape (rule 17).
//!
//! The steps loop up to a count, add to a counter and make a path of an id, all without asking.

use super::layout::is_member;
use super::ledger::{Control, Marker, Outcome, Pacer, Request, Work};
use super::terms::MAX_SHARDS;
use crate::schedule::{Execution, Place};

/// No counter gets here by counting, and none overflows from here.
const MAX_COUNTER: u64 = 1 << 60;
const MAX_ATTEMPTS: u32 = 1 << 30;

pub(crate) trait Sound {
    /// Whether one of our nodes could have written it.
    fn is_sound(&self) -> bool;
}

impl Sound for Control {
    /// Its terms are checked where they are used, with a message for each.
    fn is_sound(&self) -> bool {
        self.requests < MAX_COUNTER
    }
}

impl Sound for Marker {
    fn is_sound(&self) -> bool {
        let counters = [self.served, self.claims, self.recorded];
        self.total <= MAX_SHARDS
            && counters.iter().all(|&counter| counter < MAX_COUNTER)
            && self.place.as_ref().is_none_or(Place::is_sound)
            && self.holder.as_deref().is_none_or(is_member)
            && self.holder.is_none() == self.held.is_empty()
            && self.unfinished().all(Work::is_sound)
    }
}

impl Sound for Work {
    fn is_sound(&self) -> bool {
        let attempts = [self.earlier_attempts, self.tries.retries, self.tries.reruns];
        self.total <= MAX_SHARDS && attempts.iter().all(|&count| count < MAX_ATTEMPTS)
    }
}

impl Sound for Request {
    fn is_sound(&self) -> bool {
        (self.only.iter().flatten()).all(|(_, &attempts)| attempts < MAX_ATTEMPTS)
    }
}

impl Sound for Outcome {
    fn is_sound(&self) -> bool {
        self.total <= MAX_SHARDS
    }
}

impl Sound for Pacer {
    fn is_sound(&self) -> bool {
        self.place.as_ref().is_none_or(Place::is_sound)
    }
}

impl Sound for Execution {
    fn is_sound(&self) -> bool {
        Self::is_sound(self)
    }
}
