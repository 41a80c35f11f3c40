//! A fire whose runs a ZooKeeper cluster places on its nodes. The request names none, so they are told
//! from the runs that there were before it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::{Fire, ending};
use crate::client::{Client, list, number, take_items};
use crate::failure::{Exit, Failure, Result};
use crate::output::{Column, plain};
use crate::remote::cluster::{LARGEST_PAGE, RUNS};

pub(crate) struct ClusterFire {
    job: String,
    fire_time: Option<Timestamp>,
    /// The runs for that time that are not this request's, by [`identity`].
    earlier: BTreeSet<[u64; 3]>,
    shards: BTreeSet<u64>,
    runs: Vec<Value>,
}

impl ClusterFire {
    pub(crate) async fn before_trigger(
        client: &Client,
        job: &str,
        fire_time: &str,
    ) -> Result<Self> {
        let shards = shards(client, job).await?;
        let enabled = shards.iter().filter(|shard| shard["disabled"] != true);
        let mut fire = Self::new(
            job,
            fire_time,
            enabled.map(|shard| number(&shard["index"])).collect(),
        );
        if fire.shards.is_empty() {
            let message = "in a cluster, --wait needs a job with an enabled shard";
            return Err(Failure::new(message).hint("trigger it without --wait"));
        }
        fire.earlier = fire.read(client).await?.iter().map(identity).collect();
        Ok(fire)
    }

    pub(crate) async fn before_rerun(client: &Client, run: &Value) -> Result<Self> {
        let mut fire = Self::new(
            &plain(&run["job"]),
            &plain(&run["fire_time"]),
            BTreeSet::new(),
        );
        let runs = fire.read(client).await?;
        fire.earlier = runs.iter().map(identity).collect();
        let own = runs
            .into_iter()
            .filter(|other| other["fire_id"] == run["fire_id"]);
        let last = latest(own.chain([run.clone()]));
        let failed = last
            .iter()
            .filter(|run| ending(run).is_some_and(|exit| exit != Exit::Success));
        fire.shards = failed.map(|run| number(&run["shard_index"])).collect();
        Ok(fire)
    }

    fn new(job: &str, fire_time: &str, shards: BTreeSet<u64>) -> Self {
        Self {
            job: job.to_owned(),
            fire_time: fire_time.parse().ok(),
            earlier: BTreeSet::new(),
            shards,
            runs: Vec::new(),
        }
    }

    /// The shards' runs for the fire's time, newest first, less the earlier ones.
    async fn read(&self, client: &Client) -> Result<Vec<Value>> {
        let request = (client.get(&["cluster", "runs"]))
            .query("job", Some(&self.job))
            .query("limit", Some(LARGEST_PAGE));
        let mut runs = take_items(&mut request.send_patiently().await?);
        runs.retain(|run| {
            plain(&run["fire_time"]).parse().ok() == self.fire_time
                && run["shard_index"].is_u64()
                && !self.earlier.contains(&identity(run))
        });
        Ok(runs)
    }
}

impl Fire for ClusterFire {
    const COLUMNS: &[Column] = RUNS;

    async fn refresh(&mut self, client: &Client) -> Result<bool> {
        // The cluster keeps only a shard's last few runs, so those already seen are remembered.
        let seen = self.runs.clone();
        self.runs = latest(self.read(client).await?.into_iter().chain(seen));
        if self.runs.len() < self.shards.len() || self.runs.iter().any(|run| ending(run).is_none())
        {
            return Ok(false);
        }
        // A retry is first owed and then under way, so it is looked for in that order.
        let shards = shards(client, &self.job).await?;
        let is_owed = |run: &Value| {
            let shard = shards
                .iter()
                .find(|shard| shard["index"] == run["shard_index"]);
            run["status"] != "succeeded" && shard.is_some_and(|shard| shard["owed"] != 0)
        };
        let again = latest(
            self.read(client)
                .await?
                .into_iter()
                .chain(self.runs.clone()),
        );
        Ok(!self.runs.iter().any(is_owed) && again == self.runs)
    }

    fn runs(&self) -> &[Value] {
        &self.runs
    }

    fn shards(&self) -> usize {
        self.shards.len()
    }
}

async fn shards(client: &Client, job: &str) -> Result<Vec<Value>> {
    let job = client
        .get(&["cluster", "jobs", job])
        .send_patiently()
        .await?;
    if list(&job["instances"])
        .iter()
        .any(|instance| instance["java"] == true)
    {
        let message = "a Java node shares this job, and the cluster keeps no results of its shards";
        return Err(Failure::new(message).hint("trigger it without --wait"));
    }
    Ok(list(&job["shards"]).to_vec())
}

fn identity(run: &Value) -> [u64; 3] {
    ["fire_id", "shard_index", "attempt"].map(|key| number(&run[key]))
}

/// The first of each shard's runs, by shard.
fn latest(newest_first: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut by_shard = BTreeMap::new();
    for run in newest_first {
        by_shard.entry(number(&run["shard_index"])).or_insert(run);
    }
    by_shard.into_values().collect()
}
