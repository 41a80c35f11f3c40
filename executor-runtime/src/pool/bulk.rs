//! Waiting for several tasks: for all of them, or for the first success.

use super::handle::wait_interrupted;
use super::outcome::Stage;
use super::{Outcome, Task, TaskError};
use crate::interrupt;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

/// Blocks until every task has an outcome, and gives the results in the order of `tasks`.
pub fn join_all<T: 'static>(tasks: impl IntoIterator<Item = Task<T>>) -> Vec<Result<T, TaskError>> {
    // Collected first, so that an iterator which submits has submitted everything.
    let tasks: Vec<_> = tasks.into_iter().collect();
    tasks.into_iter().map(Task::join).collect()
}

/// Like [`join_all`], but after `limit` cancels the tasks that are unfinished and returns. Their
/// results are [cancelled](TaskError::is_cancelled), although their code may take longer to stop.
pub fn join_all_timeout<T: 'static>(
    tasks: impl IntoIterator<Item = Task<T>>,
    limit: Duration,
) -> Vec<Result<T, TaskError>> {
    let start = Instant::now();
    let tasks: Vec<_> = tasks.into_iter().collect();
    let _all_in_time = tasks.iter().all(|task| {
        matches!(
            task.wait_for(limit.saturating_sub(start.elapsed())),
            Ok(true)
        )
    });
    cancel_all(&tasks);
    let cancelled = |_| Err(TaskError::new(Outcome::Cancelled, Stage::Returned));
    tasks
        .into_iter()
        .map(|task| task.join_timeout(Duration::ZERO).unwrap_or_else(cancelled))
        .collect()
}

/// Blocks until one task succeeds, cancels the rest and gives its result. A fallible task's `Err`
/// is not a success.
pub fn first_success<T: 'static>(tasks: impl IntoIterator<Item = Task<T>>) -> Result<T, NoSuccess> {
    first_success_timeout(tasks, Duration::MAX)
}

/// Like [`first_success`], but after `limit` cancels every task and fails.
pub fn first_success_timeout<T: 'static>(
    tasks: impl IntoIterator<Item = Task<T>>,
    limit: Duration,
) -> Result<T, NoSuccess> {
    let tasks: Vec<_> = tasks.into_iter().collect();
    let finished = Arc::new(Finished::default());
    for (index, task) in tasks.iter().enumerate() {
        let waker = Waker::from(Arc::new(Announcer {
            index,
            finished: finished.clone(),
        }));
        if task.poll_finished(&Context::from_waker(&waker)).is_ready() {
            waker.wake();
        }
    }
    let mut errors = Vec::new();
    let mut untried = tasks.iter();
    let race = poll_fn(|context| {
        for index in finished.take(context.waker()) {
            let mut output = tasks[index].take_output();
            match output.error.take() {
                Some(error) => errors.push(error),
                None => return Poll::Ready(output.into_result().ok()),
            }
        }
        if errors.len() == tasks.len() {
            return Poll::Ready(None);
        }
        // Running a child here, as `join` does, could overrun a limit or miss a quicker winner.
        if limit == Duration::MAX && tasks[0].could_all_be_waiting(tasks.len() - errors.len()) {
            untried.any(Task::run_here);
        }
        Poll::Pending
    });
    let ending = interrupt::block_on_for(limit, race);
    cancel_all(&tasks);
    let timed_out = matches!(ending, Ok(None));
    match ending {
        Ok(Some(Some(value))) => return Ok(value),
        Ok(_) => {}
        Err(interrupted) => errors.push(wait_interrupted(interrupted)),
    }
    Err(NoSuccess { errors, timed_out })
}

/// Last first, so that a worker freed by one cancel does not start a task that is next in line.
fn cancel_all<T: 'static>(tasks: &[Task<T>]) {
    for task in tasks.iter().rev() {
        task.cancel();
    }
}

/// The positions of tasks that have finished since the last look, so that a race stays linear.
#[derive(Default)]
struct Finished(parking_lot::Mutex<(Vec<usize>, Option<Waker>)>);

impl Finished {
    fn take(&self, waker: &Waker) -> Vec<usize> {
        std::mem::replace(&mut *self.0.lock(), (Vec::new(), Some(waker.clone()))).0
    }
}

struct Announcer {
    index: usize,
    finished: Arc<Finished>,
}

impl Wake for Announcer {
    fn wake(self: Arc<Self>) {
        let mut finished = self.finished.0.lock();
        finished.0.push(self.index);
        if let Some(waker) = finished.1.take() {
            waker.wake();
        }
    }
}

/// No task of a [`first_success`] succeeded.
#[derive(Debug)]
#[non_exhaustive]
pub struct NoSuccess {
    /// The failures, in the order in which they came. Empty if there were no tasks.
    pub errors: Vec<TaskError>,
    /// Whether the time limit ended the wait.
    pub timed_out: bool,
}

impl fmt::Display for NoSuccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.timed_out, self.errors.first()) {
            (true, _) => write!(
                f,
                "no task succeeded in time; {} had failed",
                self.errors.len()
            ),
            (false, Some(first)) => write!(f, "no task succeeded; first, {first}"),
            (false, None) => f.write_str("there were no tasks to wait for"),
        }
    }
}

impl std::error::Error for NoSuccess {}
