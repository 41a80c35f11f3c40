//! `[scheduler]` for `backend = "zookeeper"`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use executor_runtime::config::{Config, ConfigError, Secret};
use serde::Deserialize;

use super::java::strategy::Strategy;
use super::layout::{Layout, check_name};

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub(crate) struct Section {
    pub(crate) servers: Vec<String>,
    namespace: Option<String>,
    ledger: Option<String>,
    pub(crate) session_timeout: Duration,
    /// `user:password`.
    pub(crate) digest: Option<Secret>,
    pub(crate) tls: Option<Tls>,
    /// This node's name under `servers`.
    pub(crate) ip: Option<Ipv4Addr>,
    /// Where other people reach this node's admin port.
    pub(crate) admin_url: Option<String>,
    pub(crate) labels: BTreeSet<String>,
    /// Takes only jobs that have labels.
    pub(crate) reserved: bool,
    /// Local settings replace the stored ones at start.
    pub(crate) overwrite: bool,
    pub(crate) jobs: BTreeMap<String, JobOptions>,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            namespace: None,
            ledger: None,
            session_timeout: Duration::from_secs(60),
            digest: None,
            tls: None,
            ip: None,
            admin_url: None,
            labels: BTreeSet::new(),
            reserved: false,
            overwrite: false,
            jobs: BTreeMap::new(),
        }
    }
}

/// PEM files. They are read for each new session, so they can be rotated.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Tls {
    pub(crate) ca: PathBuf,
    pub(crate) cert: Option<PathBuf>,
    pub(crate) key: Option<PathBuf>,
}

/// `[scheduler.jobs.*]`: what has a meaning only beside ElasticJob.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct JobOptions {
    pub(crate) strategy: Option<Strategy>,
    /// Written to a new job's root, where Java nodes compare it with their own.
    pub(crate) java_class: Option<String>,
    /// The job to run once before each fire's shards.
    pub(crate) before_fire: Option<String>,
    /// The job to run once after them.
    pub(crate) after_fire: Option<String>,
}

impl Section {
    pub(crate) fn read(config: &Config) -> Result<(Self, Layout), ConfigError> {
        let mut section: Self = config.scheduler()?;
        let fault = |key, message: String| config.error_at(&["scheduler", key], message);
        section.servers = servers(&section.servers).map_err(|message| fault("servers", message))?;
        let namespace = section.namespace.as_ref().unwrap_or(&config.app);
        let namespace = path(namespace).map_err(|message| fault("namespace", message))?;
        let ledger = section
            .ledger
            .clone()
            .unwrap_or_else(|| format!("{namespace}-executor"));
        let ledger = path(&ledger).map_err(|message| fault("ledger", message))?;
        let lies_in = |a: &str, b: &str| format!("{a}/").starts_with(&format!("{b}/"));
        if lies_in(&ledger, &namespace) || lies_in(&namespace, &ledger) {
            let message =
                "must lie beside the namespace, each of whose children ElasticJob takes for a job";
            return Err(fault("ledger", message.into()));
        }
        if !(Duration::from_secs(1)..=Duration::from_secs(3600)).contains(&section.session_timeout)
        {
            return Err(fault("session_timeout", "must be from 1s to 1h".into()));
        }
        if section
            .digest
            .as_ref()
            .is_some_and(|digest| !digest.expose().contains(':'))
        {
            return Err(fault("digest", "must be written \"user:password\"".into()));
        }
        if section
            .tls
            .as_ref()
            .is_some_and(|tls| tls.cert.is_some() != tls.key.is_some())
        {
            return Err(fault(
                "tls",
                "needs both `cert` and `key`, or neither".into(),
            ));
        }
        if section.reserved && section.labels.is_empty() {
            return Err(fault(
                "reserved",
                "needs `labels`, or this node could run no job".into(),
            ));
        }
        if config.store.sync {
            let why = "has no use here: ZooKeeper keeps what must outlast this machine";
            return Err(config.error_at(&["store", "sync"], why));
        }
        if let Some(Tls { ca, cert, key }) = &mut section.tls {
            for (name, path) in [
                ("ca", Some(ca)),
                ("cert", cert.as_mut()),
                ("key", key.as_mut()),
            ] {
                if let Some(path) = path {
                    *path = config.path_at(&["scheduler", "tls", name], path);
                }
            }
        }
        Ok((section, Layout { namespace, ledger }))
    }
}

/// Also takes ElasticJob's `serverLists`, which has them all in one string.
fn servers(written: &[String]) -> Result<Vec<String>, String> {
    let each = written
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::trim);
    let servers = each.filter(|server| !server.is_empty()).map(|server| {
        let (host, port) = match server.rsplit_once(':') {
            Some(parts) if !server.ends_with(']') => parts,
            _ => (server, "2181"),
        };
        if server.contains('/') {
            Err(format!(
                "{server:?} must be only host:port; a path belongs in `namespace`"
            ))
        } else if host.is_empty() || !port.parse::<u16>().is_ok_and(|port| port > 0) {
            Err(format!(
                "{server:?} is not a host:port such as \"zk-1:2181\""
            ))
        } else {
            Ok(format!("{host}:{port}"))
        }
    });
    let servers: Vec<_> = servers.collect::<Result<_, _>>()?;
    if servers.is_empty() {
        return Err(
            "must list the ensemble, as in [\"zk-1:2181\", \"zk-2:2181\", \"zk-3:2181\"]".into(),
        );
    }
    Ok(servers)
}

fn path(written: &str) -> Result<String, String> {
    let steps = written.trim().trim_matches('/');
    steps.split('/').try_for_each(check_name)?;
    Ok(format!("/{steps}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(keys: &str) -> Result<(Section, Layout), String> {
        let config = Config::from_toml(&format!("app = 'billing'\n[scheduler]\n{keys}")).unwrap();
        Section::read(&config).map_err(|error| error.to_string())
    }

    #[test]
    fn servers_alone_are_enough() {
        let (section, layout) = read("servers = ['a:1, b', '[::1]']").unwrap();
        assert_eq!(section.servers, ["a:1", "b:2181", "[::1]:2181"]);
        assert_eq!(section.session_timeout, Duration::from_secs(60));
        assert_eq!(
            (&*layout.namespace, &*layout.ledger),
            ("/billing", "/billing-executor")
        );
    }

    #[test]
    fn mistakes_name_their_key() {
        for (keys, expected) in [
            ("", "scheduler.servers: must list"),
            ("servers = ['a:1/jobs']", "belongs in `namespace`"),
            ("servers = ['a:x']", "not a host:port"),
            (
                "servers = ['a']\nnamespace = 'a//b'",
                "line 4: scheduler.namespace",
            ),
            (
                "servers = ['a']\nledger = 'billing/state'",
                "beside the namespace",
            ),
            ("servers = ['a']\nsession_timeout = '60ms'", "from 1s to 1h"),
            ("servers = ['a']\ndigest = 'hunter2'", "user:password"),
            (
                "servers = ['a']\n[store]\nsync = true",
                "store.sync: has no use",
            ),
            ("servers = ['a']\nreserved = true", "needs `labels`"),
            (
                "servers = ['a']\ntls = { ca = 'a', key = 'b' }",
                "both `cert` and `key`",
            ),
        ] {
            let error = read(keys).unwrap_err();
            assert!(
                error.contains(expected) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
