//! A line of wakers that can be left from the middle.

use std::collections::BTreeMap;
use std::task::Waker;

/// A waiter keeps its place when it is woken in vain and joins again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u64);

/// Methods hand wakers back rather than drop them, since the caller holds a lock.
#[derive(Default)]
pub(super) struct Waiters {
    line: BTreeMap<Place, Waker>,
    issued: u64,
}

impl Waiters {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.line.len()
    }

    /// Joins at `place`, which must have been left, or else at the end.
    pub(super) fn join(&mut self, place: &mut Option<Place>, waker: Waker) {
        let place = *place.get_or_insert_with(|| {
            self.issued += 1;
            Place(self.issued)
        });
        self.line.insert(place, waker);
    }

    /// `None` if the waiter has been woken.
    #[must_use]
    pub(super) fn leave(&mut self, place: Option<Place>) -> Option<Waker> {
        self.line.remove(&place?)
    }

    #[must_use]
    pub(super) fn pop(&mut self) -> Option<Waker> {
        Some(self.line.pop_first()?.1)
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = Waker> + use<> {
        std::mem::take(&mut self.line).into_values()
    }
}
