//! A fire whose runs are on the executor that was asked.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Fire, ending};
use crate::client::{Client, number, take_items};
use crate::failure::{Failure, Result};
use crate::output::Column;
use crate::remote::runs::{LARGEST_PAGE, RUNS};

pub(crate) struct LocalFire(Vec<Value>);

impl LocalFire {
    pub(crate) fn new(runs: Vec<Value>) -> Result<Self> {
        match runs.is_empty() {
            true => Err(Failure::new(
                "the backend has taken it, but names no run to wait for",
            )),
            false => Ok(Self(runs)),
        }
    }

    /// The runs yet to be read to their end, each with its shard's place in the list.
    fn pending(&self) -> BTreeMap<u64, usize> {
        let pending = |(place, run): (usize, &Value)| match ending(run) {
            None => Some((number(&run["id"]), place)),
            Some(_) => run["next_run"].as_u64().map(|retry| (retry, place)),
        };
        self.0.iter().enumerate().filter_map(pending).collect()
    }
}

impl Fire for LocalFire {
    const COLUMNS: &[Column] = RUNS;

    /// Shards have consecutive ids, so a page that starts at the newest has a thousand of them.
    async fn refresh(&mut self, client: &Client) -> Result<bool> {
        let mut unread = self.pending();
        while let Some((&newest, &place)) = unread.last_key_value() {
            let request = (client.get(&["runs"]))
                .query("job", self.0[place]["job"].as_str())
                .query("cursor", Some(newest + 1))
                .query("limit", Some(unread.len().min(LARGEST_PAGE)));
            for run in take_items(&mut request.send_patiently().await?) {
                if let Some(place) = unread.remove(&number(&run["id"])) {
                    self.0[place] = run;
                }
            }
            if unread.contains_key(&newest) {
                return Err(Failure::new(format_args!(
                    "run {newest} is no longer kept, so its result is unknown"
                )));
            }
        }
        Ok(self.pending().is_empty())
    }

    fn runs(&self) -> &[Value] {
        &self.0
    }
}
