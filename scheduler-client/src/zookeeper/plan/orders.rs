//! Operators' commands, from whichever node they were given to.

use std::collections::BTreeSet;

use super::view::View;
use crate::zookeeper::duty::{Note, Rules, Wish};
use crate::zookeeper::layout::{Fixed, Key, Name, ip_of};
use crate::zookeeper::ledger::{Control, Pause, Request};
use crate::zookeeper::tree::{DISABLED, ENABLED};
use crate::zookeeper::txn::Txn;

/// How many of a job's requests may be unfinished.
const MAX_REQUESTS: usize = 100;
const MAX_DELAYED: usize = 1000;

pub(super) fn carry_out(view: &View, txn: &mut Txn) {
    let Some(order) = view.duty.orders.front() else {
        return;
    };
    let Some(mut control) = view.tree.control().cloned() else {
        if view.duty.local.is_none() || view.duty.dismissed {
            txn.then(Note::Answer(Err(
                "it has been removed from ZooKeeper".into()
            )));
        }
        return;
    };
    match &order.wish {
        Wish::Fire(request) => {
            let answer = fire(view, request, txn);
            return txn.then(Note::Answer(answer));
        }
        Wish::FireLater(request) => {
            let answer = delay(view, request, txn);
            return txn.then(Note::Answer(answer));
        }
        Wish::Pause if control.is_paused() => {}
        Wish::Pause => {
            control.pause = Some(Pause {
                from: view.now,
                until: None,
            });
            if view.tree.has_java() {
                set_servers(view, DISABLED, txn);
            }
        }
        Wish::Resume => {
            let was_paused = control.is_paused();
            control.pause = control.pause.map(|pause| Pause {
                until: pause.until.or(Some(view.now)),
                ..pause
            });
            // This is also the way back from ElasticJob's "disable job".
            if view.enabled.is_empty() || was_paused && view.tree.has_java() {
                set_servers(view, ENABLED, txn);
            }
        }
        Wish::Edit { state, removed } => {
            (control.edit, control.removed) = (state.clone(), *removed)
        }
    }
    txn.put(Key::Control, control);
    txn.then(Note::Answer(Ok(())));
}

/// Those with an instance, and as many others as there is room for: Java leaves one behind for each old address.
pub(super) fn set_servers(view: &View, state: &str, txn: &mut Txn) {
    let instances = view.tree.children(Fixed::Instances);
    let in_use: BTreeSet<_> = instances.map(|(id, _)| ip_of(id)).collect();
    for (ip, _) in view.tree.children(Fixed::Servers) {
        let server = Key::Child(Fixed::Servers, ip.clone());
        if view.tree.text(server.clone()) != Some(state)
            && (in_use.contains(&**ip) || !txn.is_full())
        {
            txn.put(server, state);
        }
    }
}

fn fire(view: &View, request: &Request, txn: &mut Txn) -> Result<(), String> {
    if !view.tree.has_java() || request.only.is_some() {
        return match view.refusal() {
            Some(why) if view.enabled.is_empty() => Err(why),
            _ => add_request(view, view.job, request.clone(), txn).map(drop),
        };
    }
    let is_now = request.fire.time.duration_until(view.now).as_secs() < 30;
    if request.params.is_some() || !is_now {
        return Err(
            "Java nodes run it too, and their triggers carry neither parameters nor a fire time"
                .into(),
        );
    }
    if view.enabled.is_empty() {
        return Err("Java nodes run it too, and take no trigger while they are disabled".into());
    }
    for (id, _) in view.tree.children(Fixed::Instances) {
        // Java acts on the creation.
        txn.delete(Key::Child(Fixed::Triggers, id.clone()));
        txn.create(Key::Child(Fixed::Triggers, id.clone()), "", false);
    }
    Ok(())
}

fn delay(view: &View, request: &Request, txn: &mut Txn) -> Result<(), String> {
    if view.tree.has_java() {
        return Err("Java nodes run it too, and cannot be triggered for later".into());
    }
    if view.tree.numbered::<Request>(Key::Delayed).count() >= MAX_DELAYED {
        return Err(format!(
            "{MAX_DELAYED} of its triggers are waiting for their time, which is the limit"
        ));
    }
    txn.create(Key::Delayed(fastrand::u64(..)), request.clone(), false);
    Ok(())
}

/// Numbers the earliest delayed request once its time has come.
pub(super) fn release_delayed(view: &View, _: &Rules, txn: &mut Txn) {
    let earliest = view
        .tree
        .numbered::<Request>(Key::Delayed)
        .min_by_key(|(_, request)| request.fire.time);
    if let Some((id, request)) = earliest.filter(|(_, request)| view.has_reached(request.fire.time))
        && add_request(view, view.job, request.clone(), txn).is_ok()
    {
        txn.delete(Key::Delayed(id));
    }
}

/// Gives the request's number.
pub(super) fn add_request(
    view: &View,
    job: &Name,
    request: Request,
    txn: &mut Txn,
) -> Result<u64, String> {
    let mut control = txn
        .record::<Control>(job, Key::Control)
        .ok_or("no node of the cluster has it")?
        .clone();
    let unfinished = view
        .mirror
        .tree(job)
        .map_or(0, |tree| tree.numbered::<Request>(Key::Request).count());
    if unfinished >= MAX_REQUESTS {
        return Err(format!(
            "{MAX_REQUESTS} of its triggers are unfinished, which is the limit"
        ));
    }
    control.requests += 1;
    let number = control.requests;
    txn.put_in(job, Key::Control, control);
    txn.put_in(job, Key::Request(number), request);
    Ok(number)
}
