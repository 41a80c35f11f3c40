//! An ordered set that is as cheap as a queue while it is used as one.

use std::collections::{BTreeSet, VecDeque};

/// Values that come in rising order and leave lowest first never touch the tree. Any other use
/// moves a value there at most once, so nothing costs more than with the tree alone, amortised.
pub(super) struct RisingSet<T> {
    /// In rising order.
    run: VecDeque<T>,
    strays: BTreeSet<T>,
}

impl<T> Default for RisingSet<T> {
    fn default() -> Self {
        Self {
            run: VecDeque::new(),
            strays: BTreeSet::new(),
        }
    }
}

impl<T: Copy + Ord> RisingSet<T> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.run.len() + self.strays.len()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(super) fn first(&self) -> Option<T> {
        let front = self.run.front();
        if self.strays.is_empty() {
            return front.copied();
        }
        front.into_iter().chain(self.strays.first()).min().copied()
    }

    /// Lowest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = T> {
        let (mut run, mut strays) = (self.run.iter().peekable(), self.strays.iter().peekable());
        std::iter::from_fn(move || {
            run.next_if(|value| strays.peek().is_none_or(|stray| value < stray))
                .or_else(|| strays.next())
                .copied()
        })
    }

    /// `value` must not be in the set.
    #[inline]
    pub(super) fn insert(&mut self, value: T) {
        if self.run.back().is_none_or(|&last| last < value) {
            self.run.push_back(value);
        } else {
            self.strays.insert(value);
        }
    }

    #[inline]
    pub(super) fn pop_first(&mut self) -> Option<T> {
        let first = self.first()?;
        (self.run.pop_front_if(|front| *front == first)).or_else(|| self.strays.pop_first())
    }

    /// Whether `value` was there.
    pub(super) fn remove(&mut self, value: T) -> bool {
        if self.run.pop_front_if(|front| *front == value).is_some() {
            return true;
        }
        let Ok(index) = self.run.binary_search(&value) else {
            return self.strays.remove(&value);
        };
        if index + 1 < self.run.len() {
            self.strays.extend(self.run.drain(..index));
            self.run.pop_front();
        } else {
            self.run.pop_back();
        }
        true
    }

    pub(super) fn shrink_to(&mut self, capacity: usize) {
        self.run.shrink_to(capacity);
    }
}

impl<T: Copy + Ord> FromIterator<T> for RisingSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut set = Self::default();
        values.into_iter().for_each(|value| set.insert(value));
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn it_does_what_a_tree_does(steps in proptest::collection::vec((0..4_u8, 0..24_u8), 0..80)) {
            let (mut set, mut tree) = (RisingSet::default(), BTreeSet::new());
            for (action, value) in steps {
                match action {
                    0 => assert_eq!(set.pop_first(), tree.pop_first()),
                    1 => assert_eq!(set.remove(value), tree.remove(&value)),
                    _ if tree.insert(value) => set.insert(value),
                    _ => {}
                }
                assert!(set.iter().eq(tree.iter().copied()));
                assert_eq!((set.len(), set.first()), (tree.len(), tree.first().copied()));
            }
        }
    }
}
