//! The executor's alert channels.

use crate::alert::channels::{Channels, Plan};
use crate::config::{Config, ConfigError};
use crate::job::Dispatcher;

impl Dispatcher {
    pub(crate) fn channels(&self) -> &Channels {
        &self.0.channels
    }

    /// Checks `config`'s channels, whose routes may name its pools and those there are already.
    pub(crate) fn plan_channels(&self, config: &Config) -> Result<Plan, ConfigError> {
        let pools = self.pools();
        let mut names: Vec<_> = pools.iter().map(|pool| pool.name()).collect();
        names.extend(config.pools.keys().map(String::as_str));
        names.sort_unstable();
        names.dedup();
        self.channels().plan(config, &names)
    }
}
