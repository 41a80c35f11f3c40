//! Alerts as people read them: one in full, or many as a digest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::page::{Dialect, Page};
use crate::alert::{Alert, AlertState, Kind, Severity, plural};
use crate::config::ChannelConfig;

const MAX_TITLE: usize = 300;
/// A digest is for a glance, however much the service would take.
const MAX_DIGEST_LINES: usize = 8;
const MAX_DIGEST_LINE: usize = 300;
/// Less room than this holds nothing worth reading.
const MIN_DIGEST_LINE: usize = 60;
const SEE_ALL: &str = "GET /api/v1/alerts has each in full.";

pub(super) struct Text<'a> {
    pub(super) title: String,
    pub(super) body: String,
    /// The highest severity that is firing.
    pub(super) worst: Option<Severity>,
    pub(super) mentions: Vec<&'a str>,
}

impl<'a> Text<'a> {
    /// The [whole](Self::whole) is at most `limit` bytes.
    pub(super) fn new(
        alerts: &[Arc<Alert>],
        config: &'a ChannelConfig,
        dialect: Dialect,
        limit: usize,
    ) -> Self {
        let groups = Group::all(alerts);
        let title = match alerts {
            [alert] => alert.title(),
            _ => digest_title(&groups, &alerts[0]),
        };
        // The keyword is the operator's, and must arrive as it was written.
        let keyword = config.keyword.iter().flat_map(|word| [word, " "]);
        let title = keyword.collect::<String>() + &dialect.line(&title, MAX_TITLE);
        let mut page = Page::new(dialect, limit - title.len() - 1);
        match alerts {
            [alert] => describe(alert, &mut page),
            _ => digest(&groups, &mut page),
        }
        let firing = groups
            .iter()
            .filter(|group| group.state == AlertState::Firing);
        let calls_on_people = firing.clone().any(|group| group.kind != Kind::Change);
        Self {
            title,
            body: page.finish(),
            worst: firing.map(|group| group.severity).max(),
            mentions: config.mentions().filter(|_| calls_on_people).collect(),
        }
    }

    pub(super) fn whole(&self) -> String {
        format!("{}\n{}", self.title, self.body)
    }
}

pub(super) fn is_phone_number(who: &str) -> bool {
    who.len() >= 8 && who.chars().all(|c| c.is_ascii_digit() || "+-".contains(c))
}

/// What matters most comes first, and no one line can crowd out the rest.
fn describe(alert: &Alert, page: &mut Page) {
    let share = page.room() / 3;
    page.line(share, &alert.summary);
    if let Some(advice) = &alert.advice {
        page.line(share, advice);
    }
    let since = Timestamp::try_from(alert.started_at).unwrap_or_default();
    let (severity, since) = (alert.severity, since.strftime("%F %T UTC"));
    match alert.reminder {
        1.. if alert.state == AlertState::Firing => {
            page.line(
                share,
                format_args!("{severity}, still firing since {since}"),
            );
        }
        _ => page.line(share, format_args!("{severity}, began {since}")),
    }
    for task in &alert.tasks {
        page.line(share / 2, format_args!("- {task}"));
    }
}

/// The alerts of one state, severity and kind.
struct Group<'a> {
    state: AlertState,
    severity: Severity,
    kind: Kind,
    alerts: Vec<&'a Alert>,
}

impl<'a> Group<'a> {
    /// What is firing comes first, by severity. Each alert is there once, in its latest state.
    fn all(alerts: &'a [Arc<Alert>]) -> Vec<Self> {
        let mut seen = HashSet::new();
        let mut groups = BTreeMap::<_, Vec<&Alert>>::new();
        for alert in alerts.iter().rev() {
            if alert.kind.is_notice() || seen.insert(&alert.fingerprint) {
                let key = (alert.state, Reverse(alert.severity), alert.kind);
                groups.entry(key).or_default().push(alert);
            }
        }
        let group = |((state, Reverse(severity), kind), mut alerts): (_, Vec<_>)| {
            alerts.reverse();
            Self {
                state,
                severity,
                kind,
                alerts,
            }
        };
        groups.into_iter().map(group).collect()
    }

    fn heading(&self) -> String {
        let (count, standing) = (self.alerts.len(), self.kind.standing(self.state));
        format!("{count} × {} {standing} ({})", self.kind, self.severity)
    }

    /// Uses at most `room` bytes after the heading.
    fn list(&self, page: &mut Page, room: usize) {
        let floor = page.room().saturating_sub(room);
        let left = |page: &Page| page.room().saturating_sub(floor + 1);
        let lines = (room / (2 * MIN_DIGEST_LINE)).clamp(1, MAX_DIGEST_LINES);
        let width = (room / lines.min(self.alerts.len()) - 1).min(MAX_DIGEST_LINE);
        // The last line is for the names of those that get none of their own.
        let in_full = if self.alerts.len() > lines {
            (lines - 1).max(1)
        } else {
            lines
        };
        let (in_full, rest) = self.alerts.split_at(in_full.min(self.alerts.len()));
        for alert in in_full {
            page.line(
                width,
                format_args!("- {}: {}", subject(alert), alert.summary),
            );
        }
        if !rest.is_empty() && left(page) >= MIN_DIGEST_LINE {
            let names: Vec<_> = rest
                .iter()
                .take(MAX_DIGEST_LINE)
                .map(|alert| subject(alert))
                .collect();
            let line = format!("- and {} more: {}", rest.len(), names.join(", "));
            page.line(left(page).min(MAX_DIGEST_LINE), line);
        }
    }
}

fn subject(alert: &Alert) -> &str {
    alert
        .job
        .as_ref()
        .or(alert.pool.as_ref())
        .unwrap_or(&alert.rule)
}

fn digest_title(groups: &[Group<'_>], any: &Alert) -> String {
    let (mut states, mut notices) = (BTreeMap::<_, usize>::new(), 0);
    for group in groups {
        match group.kind.is_notice() {
            true => notices += group.alerts.len() as u64,
            false => *states.entry(group.state).or_default() += group.alerts.len(),
        }
    }
    let states = states
        .iter()
        .map(|(state, count)| format!("{count} {state}"));
    let counts: Vec<_> = states
        .chain((notices > 0).then(|| plural(notices, "notice")))
        .collect();
    format!("[{}] in {} on {}", counts.join(", "), any.app, any.instance)
}

/// Every group gets its heading and a share of the room, so that a thousand of one kind do not hide one of another.
fn digest(groups: &[Group<'_>], page: &mut Page) {
    let headings: Vec<_> = groups.iter().map(Group::heading).collect();
    for (index, group) in groups.iter().enumerate() {
        page.line(MAX_DIGEST_LINE, &headings[index]);
        let later: usize = headings[index + 1..]
            .iter()
            .map(|line| line.len() + 1)
            .sum();
        let spare = page.room().saturating_sub(later + SEE_ALL.len() + 1);
        let share = (spare / (groups.len() - index))
            .max(2 * MIN_DIGEST_LINE)
            .min(spare);
        if share > MIN_DIGEST_LINE {
            group.list(page, share);
        }
    }
    page.line(MAX_DIGEST_LINE, SEE_ALL);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alert::Alerts;

    #[test]
    fn notices_are_not_counted_as_firing() {
        let alerts = Alerts::unstarted();
        let all = [Kind::Change, Kind::Store, Kind::Change]
            .map(|kind| Arc::new(alerts.preview(&kind.into())));
        let groups = Group::all(&all);
        assert!(digest_title(&groups, &all[0]).starts_with("[1 firing, 2 notices]"));
        assert_eq!(groups[1].heading(), "2 × change notice (info)");
        assert!(all[0].title().starts_with("[notice] change"));
    }
}
