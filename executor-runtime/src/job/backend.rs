//! The contract between the executor and a scheduler.

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use super::{BackendHooks, Dispatcher, EditPolicy, Job, JobSettings};

/// Why a backend cannot start or go on.
pub type BackendError = Box<dyn Error + Send + Sync>;

/// Decides when jobs run, and which shards. Overlap, time-outs, cancelling, history and logs are the
/// [`Dispatcher`]'s, so they work the same under every backend.
///
/// `examples/custom_backend.rs` is a complete one.
pub trait SchedulerBackend: Send + 'static {
    /// Jobs that it brings itself. They join the service's own, and the config applies to them too.
    fn jobs(&self) -> Vec<Job> {
        Vec::new()
    }

    /// Checks the jobs before anything runs. An error stops the executor from starting.
    fn validate(&mut self, _jobs: &[&JobSettings]) -> Result<(), BackendError> {
        Ok(())
    }

    /// Its say in jobs that are added or edited later, which it hears of from [`Dispatcher::job_changes`].
    /// It is asked once.
    fn edit_policy(&self) -> Option<Box<dyn EditPolicy>> {
        None
    }

    /// Its part in starts, commands, the admin port and the drain. It is asked once, when the store is open
    /// and before any run has started. An error stops the executor from starting.
    fn hooks(
        &mut self,
        _dispatcher: &Dispatcher,
    ) -> Result<Option<Arc<dyn BackendHooks>>, BackendError> {
        Ok(None)
    }

    /// Triggers jobs until [`Dispatcher::draining`] resolves, then reports the results it still owes and
    /// returns.
    ///
    /// It runs on the executor's own single-threaded tokio runtime, as does whatever it spawns, so busy
    /// handlers cannot delay it. It shares that thread with the admin port and the drain, and so must
    /// never block.
    ///
    /// An error or a panic drains the executor, whose `run` then returns it. After an early `Ok` the
    /// executor goes on serving manual triggers. A backend that has not returned shortly after a drain's
    /// last run has ended is dropped.
    fn run(self, dispatcher: Dispatcher) -> impl Future<Output = Result<(), BackendError>> + Send;
}

/// A backend whose type is chosen at run time.
pub struct AnyBackend(Box<dyn ErasedBackend>);

impl AnyBackend {
    /// Hides `backend`'s type.
    pub fn new(backend: impl SchedulerBackend) -> Self {
        Self(Box::new(backend))
    }
}

impl SchedulerBackend for AnyBackend {
    fn jobs(&self) -> Vec<Job> {
        self.0.jobs_erased()
    }

    fn validate(&mut self, jobs: &[&JobSettings]) -> Result<(), BackendError> {
        self.0.validate_erased(jobs)
    }

    fn edit_policy(&self) -> Option<Box<dyn EditPolicy>> {
        self.0.edit_policy_erased()
    }

    fn hooks(&mut self, dispatcher: &Dispatcher) -> Hooks {
        self.0.hooks_erased(dispatcher)
    }

    fn run(self, dispatcher: Dispatcher) -> impl Future<Output = Result<(), BackendError>> + Send {
        self.0.run_erased(dispatcher)
    }
}

impl fmt::Debug for AnyBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AnyBackend").finish_non_exhaustive()
    }
}

type Hooks = Result<Option<Arc<dyn BackendHooks>>, BackendError>;
type Running = Pin<Box<dyn Future<Output = Result<(), BackendError>> + Send>>;

trait ErasedBackend: Send {
    fn jobs_erased(&self) -> Vec<Job>;
    fn validate_erased(&mut self, jobs: &[&JobSettings]) -> Result<(), BackendError>;
    fn edit_policy_erased(&self) -> Option<Box<dyn EditPolicy>>;
    fn hooks_erased(&mut self, dispatcher: &Dispatcher) -> Hooks;
    fn run_erased(self: Box<Self>, dispatcher: Dispatcher) -> Running;
}

impl<B: SchedulerBackend> ErasedBackend for B {
    fn jobs_erased(&self) -> Vec<Job> {
        self.jobs()
    }

    fn validate_erased(&mut self, jobs: &[&JobSettings]) -> Result<(), BackendError> {
        self.validate(jobs)
    }

    fn edit_policy_erased(&self) -> Option<Box<dyn EditPolicy>> {
        self.edit_policy()
    }

    fn hooks_erased(&mut self, dispatcher: &Dispatcher) -> Hooks {
        self.hooks(dispatcher)
    }

    fn run_erased(self: Box<Self>, dispatcher: Dispatcher) -> Running {
        Box::pin(async move { (*self).run(dispatcher).await })
    }
}
