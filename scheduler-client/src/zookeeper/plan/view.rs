//! All that a step may look at, and the questions that several ask.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::Timestamp;

use crate::schedule::Graph;
use crate::zookeeper::config::Section;
use crate::zookeeper::duty::{Duty, Rules, Wish};
use crate::zookeeper::layout::{Fixed, Key, Name, Part, Znode, ip_of, is_ours};
use crate::zookeeper::mirror::Mirror;
use crate::zookeeper::tree::Tree;

/// What does not change while the process lives.
#[derive(Debug)]
pub(crate) struct Profile {
    pub(crate) section: Section,
    /// Equal on two nodes only if their system zones agree.
    pub(crate) system_zone: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Session {
    pub(crate) id: Name,
    /// As the server granted it.
    pub(crate) timeout: Duration,
    /// This process's last few ids before that.
    pub(crate) earlier: Vec<Name>,
    pub(crate) is_draining: bool,
    /// The executor's store takes no writes, so it can start nothing.
    pub(crate) is_unfit: bool,
}

impl Session {
    /// Whether this process leaves every job to the others.
    pub(super) fn is_withdrawing(&self) -> bool {
        self.is_draining || self.is_unfit
    }
}

/// Since when each state that a step is waiting out has been seen.
pub(crate) type Waits = HashMap<u64, Timestamp>;

pub(crate) fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

pub(super) fn earlier(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_sub(by).unwrap_or(Timestamp::MIN)
}

pub(crate) struct View<'a> {
    pub(super) job: &'a Name,
    pub(super) mirror: &'a Mirror,
    pub(super) tree: &'a Tree,
    pub(super) duty: &'a Duty,
    pub(super) profile: &'a Profile,
    pub(super) session: &'a Session,
    pub(super) graph: &'a Graph,
    pub(super) now: Timestamp,
    /// Instances whose server is not disabled, in order of their ids.
    pub(super) enabled: Vec<&'a Name>,
    /// Java has an instance in the job, or has left one's name on a shard.
    pub(super) is_mixed: bool,
    waited: &'a Waits,
    waiting: RefCell<Waits>,
    wake: Cell<Option<Timestamp>>,
}

impl<'a> View<'a> {
    pub(crate) fn new(
        (job, tree, duty, waited): (&'a Name, &'a Tree, &'a Duty, &'a Waits),
        (mirror, profile, session, graph): (&'a Mirror, &'a Profile, &'a Session, &'a Graph),
        now: Timestamp,
    ) -> Self {
        let instances = tree.children(Fixed::Instances).map(|(id, _)| id);
        let is_enabled = |id: &&Name| tree.is_enabled(ip_of(id));
        let is_mixed = tree.has_java()
            || tree
                .items()
                .filter_map(|shard| tree.owner(shard))
                .any(|id| !is_ours(id));
        Self {
            enabled: instances.filter(is_enabled).collect(),
            waiting: RefCell::default(),
            wake: Cell::new(None),
            job,
            mirror,
            tree,
            duty,
            profile,
            session,
            graph,
            now,
            is_mixed,
            waited,
        }
    }

    /// The states that are still being waited out, and when the job must next be planned.
    pub(crate) fn finish(self) -> (Waits, Option<Timestamp>) {
        (self.waiting.into_inner(), self.wake.get())
    }

    /// Whether `time` has come. If not, the job is planned again when it has.
    pub(crate) fn has_reached(&self, time: Timestamp) -> bool {
        if self.now < time {
            self.wake_at(time);
        }
        time <= self.now
    }

    pub(crate) fn wake_at(&self, time: Timestamp) {
        self.wake
            .set(Some(self.wake.get().map_or(time, |wake| wake.min(time))));
    }

    /// Whether each plan has asked about `state` for this long.
    pub(super) fn has_lasted(&self, state: impl Hash, how_long: Duration) -> bool {
        let mut hasher = DefaultHasher::new();
        state.hash(&mut hasher);
        let since = self
            .waited
            .get(&hasher.finish())
            .map_or(self.now, |&since| since.min(self.now));
        self.waiting.borrow_mut().insert(hasher.finish(), since);
        self.has_reached(later(since, how_long))
    }

    pub(super) fn me(&self) -> &'a Name {
        &self.session.id
    }

    /// Whether `id` is or was this process.
    pub(super) fn is_or_was_me(&self, id: &Name) -> bool {
        id == self.me() || self.session.earlier.contains(id)
    }

    pub(super) fn is_enabled(&self, id: &str) -> bool {
        self.enabled.iter().any(|enabled| ***enabled == *id)
    }

    pub(super) fn part(&self, shard: u32, part: Part) -> Option<&'a str> {
        self.tree.text(Key::Part(shard, part))
    }

    pub(super) fn is_leader(&self) -> bool {
        self.tree.text(Fixed::Leader) == Some(self.me())
    }

    /// The one of our instances that does what no shard's owner does (rule 4).
    pub(super) fn steward(&self) -> Option<&'a Name> {
        let (tree, leader) = (self.tree, self.tree.text(Fixed::Leader));
        let ours = tree
            .children(Fixed::Instances)
            .map(|(id, _)| id)
            .filter(|id| is_ours(id));
        ours.min_by_key(|id| (!self.is_enabled(id), Some(&***id) != leader))
    }

    pub(super) fn is_steward(&self) -> bool {
        self.steward() == Some(self.me())
    }

    /// Whether Java's nodes are waiting for a new assignment.
    pub(super) fn java_is_resharding(&self) -> bool {
        self.is_mixed && (self.tree.has(Fixed::Necessary) || self.tree.has(Fixed::Processing))
    }

    fn is_exchanging_edit(&self) -> bool {
        self.duty.is_applying_edit
            || self
                .duty
                .orders
                .iter()
                .any(|order| matches!(order.wish, Wish::Edit { .. }))
    }

    /// Whether the cluster holds an edit from the API that the executor is yet to be given.
    pub(crate) fn lacks_edit(&self) -> bool {
        let stored = self
            .tree
            .control()
            .and_then(|control| control.edit.as_ref());
        let is_known = self.tree.control().is_some() || !self.tree.has(Key::Control);
        is_known && !self.is_exchanging_edit() && stored != self.duty.edit.as_ref()
    }

    /// Whether the executor has the job as the API last left it, on any node.
    pub(super) fn has_every_edit(&self) -> bool {
        !self.is_exchanging_edit() && !self.lacks_edit()
    }

    /// What keeps a job of this node from running, that someone should put right.
    pub(crate) fn problem(&self) -> Option<String> {
        self.duty.local.as_ref()?;
        if let Some((key, why)) = self.tree.unreadable() {
            let path = self
                .mirror
                .layout
                .path(&Znode::Job(self.job.clone(), key.clone()));
            return Some(format!("{path} cannot be read: {why}"));
        }
        let labels = &self.duty.usable_rules().map(|rules| &rules.terms.labels);
        let has_no_node = || {
            self.tree.children(Fixed::Instances).next().is_none()
                && self.has_lasted("no node", self.session.timeout)
        };
        let unserved = labels.filter(|_| {
            self.must_stay_out()
                && !self.duty.dismissed
                && !self.session.is_withdrawing()
                && has_no_node()
        });
        self.refusal()
            .or(unserved.map(|labels| match labels.is_empty() {
                true => "every node that has it is reserved for jobs with labels".to_owned(),
                false => format!("no node has its labels, {labels:?}"),
            }))
    }

    /// The rules, once nothing about them is on its way to or from this node.
    pub(super) fn agreed_rules(&self) -> Option<&'a Rules> {
        let is_agreed = self.duty.unpublished.is_none()
            && self.has_every_edit()
            && self.tree.unreadable().is_none();
        self.duty
            .usable_rules()
            .filter(|rules| is_agreed && !rules.are_imported && self.refusal().is_none())
    }

    /// Why this node stays out of a job that it has.
    pub(super) fn refusal(&self) -> Option<String> {
        let rules = match self.duty.rules.as_ref()? {
            Ok(rules) => rules,
            Err(why) => return Some(format!("its stored settings cannot be used: {why}")),
        };
        if let Some(obstacle) = rules.obstacle_to_java.filter(|_| self.tree.has_java()) {
            return Some(format!(
                "Java nodes run it too, and could not follow {obstacle}"
            ));
        }
        let has_java = |job: &&String| self.mirror.tree(job).is_some_and(Tree::has_java);
        if let Some(parent) = rules.terms.after.iter().find(has_java) {
            return Some(format!(
                "it comes after `{parent}`, which Java nodes run too, and they record no result"
            ));
        }
        let (ours, first) = (&self.profile.system_zone, &self.tree.control()?.system_zone);
        (rules.depends_on_zone && rules.terms.zone.is_none() && ours != first).then(|| {
            format!("it names no time zone, and this node's ({ours}) is not that of its first node ({first}). Set `zone`")
        })
    }
}
