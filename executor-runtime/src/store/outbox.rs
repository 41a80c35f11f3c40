//! Which ended runs the backend has yet to report.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::RunId;

/// Runs in the order in which they ended. A run's place is valid only in this process.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    by_place: BTreeMap<u64, RunId>,
    places: HashMap<RunId, u64>,
    last_place: u64,
}

impl Outbox {
    pub(super) fn push(&mut self, id: RunId) {
        self.remove(id);
        self.last_place += 1;
        self.places.insert(id, self.last_place);
        self.by_place.insert(self.last_place, id);
    }

    pub(super) fn remove(&mut self, id: RunId) {
        if let Some(place) = self.places.remove(&id) {
            self.by_place.remove(&place);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    /// The runs past `place`, with their own places. The first place is 1.
    pub(super) fn after(&self, place: u64) -> impl Iterator<Item = (u64, RunId)> {
        (self.by_place.range(place + 1..)).map(|(&place, &id)| (place, id))
    }
}
