//! What our own znodes hold, as JSON. Nodes of different versions read it, so a new field needs a default.

use std::collections::{BTreeMap, BTreeSet};

use executor_runtime::job::{Cause, RunId, RunStatus, Tries};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::layout::Name;
use super::terms::Terms;
use crate::schedule::{Gate, Place};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One session of one of our processes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Member {
    pub(crate) labels: BTreeSet<String>,
    pub(crate) reserved: bool,
    /// Stays the same when the process restarts, as the id does not.
    pub(crate) host: String,
    pub(crate) admin_url: Option<String>,
    /// Tasks that run or wait on its pools.
    pub(crate) load: u64,
}

/// What is true of a job as a whole.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Control {
    /// In force.
    pub(crate) terms: Terms,
    /// The local settings of the node that last published its own. What differs from them is a new wish.
    pub(crate) declared: Terms,
    /// A node that has those settings, once they have replaced another node's.
    pub(crate) sponsor: Option<Name>,
    /// The system zone of the node that wrote this first, for a job that names no zone.
    pub(crate) system_zone: String,
    /// What the API has done to the job, as the executor keeps it.
    pub(crate) edit: Option<Json>,
    /// It was created over the API, and has been removed there.
    pub(crate) removed: bool,
    pub(crate) pause: Option<Pause>,
    /// The number of the last request.
    pub(crate) requests: u64,
    /// When Java was last seen in the job, give or take an hour.
    pub(crate) java_seen: Option<Timestamp>,
}

impl Control {
    pub(crate) fn is_paused(&self) -> bool {
        self.pause.is_some_and(|pause| pause.until.is_none())
    }
}

/// The last pause. Scheduled times after `from`, up to `until`, do not fire.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Pause {
    pub(crate) from: Timestamp,
    pub(crate) until: Option<Timestamp>,
}

impl Pause {
    pub(crate) fn covers(self, time: Timestamp) -> bool {
        self.from < time && self.until.is_none_or(|until| time <= until)
    }
}

/// All that one slot has taken on and not finished. Every decision about the slot is one write of this.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Marker {
    /// The shard count of the fires that it takes next. A shard beyond it only finishes what it owes.
    pub(crate) total: u32,
    /// Which scheduled times it has taken.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) place: Option<Place>,
    /// The number of the last request that it has taken.
    pub(crate) served: u64,
    /// The number of its last claim.
    pub(crate) claims: u64,
    /// The session that has the claims in `held`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) holder: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) held: Vec<Claim>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) owed: Vec<Work>,
    /// How many runs its history has been given, and when the last was.
    pub(crate) recorded: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) recorded_at: Option<Timestamp>,
    /// The last fire that was left to Java, which records none itself.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) javas_fire: Option<Timestamp>,
}

impl Marker {
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = &Work> {
        self.held.iter().map(|claim| &claim.work).chain(&self.owed)
    }
}

/// The right to start one run.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Claim {
    pub(crate) number: u64,
    pub(crate) work: Work,
    pub(crate) at: Timestamp,
    /// It was made as the shard's owner in a job with Java nodes (rules 12 and 13).
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) beside_java: bool,
}

/// What the runs of one fire have in common.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Fire {
    pub(crate) id: u64,
    pub(crate) time: Timestamp,
    /// The job and the fire whose dependencies led to this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) origin: Option<(Name, u64)>,
}

impl Fire {
    /// Every node gives a scheduled time the same id. It is even.
    pub(crate) fn scheduled(time: Timestamp) -> Self {
        Self {
            id: time.as_microsecond().unsigned_abs() & !1,
            time,
            origin: None,
        }
    }

    pub(crate) fn requested(time: Timestamp, now: Timestamp) -> Self {
        Self {
            id: now.as_microsecond().unsigned_abs() | 1,
            time,
            origin: None,
        }
    }
}

/// One attempt at one slot of one fire.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Work {
    pub(crate) fire: Fire,
    pub(crate) total: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) request: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cause: Cause,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) tries: Tries,
    /// The attempts before an operator asked for more, which count against no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) earlier_attempts: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) not_before: Option<Timestamp>,
    /// Java's nodes were waiting to reshard at its time, so it is theirs if the shard turns out to be.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) provisional: bool,
}

impl Work {
    pub(crate) fn new(fire: Fire, total: u32, cause: Cause) -> Self {
        Self {
            fire,
            total,
            request: None,
            cause,
            tries: Tries::default(),
            earlier_attempts: 0,
            not_before: None,
            provisional: false,
        }
    }

    pub(crate) fn attempt(&self) -> u32 {
        1 + self.earlier_attempts + self.tries.retries + self.tries.reruns
    }
}

/// A fire that no schedule implies. Each slot takes requests in the order of their numbers.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Request {
    pub(crate) fire: Fire,
    pub(crate) cause: Cause,
    pub(crate) params: Option<String>,
    /// These shards in place of all, each with the attempts that it has had, and no hooks.
    pub(crate) only: Option<BTreeMap<u32, u32>>,
}

/// A shard's last word on a fire that other jobs wait for.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Outcome {
    pub(crate) job: Name,
    pub(crate) fire: Fire,
    pub(crate) index: u32,
    pub(crate) total: u32,
    pub(crate) failure: Option<String>,
}

/// The schedule of a job whose fires wait for something: its parents, or the end of the fire before.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(crate) struct Pacer {
    pub(crate) place: Option<Place>,
    pub(crate) gate: Gate,
    /// The time and the request of a fixed delay's fire that has not ended.
    pub(crate) out: Option<(Timestamp, u64)>,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Ending {
    pub(crate) status: RunStatus,
    pub(crate) message: String,
    /// Its id on the node that ran it.
    pub(crate) run: Option<RunId>,
    pub(crate) fencing_token: Option<u64>,
    pub(crate) started_at: Option<Timestamp>,
}

impl Ending {
    const MESSAGE_BYTES: usize = 300;

    pub(crate) fn new(status: RunStatus, message: &str) -> Self {
        let message = message[..message.floor_char_boundary(Self::MESSAGE_BYTES)].to_owned();
        Self {
            status,
            message,
            run: None,
            fencing_token: None,
            started_at: None,
        }
    }
}

/// One entry of a slot's history.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct RunRecord {
    pub(crate) work: Work,
    pub(crate) ending: Ending,
    pub(crate) ended_at: Timestamp,
    pub(crate) node: Name,
    pub(crate) admin_url: Option<String>,
}
