//! Finding a job run's sub-tasks by their label, so that a run need not keep a list of them.

use super::state::State;
use super::ticket::Extras;
use super::{Pool, TaskId};
use crate::interrupt::Reason;

impl Extras {
    fn is_subtask_of(&self, run: u64) -> bool {
        self.is_subtask && self.run.as_ref().is_some_and(|label| label.run == run)
    }
}

impl State<'_> {
    fn queued_subtasks(&self, run: u64, after: TaskId) -> Vec<TaskId> {
        let own = self
            .queued_after(after)
            .filter(|entry| entry.extras().is_subtask_of(run));
        own.map(|entry| entry.id).collect()
    }
}

impl Pool {
    /// Ends `run`'s queued sub-tasks and interrupts its running ones, in one step.
    pub(crate) fn interrupt_subtasks(&self, run: u64, reason: Reason) {
        self.shared().transact(|state| {
            // Those that run go first, as ending the others runs their destructors.
            let seats = &state.floor.seats;
            for seat in seats.occupied(|_, running| Extras::of(&running.ticket).is_subtask_of(run))
            {
                state.interrupt_seat(seat, reason);
            }
            for id in state.queued_subtasks(run, TaskId(0)) {
                state.end_queued(id, reason.into());
            }
        });
    }

    /// `run`'s queued sub-tasks with ids above `seen`, which is raised so that no task is looked at twice.
    pub(crate) fn queued_subtasks(&self, run: u64, seen: &mut TaskId) -> Vec<TaskId> {
        self.shared().transact(|state| {
            state.queued_subtasks(run, std::mem::replace(seen, TaskId(state.inbox.accepted)))
        })
    }

    /// Runs task `id` on this thread if it is still queued, whoever submitted it. This is for a handler
    /// that has returned: no sub-task can be waiting for that.
    pub(crate) fn run_subtask_here(&self, id: TaskId) {
        self.shared().run_here_if(id, |_, _| true);
    }

    /// Whether some task or submitter is waiting for a thread.
    pub(crate) fn has_backlog(&self) -> bool {
        self.shared()
            .transact(|state| state.depth() > 0 || !state.floor.submitters.is_empty())
    }
}
