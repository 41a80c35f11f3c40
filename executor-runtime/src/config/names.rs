//! Variables cannot spell every name, so the sections that they make take the names that the code uses.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::tree::Node;
use super::{Config, ConfigError, environment};

impl Config {
    /// Gives sections that only the environment has made the names that the code uses, so that
    /// `EXECUTOR_JOBS__DAILY_REPORT__CRON` reaches a handler called `daily-report`.
    pub(crate) fn adopt_names(&mut self, pools: &[&str], jobs: &[&str]) -> Result<(), ConfigError> {
        let sections = [
            &["pools"][..],
            &["jobs"],
            &["alerts", "pools"],
            &["alerts", "jobs"],
        ];
        let is_spelt = |table: &Node| table.entries().any(|(_, node)| node.is_from_environment());
        // The lists of names below are long where there are very many jobs.
        if !sections
            .iter()
            .filter_map(|key| self.node(key))
            .any(is_spelt)
        {
            return Ok(());
        }
        let named_by_jobs = self.jobs.sections().flat_map(|(_, job)| job.pool.clone());
        let named_by_jobs: Vec<_> = named_by_jobs.collect();
        let named_by_jobs = named_by_jobs.iter().map(String::as_str);
        let pools: Vec<_> = named_by_jobs.chain(pools.iter().copied()).collect();
        let tree = Arc::make_mut(&mut self.tree);
        adopt(tree, "pools", &mut self.pools, &pools)?;
        for (key, name) in respellings(self.jobs.written(), jobs)? {
            if !self.jobs.has(name) {
                self.jobs.rename(&key, name);
            }
        }
        let Some(alerts) = tree.table_mut().get_mut("alerts") else {
            return Ok(());
        };
        let pools: Vec<_> = self.pools.keys().map(String::as_str).chain(pools).collect();
        adopt(alerts, "pools", &mut self.alerts.pools, &pools)?;
        let jobs: Vec<_> = self.jobs.names().chain(jobs.iter().copied()).collect();
        adopt(alerts, "jobs", &mut self.alerts.jobs, &jobs)
    }
}

fn adopt<T>(
    tree: &mut Node,
    section: &str,
    typed: &mut BTreeMap<String, T>,
    names: &[&str],
) -> Result<(), ConfigError> {
    let nodes = tree.table_mut().entry(section.into()).or_default();
    for (key, name) in respellings(nodes, names)? {
        if !typed.contains_key(name) {
            nodes.rename(&key, name);
            let settings = typed.remove(&key);
            typed.extend(settings.map(|settings| (name.to_owned(), settings)));
        }
    }
    Ok(())
}

/// The keys of `table` that only the environment has made, each with the one of `names` that it stands for.
fn respellings<'a>(table: &Node, names: &[&'a str]) -> Result<Vec<(String, &'a str)>, ConfigError> {
    let mut found = Vec::new();
    for (key, node) in table
        .entries()
        .filter(|(_, node)| node.is_from_environment())
    {
        let name = environment::spelt_like(key, names.iter().copied())
            .map_err(|error| error.at(node.origin.as_ref()))?;
        found.extend(name.map(|name| (key.to_owned(), name)));
    }
    Ok(found)
}
