//! The executor's alert channels.

use crate::alert::channels::{Channels, Plan};
use crate::config::{Config, ConfigError};
use crate::job::{DEFAULT_POOL, Dispatcher};

impl Dispatcher {
    pub(crate) fn channels(&self) -> &Channels {
        &self.0.channels
    }

    /// Checks `config`'s channels, whose routes may name only the pools that a start from it would have.
    pub(crate) fn plan_channels(&self, config: &Config) -> Result<Plan, ConfigError> {
        let given = self.catalog().pools.declared_names();
        let mut names: Vec<_> = given.chain([DEFAULT_POOL]).collect();
        names.extend(config.pools.keys().map(String::as_str));
        names.sort_unstable();
        names.dedup();
        self.channels().plan(config, &names)
    }
}
