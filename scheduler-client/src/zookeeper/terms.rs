//! The settings that all of a job's nodes must agree on, and their form in ElasticJob's `config`.

use std::collections::BTreeSet;
use std::time::Duration;

use executor_cron::Cron;
use executor_runtime::job::{Interrupted, JobSettings, Misfire, Route, Schedule};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::config::JobOptions;
use super::java::config::{JavaConfig, item_parameters, parse_item_parameters};
use super::java::strategy::Strategy;
use super::java::zone;
use super::layout::check_name;

/// A change of the count rewrites every shard in one transaction, which ZooKeeper limits to 1 MB.
pub(crate) const MAX_SHARDS: u32 = 500;
/// A job's control znode holds them up to three times, and JSON may double their length.
pub(crate) const MAX_PARAMS_BYTES: usize = 64 * 1024;

/// The fields are named as in the config, where people look for them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Terms {
    pub(crate) schedule: Option<When>,
    pub(crate) zone: Option<String>,
    start: Option<String>,
    end: Option<String>,
    exclude: Vec<String>,
    jitter: Option<Duration>,
    pub(crate) after: Vec<String>,
    pub(crate) shards: u32,
    shard_params: Vec<String>,
    params: String,
    pub(crate) misfire: Misfire,
    interrupted: Interrupted,
    pub(crate) route: Route,
    pub(crate) labels: BTreeSet<String>,
    pub(crate) strategy: Strategy,
    pub(crate) before_fire: Option<String>,
    pub(crate) after_fire: Option<String>,
}

/// A [`Schedule`] as it is stored.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum When {
    Cron(String),
    Every(Duration),
    Delay(Duration),
    At(String),
}

/// A setting that two sources disagree on.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Difference {
    pub(crate) key: String,
    pub(crate) local: Json,
    pub(crate) stored: Json,
}

impl Terms {
    pub(crate) fn new(job: &JobSettings, options: &JobOptions) -> Self {
        // Java's default would put every job of one shard on the same node.
        let spread = if job.shards == 1 {
            Strategy::RoundRobin
        } else {
            Strategy::AvgAllocation
        };
        Self {
            schedule: job.schedule.clone().map(|schedule| match schedule {
                Schedule::Cron(text) => When::Cron(text),
                Schedule::Every(interval) => When::Every(interval),
                Schedule::Delay(delay) => When::Delay(delay),
                Schedule::At(time) => When::At(time),
            }),
            zone: job.zone.clone(),
            start: job.start.clone(),
            end: job.end.clone(),
            exclude: job.exclude.clone(),
            jitter: job.jitter,
            after: job.after.clone(),
            shards: job.shards,
            shard_params: job.shard_params.clone(),
            params: job.params.clone(),
            misfire: job.misfire,
            interrupted: job.retry.interrupted,
            route: job.route,
            labels: job.labels.iter().cloned().collect(),
            strategy: options.strategy.unwrap_or(spread),
            before_fire: options.before_fire.clone(),
            after_fire: options.after_fire.clone(),
        }
    }

    /// `local` with these terms in place of its own.
    pub(crate) fn lay_over(&self, local: &JobSettings) -> JobSettings {
        let (terms, mut job) = (self.clone(), local.clone());
        job.schedule = terms.schedule.map(|when| match when {
            When::Cron(text) => Schedule::Cron(text),
            When::Every(interval) => Schedule::Every(interval),
            When::Delay(delay) => Schedule::Delay(delay),
            When::At(time) => Schedule::At(time),
        });
        (job.zone, job.start, job.end, job.exclude) =
            (terms.zone, terms.start, terms.end, terms.exclude);
        (job.jitter, job.after, job.misfire) = (terms.jitter, terms.after, terms.misfire);
        (job.shards, job.shard_params, job.params) =
            (terms.shards, terms.shard_params, terms.params);
        job.retry.interrupted = terms.interrupted;
        job
    }

    /// The limits that ZooKeeper sets.
    pub(crate) fn check(&self, job: &str) -> Result<(), String> {
        check_name(job)?;
        if !(1..=MAX_SHARDS).contains(&self.shards) {
            return Err(format!(
                "shards: is {}, and the limit under ZooKeeper is {MAX_SHARDS}",
                self.shards
            ));
        }
        if self
            .shard_params
            .iter()
            .fold(self.params.len(), |sum, param| sum + param.len())
            > MAX_PARAMS_BYTES
        {
            return Err(format!(
                "params: with `shard_params`, is longer than the limit under ZooKeeper of {MAX_PARAMS_BYTES} bytes"
            ));
        }
        if self.route == Route::Broadcast && self.shards > 1 {
            return Err(
                "route: \"broadcast\" makes one shard for each node, so leave `shards` out".into(),
            );
        }
        Ok(())
    }

    fn fields(&self) -> Map<String, Json> {
        match serde_json::to_value(self) {
            Ok(Json::Object(fields)) => fields,
            _ => unreachable!("a struct of plain values is a JSON object"),
        }
    }

    pub(crate) fn differences(&self, stored: &Self) -> Vec<Difference> {
        if self == stored {
            return Vec::new();
        }
        let pairs = self.fields().into_iter().zip(stored.fields().into_values());
        pairs
            .filter(|((_, local), stored)| local != stored)
            .map(|((key, local), stored)| Difference { key, local, stored })
            .collect()
    }

    /// These terms with the settings in which `now` differs from `before`.
    pub(crate) fn with_changes(&self, before: &Self, now: &Self) -> Self {
        let mut fields = self.fields();
        fields.extend(
            now.differences(before)
                .into_iter()
                .map(|change| (change.key, change.local)),
        );
        serde_json::from_value(fields.into()).expect("each field came from the same type")
    }

    /// A cron expression that Quartz reads as we do.
    fn quartz_cron(&self) -> Option<&str> {
        let Some(When::Cron(text)) = &self.schedule else {
            return None;
        };
        let fields: Vec<_> = text.split_whitespace().collect();
        (fields.len() >= 6 && (fields[3] == "?") != (fields[5] == "?")).then_some(text)
    }

    /// `base` with as much of these terms as Java could follow.
    pub(crate) fn to_java(&self, base: &JavaConfig, now: Timestamp) -> JavaConfig {
        JavaConfig {
            cron: self.quartz_cron().map(str::to_owned),
            time_zone: self
                .zone
                .as_deref()
                .and_then(|name| zone::to_java(name, now)),
            sharding_total_count: self.shards,
            sharding_item_parameters: Some(item_parameters(&self.shard_params).unwrap_or_default()),
            job_parameter: Some(self.params.clone()),
            failover: self.interrupted == Interrupted::Rerun,
            misfire: self.misfire == Misfire::FireOnce,
            job_sharding_strategy_type: Some(self.strategy.java_name().to_owned()),
            ..base.clone()
        }
    }

    /// These terms with whatever someone else has written to `config`. It is always written with the
    /// terms, so any difference is such an edit.
    pub(crate) fn with_java(&self, stored: &JavaConfig, now: Timestamp) -> Result<Self, String> {
        let (ours, mut terms) = (self.to_java(stored, now), self.clone());
        let edited = |text: fn(&JavaConfig) -> &Option<String>| {
            let given = |config| text(config).clone().filter(|text| !text.trim().is_empty());
            (given(stored) != given(&ours)).then(|| given(stored))
        };
        if let Some(cron) = edited(|config| &config.cron) {
            terms.schedule = cron.map(When::Cron);
        }
        if let Some(offset) = edited(|config| &config.time_zone) {
            let unknown = |offset| {
                format!("timeZone: no zone in this node's tzdata has the offset {offset:?}")
            };
            terms.zone = offset
                .map(|offset| zone::from_java(&offset, now).ok_or_else(|| unknown(offset)))
                .transpose()?;
        }
        if let Some(name) = edited(|config| &config.job_sharding_strategy_type) {
            let unknown = |name| {
                format!(
                    "jobShardingStrategyType: {name:?} is a Java plug-in, which we cannot follow"
                )
            };
            let known =
                name.map(|name| Strategy::from_java_name(&name).ok_or_else(|| unknown(name)));
            terms.strategy = known.transpose()?.unwrap_or_default();
        }
        if let Some(text) = edited(|config| &config.sharding_item_parameters) {
            terms.shard_params = parse_item_parameters(&text.unwrap_or_default(), MAX_SHARDS)?;
        }
        terms.shards = stored.sharding_total_count;
        terms.params = stored.job_parameter.clone().unwrap_or_default();
        terms.interrupted = if stored.failover {
            Interrupted::Rerun
        } else {
            Interrupted::Fail
        };
        terms.misfire = if stored.misfire {
            Misfire::FireOnce
        } else {
            Misfire::Skip
        };
        Ok(terms)
    }

    /// Whether the job's times would be others in another zone.
    pub(crate) fn depends_on_zone(&self) -> bool {
        let has_dates = self.start.is_some() || self.end.is_some() || !self.exclude.is_empty();
        match &self.schedule {
            None => false,
            Some(When::Every(_) | When::Delay(_)) => has_dates,
            Some(When::At(_)) => true,
            Some(When::Cron(text)) => has_dates || !repeats_each_quarter_hour(text),
        }
    }

    /// The first setting that Java nodes could not follow, with the reason.
    pub(crate) fn obstacle_to_java(&self, now: Timestamp) -> Option<&'static str> {
        let zone = self.zone.as_deref().filter(|_| self.depends_on_zone());
        let obstacles = [
            (
                self.route != Route::Shard,
                "`route`: Java's leader assigns shards in its own way",
            ),
            (
                !self.labels.is_empty(),
                "`labels`: Java's leader gives shards to any node",
            ),
            (
                !self.after.is_empty(),
                "`after`: Java nodes wait for no other job",
            ),
            (
                self.schedule.is_some() && self.quartz_cron().is_none(),
                "the schedule: Java needs a Quartz `cron`, with seconds and one `?`",
            ),
            (
                self.start.is_some()
                    || self.end.is_some()
                    || !self.exclude.is_empty()
                    || self.jitter.is_some(),
                "`start`, `end`, `exclude` or `jitter`: Java nodes fire at every time of the `cron`",
            ),
            (
                zone.is_some_and(|name| zone::to_java(name, now).is_none()),
                "`zone`: Java nodes know only fixed offsets, and this zone changes its clocks",
            ),
            (
                self.zone.is_none() && self.depends_on_zone(),
                "a `cron` with no time zone: each Java node would use its own, which we cannot see. \
                 Set `timeZone` in the job's configuration",
            ),
            (
                item_parameters(&self.shard_params).is_none(),
                "`shard_params`: Java cannot read one with `,`, `=` or space at its ends",
            ),
            (
                self.strategy == Strategy::SingleShardingBalance && self.shards == 1,
                "SINGLE_SHARDING_BALANCE with one shard: Java passes it on outside the assignment",
            ),
        ];
        obstacles
            .into_iter()
            .find_map(|(applies, why)| applies.then_some(why))
    }
}

/// Every zone's offset is a number of quarter hours, so such an expression fires alike in all.
fn repeats_each_quarter_hour(text: &str) -> bool {
    let fields: Vec<_> = text.split_whitespace().collect();
    let above_minutes = fields
        .get(if fields.len() == 5 { 1 } else { 2 }..)
        .unwrap_or_default();
    let Ok(cron) = text.parse::<Cron>() else {
        return false;
    };
    let ahead = TimeZone::fixed(Offset::from_seconds(15 * 60).unwrap_or(Offset::UTC));
    let minutes = (0..60).filter_map(|minute| Timestamp::from_second(minute * 60).ok());
    !above_minutes.is_empty()
        && above_minutes
            .iter()
            .all(|field| matches!(*field, "*" | "?"))
        && minutes
            .into_iter()
            .all(|time| cron.next_after(time, &TimeZone::UTC) == cron.next_after(time, &ahead))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn cron(text: &str) -> Terms {
        Terms {
            schedule: Some(When::Cron(text.into())),
            shards: 2,
            ..Terms::default()
        }
    }

    #[test]
    fn what_java_cannot_hold_survives_its_edits() {
        let terms = Terms {
            schedule: Some(When::Every(Duration::from_secs(5))),
            zone: Some("Europe/Paris".into()),
            shard_params: vec!["a,b".into()],
            ..cron("")
        };
        let mut stored = terms.to_java(&JavaConfig::default(), NOW);
        assert_eq!((&stored.cron, &stored.time_zone), (&None, &None));
        assert_eq!(terms.with_java(&stored, NOW).unwrap(), terms);
        stored.sharding_total_count = 5;
        assert_eq!(
            terms.with_java(&stored, NOW).unwrap(),
            Terms { shards: 5, ..terms }
        );
    }

    #[test]
    fn an_edit_from_java_is_taken_over_once() {
        let stored = JavaConfig {
            cron: Some("0 0 2 * * ?".into()),
            time_zone: Some("GMT+8".into()),
            sharding_total_count: 3,
            sharding_item_parameters: Some(" 1 = b".into()),
            ..JavaConfig::default()
        };
        let terms = cron("* * * * * ?").with_java(&stored, NOW).unwrap();
        assert_eq!(terms.with_java(&stored, NOW).unwrap(), terms);
        let keys: Vec<_> = cron("* * * * * ?")
            .differences(&terms)
            .into_iter()
            .map(|d| d.key)
            .collect();
        assert_eq!(
            BTreeSet::from_iter(keys),
            [
                "interrupted",
                "misfire",
                "schedule",
                "shard_params",
                "shards",
                "zone"
            ]
            .map(String::from)
            .into()
        );
        let plug_in = JavaConfig {
            job_sharding_strategy_type: Some("MINE".into()),
            ..stored
        };
        assert!(terms.with_java(&plug_in, NOW).unwrap_err().contains("MINE"));
    }

    #[test]
    fn a_new_local_setting_leaves_other_peoples_edits() {
        let (before, stored) = (
            cron("1 * * * * ?"),
            Terms {
                shards: 9,
                ..cron("1 * * * * ?")
            },
        );
        let merged = stored.with_changes(&before, &cron("2 * * * * ?"));
        assert_eq!(
            merged,
            Terms {
                shards: 9,
                ..cron("2 * * * * ?")
            }
        );
    }

    #[test]
    fn a_zone_matters_unless_all_fire_alike() {
        for text in ["0/5 * * * * ?", "0 0/5 * * * ?", "*/15 * * * *"] {
            assert!(!cron(text).depends_on_zone(), "{text}");
        }
        for text in [
            "0 0 * * * ?",
            "0 0/10 * * * ?",
            "* * 9-17 * * ?",
            "* * * ? * MON",
            "@daily",
        ] {
            assert!(cron(text).depends_on_zone(), "{text}");
        }
    }

    #[test]
    fn each_obstacle_to_java_is_named() {
        let zoned = |zone: &str| Terms {
            zone: Some(zone.into()),
            ..cron("0 0 2 * * ?")
        };
        assert_eq!(zoned("Asia/Shanghai").obstacle_to_java(NOW), None);
        for (terms, named) in [
            (zoned("Europe/Paris"), "`zone`"),
            (cron("0 0 2 * * ?"), "no time zone"),
            (cron("*/5 * * * *"), "Quartz"),
            (
                Terms {
                    route: Route::Random,
                    ..zoned("UTC")
                },
                "`route`",
            ),
            (
                Terms {
                    labels: ["gpu".into()].into(),
                    ..zoned("UTC")
                },
                "`labels`",
            ),
        ] {
            assert!(
                terms.obstacle_to_java(NOW).unwrap().contains(named),
                "{named}"
            );
        }
    }
}
