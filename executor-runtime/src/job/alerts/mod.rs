//! The watch over the executor's pools.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};

use super::Dispatcher;
use super::dispatcher::Core;
use crate::alert::{Alerts, Pass, Source};
use crate::config::Config;
use crate::pool::{Pool, WeakPool};

struct Watch {
    core: Weak<Core>,
    pools: HashMap<String, WeakPool>,
}

impl Dispatcher {
    /// The executor's alerts, to subscribe to, or for a backend to raise its own.
    pub fn alerts(&self) -> &Alerts {
        &self.0.alerts
    }

    /// Begins to evaluate the rules for every pool and job, present and future.
    pub(crate) fn start_alerts(&self, config: &Config) -> io::Result<()> {
        let mut watch = Watch {
            core: Arc::downgrade(&self.0),
            pools: HashMap::new(),
        };
        watch.adopt_pools(self, Alerts::watch);
        self.alerts().add_source(watch);
        self.alerts().configure(&config.alerts);
        self.alerts().start(config.app.clone(), config.alerts.instance.clone())
    }
}

impl Watch {
    fn adopt_pools(&mut self, dispatcher: &Dispatcher, watch: fn(&Alerts, &Pool)) {
        for pool in dispatcher.pools().iter() {
            if !self.pools.get(pool.name()).is_some_and(|known| known.is(pool)) {
                self.pools.insert(pool.name().to_owned(), pool.downgrade());
                watch(dispatcher.alerts(), pool);
            }
        }
    }
}

impl Source for Watch {
    fn evaluate(&mut self, _: &mut Pass<'_>) -> bool {
        let Some(dispatcher) = self.core.upgrade().map(Dispatcher) else {
            return false;
        };
        self.adopt_pools(&dispatcher, Alerts::watch_from_birth);
        true
    }
}
