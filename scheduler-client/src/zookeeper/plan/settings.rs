//! Keeping this node's settings, the control znode and Java's `config` in step (rule 10).

use std::time::Duration;

use super::view::View;
use crate::zookeeper::duty::{Note, Report, Unpublished};
use crate::zookeeper::java::config::JavaConfig;
use crate::zookeeper::layout::{Fixed, Key};
use crate::zookeeper::ledger::Control;
use crate::zookeeper::terms::Terms;
use crate::zookeeper::tree::Body;
use crate::zookeeper::txn::Txn;

/// A job is removed one znode at a time, and one put back meanwhile would foil that.
const REMOVAL_TIME: Duration = Duration::from_secs(5);

/// Makes whichever of the control znode and `config` is missing.
pub(super) fn create(view: &View, txn: &mut Txn) {
    let (tree, duty) = (view.tree, view.duty);
    let Some(local) = &duty.local else { return };
    // With an edit and no control znode, the job was removed while this node was away.
    if (tree.has(Key::Control) && tree.has(Fixed::Config))
        || duty.dismissed
        || duty.edit.is_some() && !tree.has(Key::Control)
        || tree
            .control()
            .is_some_and(|control| control.removed && duty.orders.is_empty())
        || view.session.is_draining
        || tree.unreadable().is_some()
        || duty.joined && !view.has_lasted("incomplete", REMOVAL_TIME)
    {
        return;
    }
    if !tree.has(Key::Control) {
        let control = Control {
            terms: local.terms.clone(),
            declared: local.terms.clone(),
            sponsor: None,
            system_zone: view.profile.system_zone.clone(),
            edit: None,
            removed: false,
            pause: None,
            requests: 0,
            java_seen: tree.has(Fixed::Config).then_some(view.now),
        };
        txn.create(Key::Control, control, false);
    }
    if !tree.has(Fixed::Root) {
        let options = view.profile.section.jobs.get(&**view.job);
        txn.create(
            Fixed::Root,
            options
                .and_then(|options| options.java_class.as_deref())
                .unwrap_or(""),
            false,
        );
    }
    if !tree.has(Fixed::Config) {
        let blank = JavaConfig {
            job_name: view.job.to_string(),
            monitor_execution: true,
            ..JavaConfig::default()
        };
        let terms = tree
            .control()
            .map_or(&local.terms, |control| &control.terms);
        let config = terms.to_java(&blank, view.now);
        txn.create(
            Fixed::Config,
            Body::Config(Box::new((config.to_yaml(), config))),
            false,
        );
    }
}

/// Takes over what someone else has written to `config`.
pub(super) fn import(view: &View, txn: &mut Txn) {
    let rules = view.duty.usable_rules().filter(|rules| rules.are_imported);
    let (Some(rules), Some(control)) = (rules, view.tree.control()) else {
        return;
    };
    txn.check(Fixed::Config);
    txn.put(
        Key::Control,
        Control {
            terms: rules.terms.clone(),
            ..control.clone()
        },
    );
    if view.duty.unpublished.is_none() {
        txn.then(Note::Report(Report::Imported(
            rules.terms.differences(&control.terms),
        )));
    }
}

/// Writes the local settings that are new to the cluster. Those that it has heard before do not undo an
/// operator's edit, and at its start a node does not overrule Java's.
pub(super) fn publish(view: &View, txn: &mut Txn) {
    let Some(local) = &view.duty.local else {
        return;
    };
    let why = view.duty.unpublished;
    let is_left_over = || {
        without_sponsor(view).is_some_and(|control| {
            control.declared != local.terms
                && view.has_lasted(&control.sponsor, view.session.timeout)
        })
    };
    if why.is_none() && !is_left_over() {
        return;
    }
    let (Some(control), Some((yaml, config))) = (view.tree.control(), view.tree.config()) else {
        return;
    };
    if !view.has_every_edit()
        || view
            .duty
            .usable_rules()
            .is_some_and(|rules| rules.are_imported)
    {
        return;
    }
    let stored = &control.terms;
    let terms = match why {
        Some(Unpublished::Started) if view.profile.section.overwrite => local.terms.clone(),
        // Java's `config` has no say in the others.
        Some(Unpublished::Started) | None if view.tree.has_java() => {
            let merged = stored.with_changes(&control.declared, &local.terms);
            merged
                .with_java(config, view.now)
                .unwrap_or_else(|_| stored.clone())
        }
        _ => stored.with_changes(&control.declared, &local.terms),
    };
    let as_java = |terms: &Terms| terms.to_java(config, view.now);
    if as_java(&terms) != as_java(stored)
        || view.profile.section.overwrite && view.duty.usable_rules().is_none()
    {
        let edited = as_java(&terms);
        txn.put(
            Fixed::Config,
            Body::Config(Box::new((edited.edit(yaml, config), edited))),
        );
    }
    txn.then(Note::Published {
        terms: Box::new(local.terms.clone()),
        won: terms.differences(stored),
        lost: local.terms.differences(&terms),
    });
    if terms != *stored || local.terms != control.declared {
        txn.check(Fixed::Config);
        txn.put(
            Key::Control,
            Control {
                terms,
                declared: local.terms.clone(),
                sponsor: Some(view.me().clone()),
                ..control.clone()
            },
        );
    }
}

/// Keeps the declared settings in force when the node that brought them has gone. If no node does, as when a
/// deploy is rolled back, the others [`publish`] theirs again.
pub(super) fn sponsor(view: &View, txn: &mut Txn) {
    let own = view.duty.local.as_ref().map(|local| &local.terms);
    if let Some(control) = without_sponsor(view).filter(|control| Some(&control.declared) == own) {
        let sponsor = Some(view.me().clone());
        txn.put(
            Key::Control,
            Control {
                sponsor,
                ..control.clone()
            },
        );
    }
}

/// The control znode, if its sponsor has gone and this node stays.
fn without_sponsor<'a>(view: &View<'a>) -> Option<&'a Control> {
    let is_gone = |id| !view.mirror.members.contains_key(id);
    (view.tree.control()).filter(|control| {
        control.sponsor.as_ref().is_some_and(is_gone) && !view.session.is_draining
    })
}
