//! The handler or sub-task that this thread is executing.

use std::cell::RefCell;
use std::sync::Arc;

use super::branch::{Branch, Offspring, Spawner};
use super::live::LiveRun;
use crate::pool::SharedOptions;

thread_local! {
    /// A task that runs a sub-task in place has it on top.
    static STACK: RefCell<Vec<Frame>> = const { RefCell::new(Vec::new()) };
}

pub(super) enum Frame {
    Handler(Spawner),
    /// A sub-task that has spawned none, with the branch that it is in.
    Leaf(Arc<Branch>),
    Parent(Offspring),
}

impl Frame {
    fn branch(&self) -> &Arc<Branch> {
        match self {
            Self::Leaf(branch) => branch,
            Self::Handler(spawner) | Self::Parent(Offspring { spawner, .. }) => &spawner.branch,
        }
    }

    #[inline]
    fn spawn(&mut self) -> (Arc<Branch>, SharedOptions) {
        match self {
            Self::Handler(spawner) | Self::Parent(Offspring { spawner, .. }) => spawner.next(),
            Self::Leaf(above) => {
                *self = Self::Parent(above.offspring());
                self.spawn()
            }
        }
    }
}

/// Keeps a frame on this thread's stack.
pub(super) struct Entered(());

#[inline]
pub(super) fn enter(frame: Frame) -> Entered {
    STACK.with_borrow_mut(|stack| stack.push(frame));
    Entered(())
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        drop(STACK.with_borrow_mut(Vec::pop));
    }
}

/// Reads the innermost frame. The caller may be another thread-local's destructor, or a subscriber that
/// [`next_subtask`] has called.
#[inline]
fn top<T>(read: impl FnOnce(&Frame) -> T) -> Option<T> {
    STACK
        .try_with(|stack| stack.try_borrow().ok()?.last().map(read))
        .ok()?
}

pub(super) fn run() -> Option<Arc<LiveRun>> {
    top(|frame| Arc::clone(&frame.branch().run))
}

/// Whether this thread is executing one of `run`'s tasks.
pub(super) fn is_in(run: &LiveRun) -> bool {
    top(|frame| frame.branch().run.id) == Some(run.id)
}

/// The branch and options for a sub-task of `run` that is spawned here, and how many tasks are on this
/// thread's stack. Code outside the run's tasks spawns as the handler does, at depth 0.
#[inline]
pub(super) fn next_subtask(run: &Arc<LiveRun>) -> ((Arc<Branch>, SharedOptions), usize) {
    let own = |stack: &RefCell<Vec<Frame>>| {
        let mut stack = stack.try_borrow_mut().ok()?;
        let depth = stack.len();
        let frame = stack
            .last_mut()
            .filter(|frame| Arc::ptr_eq(&frame.branch().run, run))?;
        Some((frame.spawn(), depth))
    };
    let own = STACK.try_with(own).ok().flatten();
    own.unwrap_or_else(|| (Spawner::root(run).next(), 0))
}
