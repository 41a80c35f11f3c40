//! Which of our nodes should claim a piece of work. Two that disagree only lose a little time (rule 4).

use std::time::Duration;

use executor_runtime::job::Route;
use sha2::{Digest, Sha256};

use super::view::View;
use crate::zookeeper::duty::Rules;
use crate::zookeeper::java::strategy::Strategy;
use crate::zookeeper::layout::{Key, Name, Slot, is_ours};
use crate::zookeeper::ledger::{Marker, Request, Work};

/// How long each node in line gives those before it.
const TURN: Duration = Duration::from_secs(3);

impl Rules {
    /// The route, if it chooses a node for each fire.
    pub(crate) fn route_by_fire(&self) -> Option<Route> {
        match (self.terms.route, self.terms.strategy, self.terms.shards) {
            (Route::Shard, Strategy::SingleShardingBalance, 1) => Some(Route::RoundRobin),
            (Route::Shard | Route::Broadcast, ..) => None,
            (route, ..) => Some(route),
        }
    }
}

impl View<'_> {
    /// Whether any work of the slot could fall to this node.
    pub(super) fn could_run(&self, rules: &Rules, slot: Slot, marker: &Marker) -> bool {
        let shard = slot.shard().filter(|&shard| shard < marker.total);
        match shard.map(|shard| self.tree.owner(shard)) {
            _ if marker.holder.is_some() => true,
            Some(_) if rules.route_by_fire().is_some() => true,
            Some(Some(owner)) if is_ours(owner) && self.is_enabled(owner) => owner == &**self.me(),
            // Our leader is about to find it an owner. Java's does that only at its next fire.
            Some(_) if !self.is_mixed => false,
            _ => self.is_steward(),
        }
    }

    pub(super) fn is_my_turn(
        &self,
        rules: &Rules,
        slot: Slot,
        marker: &Marker,
        work: Option<&Work>,
    ) -> bool {
        let shard = slot
            .shard()
            .filter(|&shard| shard < marker.total && marker.holder.is_none());
        let (Some(route), Some(shard), Some(work)) = (rules.route_by_fire(), shard, work) else {
            return true;
        };
        let mut line = self.enabled.clone();
        let member = |id: &Name| self.mirror.members.get(id);
        let luck = |id: &Name| {
            hash(&[
                self.job,
                id,
                &format!("{shard} {} {}", work.fire.id, work.attempt()),
            ])
        };
        match route {
            Route::RoundRobin => {
                let turn = (hash(&[self.job]) >> 1) + marker.claims + u64::from(shard);
                line.rotate_left((turn % self.enabled.len() as u64) as usize);
            }
            Route::ConsistentHash => {
                let request = work
                    .request
                    .and_then(|number| self.tree.record::<Request>(Key::Request(number)));
                let params = request
                    .and_then(|request| request.params.as_deref())
                    .unwrap_or(&rules.settings.params);
                let host = |id| member(id).map_or("", |member| &member.host);
                line.sort_by_cached_key(|id| {
                    hash(&[self.job, host(id), &shard.to_string(), params])
                });
            }
            Route::LeastBusy => {
                line.sort_by_cached_key(|id| (member(id).map(|member| member.load), luck(id)))
            }
            _ => line.sort_by_cached_key(|id| luck(id)),
        }
        let ahead = line.iter().take_while(|&&id| id != self.me()).count();
        self.has_lasted(("turn", slot, marker.claims), TURN * ahead as u32)
    }
}

/// The same on every node, whatever it was built with.
fn hash(parts: &[&str]) -> u64 {
    let digest = parts
        .iter()
        .fold(Sha256::new(), |hash, part| {
            hash.chain_update(part).chain_update([0])
        })
        .finalize();
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}
