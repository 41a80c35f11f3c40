//! Submitting a task, with or without options.

use super::admission::Request;
use super::entry::Body;
use super::extras::{Extras, Key, Observer, Order, SharedOptions};
use super::raw::Shelf;
use super::state::Shared;
use super::ticket::Ticket;
use super::{Pool, Refusal, Rejected, Rejection, RunLabel, Task, TaskId, nanos};
use std::borrow::Cow;
use std::fmt::{self, Display};
use std::hash::{BuildHasher, Hash, RandomState};
use std::num::NonZeroU64;
use std::panic::Location;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tracing::Span;
use tracing::level_filters::LevelFilter;

impl Pool {
    /// Runs `task` on the pool, with no handle. A panic is counted and logged.
    ///
    /// This blocks only if the pool is full and its [`Rejection`] says to wait or to run the task
    /// here. The caller's `tracing` span follows the task.
    #[inline]
    #[track_caller]
    pub fn execute<F>(&self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.task().execute(task)
    }

    /// Like [`Self::execute`], with a handle to the result.
    #[inline]
    #[track_caller]
    pub fn submit<F, T>(&self, task: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().submit(task)
    }

    /// Like [`Self::execute`], and an `Err` is counted and logged as a failure.
    #[track_caller]
    pub fn execute_fallible<F, E>(&self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() -> Result<(), E> + Send + 'static,
        E: Display,
    {
        self.task().execute_fallible(task)
    }

    /// Like [`Self::submit`], and an `Err` is counted and logged as a failure even if nobody joins.
    #[track_caller]
    pub fn submit_fallible<F, T, E>(&self, task: F) -> Result<Task<Result<T, E>>, Rejected<F>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Display + Send + 'static,
    {
        self.task().submit_fallible(task)
    }

    /// Like [`Self::submit`], but waits for room without blocking, whatever the pool's
    /// [`Rejection`]. Dropping the future before it resolves submits nothing.
    #[track_caller]
    pub fn submit_async<F, T>(
        &self,
        task: F,
    ) -> impl Future<Output = Result<Task<T>, Rejected<F>>> + Send + use<'_, F, T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().submit_async(task)
    }

    /// Starts a submission with options.
    #[inline]
    #[track_caller]
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder {
            pool: self.shared(),
            origin: Location::caller(),
            timeout: None,
            when_full: None,
            order: Order::default(),
            extras: None,
        }
    }
}

/// The options of one task, from [`Pool::task`].
#[must_use = "nothing runs until `execute` or `submit` is called"]
pub struct TaskBuilder<'a> {
    pool: &'a Arc<Shared>,
    origin: &'static Location<'static>,
    timeout: Option<NonZeroU64>,
    when_full: Option<Rejection>,
    order: Order,
    extras: Option<Arc<Extras>>,
}

impl<'a> TaskBuilder<'a> {
    fn extras(&mut self) -> &mut Extras {
        Arc::make_mut(self.extras.get_or_insert_with(|| Arc::new(Extras::NONE)))
    }

    /// Names the task in logs and in the list of running tasks.
    pub fn name(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.extras().name = Some(name.into());
        self
    }

    /// Interrupts the task once it has run for `limit`, in place of the pool's `run_timeout`.
    /// [`Duration::MAX`] sets no limit.
    #[inline]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = NonZeroU64::new(nanos(limit).max(1));
        self
    }

    /// Drops the task if it has not started within `limit`, in place of the pool's `queue_timeout`.
    /// [`Duration::MAX`] sets no limit.
    pub fn queue_timeout(mut self, limit: Duration) -> Self {
        self.extras().queue_timeout = Some(nanos(limit));
        self
    }

    /// Higher priorities start first, and equal ones in the order of submission. The default is 0.
    #[inline]
    pub fn priority(mut self, priority: i32) -> Self {
        self.order.priority = priority;
        self
    }

    /// Tasks with the same key run one at a time in the order of submission, whatever their
    /// priority. Those that wait for their key take a place in the queue, but no thread.
    pub fn key(mut self, key: impl Hash) -> Self {
        // Two keys that share a hash merely take turns, and a random one cannot be aimed at.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        self.order.key = Some(Key::MIN | HASHER.hash_one(key));
        self
    }

    /// What to do if the pool is full, in place of its `rejection`.
    pub fn when_full(mut self, policy: Rejection) -> Self {
        self.when_full = Some(policy);
        self
    }

    /// Admits the task past the capacity, and exempts it from eviction and queue time-outs. The
    /// caller bounds how many of these there are.
    pub(crate) fn guaranteed(mut self) -> Self {
        self.extras().guaranteed = true;
        self
    }

    pub(crate) fn origin(mut self, origin: &'static Location<'static>) -> Self {
        self.origin = origin;
        self
    }

    pub(crate) fn run(mut self, label: RunLabel) -> Self {
        self.extras().run = Some(label);
        self
    }

    pub(crate) fn watch(mut self, observer: Arc<dyn Observer>) -> Self {
        self.extras().observer = Some(observer);
        self
    }

    /// Replaces the options set so far, except the time-out, the order and `when_full`.
    #[inline]
    pub(crate) fn sharing(mut self, options: SharedOptions) -> Self {
        self.extras = Some(options.0);
        self
    }

    /// As [`Pool::execute`].
    #[inline]
    pub fn execute<F>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.without_handle(task, |task, shelf| Body::new(move |_| task(), shelf))
    }

    /// As [`Pool::execute_fallible`].
    pub fn execute_fallible<F, E>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() -> Result<(), E> + Send + 'static,
        E: Display,
    {
        self.without_handle(task, |task, shelf| {
            Body::new(move |output| output.note_failure(&task()), shelf)
        })
    }

    /// As [`Pool::submit`].
    #[inline]
    pub fn submit<F, T>(self, task: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.with_handle(task, returning)
    }

    /// As [`Pool::submit_fallible`].
    pub fn submit_fallible<F, T, E>(self, task: F) -> Result<Task<Result<T, E>>, Rejected<F>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Display + Send + 'static,
    {
        self.with_handle(task, fallible)
    }

    /// As [`Pool::submit_async`].
    pub fn submit_async<F, T>(
        self,
        task: F,
    ) -> impl Future<Output = Result<Task<T>, Rejected<F>>> + Send + use<'a, F, T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.when_room(task, returning)
    }

    /// As [`Pool::submit_async`], and an `Err` is counted and logged as a failure.
    pub fn submit_fallible_async<F, T, E>(
        self,
        task: F,
    ) -> impl Future<Output = Result<Task<Result<T, E>>, Rejected<F>>> + Send + use<'a, F, T, E>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Display + Send + 'static,
    {
        self.when_room(task, fallible)
    }

    #[inline(always)]
    fn ticket<T>(&mut self, span: Option<Span>) -> Arc<Ticket> {
        Ticket::issue::<T>(self.pool, self.timeout, self.extras.take(), span)
    }

    #[inline]
    fn request(&self, ticket: Option<Arc<Ticket>>) -> Request {
        Request {
            origin: self.origin,
            ticket,
            order: self.order,
            when_full: self.when_full,
        }
    }

    #[inline(always)]
    fn without_handle<F: Send>(mut self, task: F, erase: impl Erase<F>) -> Result<(), Rejected<F>> {
        let span = current_span();
        let has_options = self.timeout.is_some() || self.extras.is_some() || span.is_some();
        let ticket = has_options.then(|| self.ticket::<()>(span));
        self.admit(ticket, task, erase).map(drop)
    }

    #[inline(always)]
    fn with_handle<F: Send, T: 'static>(
        mut self,
        task: F,
        erase: impl Erase<F>,
    ) -> Result<Task<T>, Rejected<F>> {
        let ticket = self.ticket::<T>(current_span());
        let id = self.admit(Some(ticket.clone()), task, erase)?;
        Ok(Task::new(id, ticket))
    }

    async fn when_room<F: Send, T: 'static>(
        mut self,
        task: F,
        erase: impl Erase<F>,
    ) -> Result<Task<T>, Rejected<F>> {
        let ticket = self.ticket::<T>(current_span());
        let mut request = self.request(Some(ticket.clone()));
        let quick = self.pool.admit_quickly(&mut request, task, erase);
        let id = match quick.map_err(|(task, _inbox)| task) {
            Ok(id) => id,
            Err(task) => {
                let mut task = Some(task);
                let admitted = self
                    .pool
                    .admit_when_room(&mut request, &mut || erase(take(&mut task), None))
                    .await;
                admitted.map_err(|reason| self.rejected(reason, take(&mut task)))?
            }
        };
        Ok(Task::new(id, ticket))
    }

    #[inline(always)]
    fn admit<F: Send>(
        &self,
        ticket: Option<Arc<Ticket>>,
        task: F,
        erase: impl Erase<F>,
    ) -> Result<TaskId, Rejected<F>> {
        let mut request = self.request(ticket);
        self.pool
            .admit_quickly(&mut request, task, erase)
            .or_else(|(task, inbox)| {
                let mut task = Some(task);
                let admitted = self
                    .pool
                    .admit(inbox, &mut request, &mut || erase(take(&mut task), None));
                admitted.map_err(|reason| self.rejected(reason, take(&mut task)))
            })
    }

    fn rejected<F>(&self, reason: Refusal, task: F) -> Rejected<F> {
        Rejected::new(self.pool.name.clone(), reason, task)
    }
}

impl fmt::Debug for TaskBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskBuilder")
            .field("pool", &self.pool.name)
            .finish_non_exhaustive()
    }
}

#[inline(always)]
fn current_span() -> Option<Span> {
    let span = (LevelFilter::current() != LevelFilter::OFF).then(Span::current);
    span.filter(|span| !span.is_none())
}

/// Turns the user's closure into a [`Body`].
trait Erase<F>: Fn(F, Option<&mut Shelf>) -> Body + Copy + Send + Sync {}
impl<F, E: Fn(F, Option<&mut Shelf>) -> Body + Copy + Send + Sync> Erase<F> for E {}

fn take<F>(task: &mut Option<F>) -> F {
    task.take()
        .expect("a task is either accepted or refused, once")
}

#[inline]
fn returning<T: Send + 'static>(
    task: impl FnOnce() -> T + Send + 'static,
    shelf: Option<&mut Shelf>,
) -> Body {
    Body::new(move |output| output.set_value(task()), shelf)
}

fn fallible<T, E>(
    task: impl FnOnce() -> Result<T, E> + Send + 'static,
    shelf: Option<&mut Shelf>,
) -> Body
where
    T: Send + 'static,
    E: Display + Send + 'static,
{
    Body::new(
        move |output| {
            let result = task();
            output.note_failure(&result);
            output.set_value(result);
        },
        shelf,
    )
}
