//! The run whose code this thread is executing.

use std::cell::RefCell;
use std::sync::Arc;

use super::live::LiveRun;

thread_local! {
    /// A task that runs a sub-task in place has it on top. Nothing that can call back runs during a borrow.
    static STACK: RefCell<Vec<Arc<LiveRun>>> = const { RefCell::new(Vec::new()) };
}

/// Keeps a run current on this thread.
pub(super) struct Entered(());

pub(super) fn enter(run: Arc<LiveRun>) -> Entered {
    STACK.with_borrow_mut(|stack| stack.push(run));
    Entered(())
}

impl Drop for Entered {
    fn drop(&mut self) {
        drop(STACK.with_borrow_mut(Vec::pop));
    }
}

/// Events can come from the destructors of other thread-locals, hence `try_with`.
pub(super) fn run() -> Option<Arc<LiveRun>> {
    STACK
        .try_with(|stack| stack.borrow().last().cloned())
        .ok()?
}

/// How many tasks this thread's stack holds if the innermost belongs to `run`, and otherwise 0.
pub(super) fn depth_in(run: &LiveRun) -> usize {
    let depth = |stack: &[Arc<LiveRun>]| match stack.last() {
        Some(top) if top.id == run.id => stack.len(),
        _ => 0,
    };
    STACK.try_with(|stack| depth(&stack.borrow())).unwrap_or(0)
}
