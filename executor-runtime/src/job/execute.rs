//! What a run's worker does: call the handler, then see its sub-tasks to their end.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use tokio::runtime::Handle;

use super::branch::Spawner;
use super::current::Frame;
use super::live::LiveRun;
use super::{JobContext, current, subtask};
use crate::interrupt::{self, Interrupted};
use crate::pool::TaskId;

/// The body of a run's task. Its `Err` is for the pool's own count.
pub(super) fn run_handler(run: &Arc<LiveRun>) -> Result<(), String> {
    if !run.begin() {
        return Ok(());
    }
    let _span = tracing::info_span!(
        "job",
        job = &*run.job.name,
        run = run.id,
        shard = run.shard.index
    )
    .entered();
    let _entered = current::enter(Frame::Handler(Spawner::root(run)));
    let listener = Arc::clone(run);
    let _listening = interrupt::relay(move |reason| listener.interrupted(reason));

    // Sub-tasks outlive a panic as they outlive an error.
    let invoked = catch_unwind(AssertUnwindSafe(|| invoke(run)));
    if let Ok(invoked) = &invoked {
        run.note(|ending| {
            ending.dropped = invoked.is_err();
            ending.returned = invoked.clone().ok();
        });
    }
    finish_subtasks(run);
    match invoked.unwrap_or_else(|panic| resume_unwind(panic)) {
        Ok(Err(error)) => Err(error),
        _ => Ok(()),
    }
}

/// Calls the handler, and gives the message of its success or failure. This is the only place that does.
/// `Interrupted` means that an async handler was dropped at an await.
fn invoke(run: &Arc<LiveRun>) -> Result<Result<String, String>, Interrupted> {
    #[cfg(unix)]
    if super::process::isolates(run) {
        return Ok(super::process::parent::invoke(run));
    }
    // Not `Handle::block_on`: it could not be interrupted, and a sync handler could not call it again.
    let _runtime = run.core.runtime.as_ref().map(Handle::enter);
    let mut call = run.job.handler.call(JobContext(Arc::clone(run)));
    let mut waiting = None;
    interrupt::block_on(poll_fn(|context| {
        waiting.take();
        subtask::take_awaited();
        let poll = call.as_mut().poll(context);
        waiting = (poll.is_pending() && subtask::take_awaited()).then(|| run.tree.wait());
        poll
    }))
}

/// Waits until every sub-task has ended or the run is interrupted. Meanwhile it runs those that are queued
/// on its own pool, which may have no other thread.
fn finish_subtasks(run: &LiveRun) {
    let (tree, pool) = (&run.tree, &run.job.pool);
    if tree.try_finish() {
        return;
    }
    let _waiting = tree.wait();
    tree.watch();
    let mut seen = TaskId::from(0);
    while interrupt::check().is_ok() {
        let queued = pool.queued_subtasks(run.id, &mut seen);
        if !queued.is_empty() {
            queued
                .into_iter()
                .for_each(|task| pool.run_subtask_here(task));
        } else if tree.try_finish() {
            return;
        } else {
            // The interrupt, the last sub-task to end and a new one on this pool all unpark this thread.
            std::thread::park();
        }
    }
}
