//! ElasticJob's sharding strategies, with its exact results.

use serde::{Deserialize, Serialize};

/// How a leader deals the shards out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Strategy {
    #[default]
    AvgAllocation,
    Odevity,
    /// Rotates the nodes by the job's name, not between fires.
    RoundRobin,
    /// Rotates the nodes by the job's name and the time.
    SingleShardingBalance,
}

impl Strategy {
    const ALL: [Self; 4] = [
        Self::AvgAllocation,
        Self::Odevity,
        Self::RoundRobin,
        Self::SingleShardingBalance,
    ];

    pub(crate) fn java_name(self) -> &'static str {
        match self {
            Self::AvgAllocation => "AVG_ALLOCATION",
            Self::Odevity => "ODEVITY",
            Self::RoundRobin => "ROUND_ROBIN",
            Self::SingleShardingBalance => "SINGLE_SHARDING_BALANCE",
        }
    }

    pub(crate) fn from_java_name(name: &str) -> Option<Self> {
        let is_named = |strategy: &Self| strategy.java_name().eq_ignore_ascii_case(name);
        Self::ALL.into_iter().find(is_named)
    }

    /// Each shard's owner, in order; nothing if there are no nodes.
    pub(crate) fn assign<T: AsRef<str> + Clone>(
        self,
        job: &str,
        mut nodes: Vec<T>,
        shards: u32,
        unix_millis: i64,
    ) -> Vec<T> {
        if nodes.is_empty() {
            return nodes;
        }
        nodes.sort_by(|a, b| b.as_ref().encode_utf16().cmp(a.as_ref().encode_utf16()));
        let (count, hash) = (nodes.len(), java_hash(job));
        let turn = |by: i32| by.unsigned_abs() as usize % count;
        match self {
            Self::Odevity if hash % 2 == 0 => nodes.reverse(),
            Self::AvgAllocation | Self::Odevity => {}
            Self::RoundRobin => nodes.rotate_left(turn(hash)),
            Self::SingleShardingBalance => {
                nodes.rotate_left(turn(hash.wrapping_add(unix_millis as i32)));
            }
        }
        let each = shards as usize / count;
        let position = |shard: usize| match shard.checked_sub(each * count) {
            Some(left_over) => left_over,
            None => shard / each,
        };
        (0..shards as usize)
            .map(|shard| nodes[position(shard)].clone())
            .collect()
    }
}

/// `String.hashCode`.
fn java_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| {
        hash.wrapping_mul(31).wrapping_add(unit.into())
    })
}

#[cfg(test)]
mod tests {
    use super::Strategy::{self, *};

    const NODES: [&str; 3] = ["10.0.0.9@-@7", "10.0.0.2@-@7", "10.0.0.10@-@7"];

    /// Owners as letters: `A` is the first of `NODES`.
    fn owners(strategy: Strategy, job: &str, shards: u32, millis: i64) -> String {
        let letter = |owner| ['A', 'B', 'C'][NODES.iter().position(|&n| n == owner).unwrap()];
        let shuffled = vec![NODES[1], NODES[2], NODES[0]];
        let owners = strategy.assign(job, shuffled, shards, millis);
        owners.into_iter().map(letter).collect()
    }

    #[test]
    fn results_are_javas() {
        for (strategy, job, shards, expected) in [
            (AvgAllocation, "any", 2, "AB"),
            (AvgAllocation, "any", 8, "AABBCCAB"),
            (AvgAllocation, "any", 10, "AAABBBCCCA"),
            (Odevity, "demoTask", 8, "CCBBAACB"),
            (Odevity, "billing", 8, "AABBCCAB"),
            (RoundRobin, "demoTask", 8, "AABBCCAB"),
            (RoundRobin, "billing", 8, "BBCCAABC"),
            (RoundRobin, "订单同步", 8, "CCAABBCA"),
            (RoundRobin, "job😀", 8, "BBCCAABC"),
        ] {
            assert_eq!(
                owners(strategy, job, shards, 0),
                expected,
                "{strategy:?} {job}"
            );
        }
    }

    #[test]
    fn the_balancing_strategy_turns_with_the_time() {
        let turns = [0, 1, 2].map(|millis| owners(SingleShardingBalance, "demoTask", 2, millis));
        assert_eq!(turns, ["AB", "BC", "CA"]);
    }

    #[test]
    fn a_name_whose_hash_has_no_absolute_value_is_served() {
        assert_eq!(super::java_hash("polygenelubricants"), i32::MIN);
        assert_eq!(owners(RoundRobin, "polygenelubricants", 3, 0), "CAB");
    }

    #[test]
    fn single_shard_jobs_spread_evenly() {
        let all: String = (0..900)
            .map(|n| owners(RoundRobin, &format!("job-{n}"), 1, 0))
            .collect();
        for node in ['A', 'B', 'C'] {
            assert!((270..=330).contains(&all.matches(node).count()));
        }
    }
}
