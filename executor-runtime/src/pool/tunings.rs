//! For alert rules: the changes that a service's own code has made to a pool's settings.

use super::Settings;
use std::collections::VecDeque;
use std::panic::Location;
use std::sync::Arc;

const TUNINGS_KEPT: usize = 32;

/// One change that the service's own code made to the settings.
#[derive(Debug)]
pub(crate) struct Tuning {
    pub(crate) line: &'static Location<'static>,
    pub(crate) old: Settings,
    pub(crate) new: Settings,
}

/// How many such changes there have been, and the latest of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tunings {
    pub(crate) count: u64,
    latest: VecDeque<Arc<Tuning>>,
}

impl Tunings {
    pub(crate) fn note(&mut self, line: &'static Location<'static>, old: Settings, new: &Settings) {
        if old != *new {
            if self.latest.len() == TUNINGS_KEPT {
                self.latest.pop_front();
            }
            let new = new.clone();
            self.latest.push_back(Arc::new(Tuning { line, old, new }));
            self.count += 1;
        }
    }

    /// Those that came after the first `seen`, as far as they are kept.
    pub(crate) fn since(&self, seen: u64) -> impl Iterator<Item = &Arc<Tuning>> {
        let known = (self.latest.len() as u64).saturating_sub(self.count - seen);
        self.latest.iter().skip(known as usize)
    }
}
