//! The handler or sub-task that this thread is executing.

use std::cell::RefCell;
use std::sync::Arc;

use super::branch::{Branch, Offspring};
use super::live::LiveRun;

thread_local! {
    /// A task that runs a sub-task in place has it on top. Nothing that can call back runs during a borrow.
    static STACK: RefCell<Vec<Frame>> = const { RefCell::new(Vec::new()) };
}

pub(super) enum Frame {
    /// With the branch of its sub-tasks.
    Handler(Arc<Branch>),
    /// A sub-task that has spawned none, with the branch that it is in.
    Leaf(Arc<Branch>),
    Parent(Offspring),
}

impl Frame {
    fn branch(&self) -> &Arc<Branch> {
        match self {
            Self::Handler(branch) | Self::Leaf(branch) | Self::Parent(Offspring { branch, .. }) => {
                branch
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

/// Reads the innermost frame and the stack's depth. Callers may be destructors of other thread-locals,
/// hence `try_with`.
#[inline]
fn top<T>(read: impl FnOnce(&Frame, usize) -> Option<T>) -> Option<T> {
    let read = |stack: &[Frame]| read(stack.last()?, stack.len());
    STACK.try_with(|stack| read(&stack.borrow())).ok()?
}

pub(super) fn run() -> Option<Arc<LiveRun>> {
    top(|frame, _| Some(Arc::clone(&frame.branch().run)))
}

/// Whether this thread is executing one of `run`'s tasks.
pub(super) fn is_in(run: &LiveRun) -> bool {
    top(|frame, _| Some(frame.branch().run.id)) == Some(run.id)
}

/// The branch for a sub-task of `run` that is spawned here, and how many tasks are on this thread's stack.
/// Code outside the run's tasks spawns as the handler does, at depth 0.
#[inline]
pub(super) fn branch_for(run: &Arc<LiveRun>) -> (Arc<Branch>, usize) {
    let own = top(|frame, depth| {
        let branch = Some(frame.branch()).filter(|branch| Arc::ptr_eq(&branch.run, run))?;
        Some((Arc::clone(branch), depth, matches!(frame, Frame::Leaf(_))))
    });
    match own {
        None => (Branch::root(run), 0),
        Some((branch, depth, false)) => (branch, depth),
        Some((above, depth, true)) => {
            let offspring = above.offspring();
            let branch = Arc::clone(&offspring.branch);
            STACK.with_borrow_mut(|stack| stack[depth - 1] = Frame::Parent(offspring));
            (branch, depth)
        }
    }
}
