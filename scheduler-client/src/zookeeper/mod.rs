//! Several copies of a service divide the jobs through ZooKeeper, alone or with ElasticJob's nodes.
//!
//! README.md, beside this file, has the protocol and the rules that comments cite.

mod api;
mod config;
mod connection;
mod driver;
mod duty;
mod history;
mod hooks;
mod java;
mod layout;
mod lease;
mod ledger;
mod local;
mod mirror;
mod node;
mod plan;
mod runs;
mod soundness;
mod terms;
#[cfg(test)]
mod tests;
mod tree;
mod txn;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};

use executor_runtime::config::{Config, ConfigError};
use executor_runtime::job::{
    BackendError, BackendHooks, Dispatcher, EditPolicy, JobSettings, RunId, SchedulerBackend,
};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, SetOnce};

use self::config::Section;
use self::connection::Connection;
use self::duty::ClaimId;
use self::hooks::Advice;
use self::layout::Name;
use self::lease::Lease;
use self::local::Local;
use self::node::Node;
use self::plan::Profile;

/// The outage before the first answer, during which a command waits rather than fails.
const CONNECTING: &str = "there is no session yet";

pub(crate) struct ZooKeeper(Arc<Shared>);

/// Nothing of the executor is called while one of these locks is held.
struct Shared {
    node: Mutex<Node>,
    /// Wakes the driver when the node has been told something.
    news: Notify,
    lease: Lease,
    /// For reads that bypass the mirror. The session ends when the driver drops it.
    connection: Mutex<Weak<Connection>>,
    outage: Mutex<Option<String>>,
    running: Mutex<HashMap<(Name, ClaimId), RunId>>,
    admin_address: OnceLock<SocketAddr>,
    runtime: SetOnce<Handle>,
}

impl Shared {
    fn tell(&self, news: impl FnOnce(&mut Node)) {
        news(&mut self.node.lock());
        self.news.notify_one();
    }
}

impl ZooKeeper {
    pub(crate) fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let (section, layout) = Section::read(config)?;
        let profile = Profile {
            section,
            system_zone: String::new(),
        };
        Ok(Self(Arc::new(Shared {
            node: Mutex::new(Node::new(profile, layout)),
            news: Notify::new(),
            lease: Lease::default(),
            connection: Mutex::default(),
            outage: Mutex::new(Some(CONNECTING.to_owned())),
            running: Mutex::default(),
            admin_address: OnceLock::new(),
            runtime: SetOnce::new(),
        })))
    }

    fn local(&self, dispatcher: &Dispatcher) -> Local {
        Local {
            shared: Arc::clone(&self.0),
            dispatcher: dispatcher.clone(),
        }
    }
}

impl SchedulerBackend for ZooKeeper {
    fn validate(&mut self, jobs: &[&JobSettings]) -> Result<(), BackendError> {
        Advice(Arc::clone(&self.0)).validate(jobs, jobs)
    }

    fn edit_policy(&self) -> Option<Box<dyn EditPolicy>> {
        Some(Box::new(Advice(Arc::clone(&self.0))))
    }

    fn hooks(
        &mut self,
        dispatcher: &Dispatcher,
    ) -> Result<Option<Arc<dyn BackendHooks>>, BackendError> {
        if self.0.node.lock().profile.section.tls.is_some() {
            connection::check_tls_provider()?;
        }
        dispatcher.set_kind_hooks(Advice(Arc::clone(&self.0)));
        self.0.node.lock().profile.system_zone = java::zone::of_system();
        Ok(Some(Arc::new(self.local(dispatcher))))
    }

    async fn run(self, dispatcher: Dispatcher) -> Result<(), BackendError> {
        let local = self.local(&dispatcher);
        let _ = self.0.runtime.set(Handle::current());
        tokio::select! {
            biased;
            never = local.follow_executor() => match never {},
            never = local.follow_store() => match never {},
            () = driver::run(&local) => Ok(()),
        }
    }
}
