//! Finding a job run's sub-tasks by their label, so that a run need not keep a list of them.

use super::extras::Extras;
use super::{Pool, TaskId};
use crate::interrupt::Reason;

impl Extras {
    fn belongs_to(&self, run: u64) -> bool {
        self.run.as_ref().is_some_and(|label| label.run == run)
    }

    fn halted(&self, run: u64) -> Option<Reason> {
        self.observer
            .as_ref()
            .filter(|_| self.belongs_to(run))?
            .halted()
    }
}

impl Pool {
    /// Stops those of `run`'s tasks whose observer is halted, running and queued in one step.
    pub(crate) fn interrupt_halted(&self, run: u64) {
        self.shared().transact(|state| {
            // Those that run go first, as ending the others runs their destructors.
            for seat in state.floor.seats.occupied(|_, _| true) {
                let running = state.floor.seats[seat].running.as_ref();
                if let Some(reason) =
                    running.and_then(|running| Extras::of(&running.ticket).halted(run))
                {
                    state.interrupt_seat(seat, reason);
                }
            }
            let queued: Vec<_> = (state.queued_after(TaskId(0)))
                .filter_map(|entry| Some((entry.id, entry.extras().halted(run)?)))
                .collect();
            for (id, reason) in queued {
                state.end_queued(id, reason.into());
            }
        });
    }

    /// `run`'s queued tasks with ids above `seen`, which is raised so that no task is looked at twice.
    pub(crate) fn queued_subtasks(&self, run: u64, seen: &mut TaskId) -> Vec<TaskId> {
        self.shared().transact(|state| {
            let unseen = state.queued_after(std::mem::replace(seen, TaskId(state.inbox.accepted)));
            let own = unseen.filter(|entry| entry.extras().belongs_to(run));
            own.map(|entry| entry.id).collect()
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
