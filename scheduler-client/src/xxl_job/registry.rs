//! Joining the admin's list of executors, staying on it, and leaving it.

use std::time::Duration;

use executor_runtime::Dispatcher;
use tokio::sync::SetOnce;
use tokio::time::{Instant, sleep};

use super::admins::{Backoff, Call};
use super::{Node, address};

/// An admin drops an executor after three missed ones.
const HEARTBEAT: Duration = Duration::from_secs(30);
const LEAVING_TICK: Duration = Duration::from_secs(1);

/// Returns when the executor has left. `reported` is set once the last run's result has been sent.
///
/// No call is ever dropped halfway, lest a heartbeat overtake the deregistration.
pub(super) async fn run(node: &Node, dispatcher: &Dispatcher, reported: &SetOnce<()>) {
    let (mut backoff, mut has_joined) = (Backoff::default(), false);
    loop {
        let pause = match heartbeat(node).await {
            Some(address) => {
                if !std::mem::replace(&mut has_joined, true) {
                    announce(node, address);
                }
                backoff = Backoff::default();
                HEARTBEAT
            }
            None => backoff.next(),
        };
        tokio::select! {
            biased;
            _ = node.leaving.wait() => break,
            () = dispatcher.draining() => break,
            () = sleep(pause) => {}
        }
    }
    if let Some(address) = node.address.get() {
        leave(node, dispatcher, address, reported).await;
    }
}

/// Returns the address, if an admin took it.
async fn heartbeat(node: &Node) -> Option<&str> {
    let address = match node.address.get() {
        Some(address) => address,
        None => match address::advertised(&node.settings, node.listening.get().copied()).await {
            Ok(address) => node.address.get_or_init(|| address),
            Err(error) => {
                node.admins.note_unroutable(&error);
                return None;
            }
        },
    };
    let key = &node.settings.app_name;
    node.admins
        .call(Call::Register { key, address })
        .await
        .ok()?;
    Some(address)
}

/// Admins up to 3.4.2 accept any name, so a wrong one can only be pointed out.
fn announce(node: &Node, address: &str) {
    let app = &node.settings.app_name;
    tracing::info!(
        address,
        "registered with XXL-JOB as `{app}`. If the admin does not list this address within 30 s, \
         add an executor with that AppName there, or correct `scheduler.app_name`"
    );
}

/// The admin gives up on a run of over ten minutes whose executor's address it has under no name at all,
/// and routes by name. So while runs remain, the address stays under a name that has no jobs.
async fn leave(node: &Node, dispatcher: &Dispatcher, address: &str, reported: &SetOnce<()>) {
    let (admins, key) = (&node.admins, &node.settings.app_name);
    let parking = &format!("{key}-draining");
    let owes_results = || dispatcher.unended_runs() > 0 || dispatcher.results().pending() > 0;
    let (mut parked, mut has_left) = (None::<Instant>, false);
    loop {
        let park = Call::Register {
            key: parking,
            address,
        };
        if parked.is_none_or(|since| since.elapsed() >= HEARTBEAT)
            && owes_results()
            && admins.call(park).await.is_ok()
        {
            parked = Some(Instant::now());
        }
        has_left = has_left || admins.call(Call::Deregister { key, address }).await.is_ok();
        tokio::select! {
            biased;
            _ = reported.wait() => break,
            () = sleep(LEAVING_TICK) => {}
        }
    }
    // Otherwise it lapses in 90 s, in which time the next process may deliver them.
    if parked.is_some() && !owes_results() {
        let _ = admins
            .call(Call::Deregister {
                key: parking,
                address,
            })
            .await;
    }
}
