//! What a handler knows about its run.

use std::sync::Arc;

use super::argument::States;

/// The run that a handler is executing.
#[derive(Clone, Debug)]
pub struct JobContext {
    params: Arc<str>,
    states: Arc<States>,
}

impl JobContext {
    /// The trigger's parameters, or else the job's.
    pub fn params(&self) -> &str {
        &self.params
    }

    pub(crate) fn states(&self) -> &States {
        &self.states
    }
}
