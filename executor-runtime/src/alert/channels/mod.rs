//! Sends alerts to webhooks, Alertmanager, chat services, e-mail and [channels of your own](Channel).
//!
//! Each channel has a bounded queue and a thread to itself, so a dead one delays nothing else.

mod channel;
mod courier;
mod outbox;
mod pace;
mod route;
mod status;
mod wire;

use std::io;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub(crate) use self::channel::AnyChannel;
pub use self::channel::{Channel, DeliveryError};
use self::courier::Courier;
pub(crate) use self::route::Route;
pub(crate) use self::status::{Attempt, Dropped, Status};
use self::wire::Wire;
use super::{Alert, Alerts, Condition, Kind};
use crate::config::{ChannelConfig, ChannelKind, Config, ConfigError};

/// How long a channel that is closed has to deliver what waits for it. The slowest chat pace fits in it.
const LAST_CHANCE: Duration = Duration::from_secs(5);

/// The service's own channels, by name.
pub(crate) type OwnChannels = Vec<(String, Arc<dyn AnyChannel>)>;

/// An executor's channels.
#[derive(Clone, Debug)]
pub(crate) struct Channels(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    alerts: Alerts,
    own: OnceLock<OwnChannels>,
    couriers: Mutex<Vec<Arc<Courier>>>,
}

/// Channels that have been checked, and are ready to be [put in force](Channels::apply).
pub(crate) struct Plan(Vec<(String, Wire)>);

impl Channels {
    /// Has none until a plan is applied.
    pub(crate) fn new(alerts: Alerts) -> Self {
        Self(Arc::new(Shared {
            alerts,
            own: OnceLock::new(),
            couriers: Mutex::default(),
        }))
    }

    pub(crate) fn adopt(&self, own: OwnChannels) {
        self.0.own.get_or_init(|| own);
    }

    pub(crate) fn start(&self, plan: Plan) -> io::Result<()> {
        self.apply(plan)?;
        // The alerts own the callback, and must not own the channels that own them.
        let shared = Arc::downgrade(&self.0);
        self.0.alerts.subscribe(move |alert| offer(&shared, alert))
    }

    /// Checks `config`'s channels and changes nothing. `pools` are the pools that a route may name.
    pub(crate) fn plan(&self, config: &Config, pools: &[&str]) -> Result<Plan, ConfigError> {
        let all_own = self.0.own.get().map_or(&[][..], Vec::as_slice);
        let own = |name: &str| {
            all_own
                .iter()
                .find(|(own, _)| own == name)
                .map(|(_, own)| own)
        };
        let mut wires = Vec::new();
        for (index, (name, channel)) in config.named_channels().into_iter().enumerate() {
            let wire = check_pools(channel, pools).and_then(|()| Wire::new(channel, own(&name)));
            wires.push((
                name,
                wire.map_err(|fault| config.channel_error(index, fault))?,
            ));
        }
        for (index, (name, channel)) in all_own.iter().enumerate() {
            if all_own[..index].iter().any(|(other, _)| other == name) {
                let message =
                    format_args!("`.alert_channel` was given two channels called `{name}`");
                return Err(ConfigError::new(message));
            }
            if wires.iter().all(|(configured, _)| configured != name) {
                let wire = Wire::new(&ChannelConfig::new(ChannelKind::Custom), Some(channel));
                wires.push((
                    name.clone(),
                    wire.map_err(|(_, message)| ConfigError::new(message))?,
                ));
            }
        }
        Ok(Plan(wires))
    }

    /// A channel that keeps its name keeps its queue and its counts, and a new one is told what is firing. Nothing
    /// changes if a thread cannot be started.
    pub(crate) fn apply(&self, plan: Plan) -> io::Result<()> {
        let mut couriers = self.0.couriers.lock();
        let mut next = Vec::new();
        let (mut kept, mut added) = (Vec::new(), Vec::new());
        for (name, wire) in plan.0 {
            if let Some(courier) = couriers.iter().find(|courier| courier.name == name) {
                next.push(Arc::clone(courier));
                kept.push((Arc::clone(courier), wire));
                continue;
            }
            match Courier::spawn(&name, wire, self.0.alerts.clone()) {
                Ok(courier) => {
                    next.push(Arc::clone(&courier));
                    added.push(courier);
                }
                Err(error) => {
                    close_all_but(&added, &[]);
                    return Err(error);
                }
            }
        }
        kept.into_iter()
            .for_each(|(courier, wire)| courier.rewire(wire));
        close_all_but(&couriers, &next);
        *couriers = next;
        added.iter().for_each(|courier| courier.catch_up());
        Ok(())
    }

    pub(crate) fn statuses(&self) -> Vec<Status> {
        self.0
            .couriers()
            .iter()
            .map(|courier| courier.status())
            .collect()
    }

    /// Sends a test alert to each channel that is `wanted`, all at once, and gives their answers.
    pub(crate) async fn test(&self, wanted: impl Fn(&str) -> bool) -> Vec<(Status, Attempt)> {
        let summary = "This is a test of the alert channel. Nothing is wrong.";
        let alert = Arc::new(self.0.alerts.preview(&Condition::new(Kind::Test, summary)));
        let mut couriers = self.0.couriers();
        couriers.retain(|courier| wanted(&courier.name));
        let tests: Vec<_> = couriers
            .iter()
            .map(|courier| courier.test(&alert))
            .collect();
        let mut answers = Vec::new();
        for (courier, test) in couriers.iter().zip(tests) {
            let attempt = test.await;
            answers.push((courier.status(), attempt));
        }
        answers
    }

    /// Gives what waits a last chance, and returns within `limit`.
    pub(crate) async fn close(&self, limit: Duration) {
        let deadline = Instant::now() + limit.min(LAST_CHANCE);
        let couriers = self.0.couriers();
        couriers
            .iter()
            .for_each(|courier| courier.close_by(deadline));
        for courier in couriers {
            courier.closed(deadline).await;
        }
    }
}

impl Shared {
    fn couriers(&self) -> Vec<Arc<Courier>> {
        self.couriers.lock().clone()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        close_all_but(&self.couriers(), &[]);
    }
}

fn offer(shared: &Weak<Shared>, alert: &Alert) {
    let alert = Arc::new(alert.clone());
    let couriers = shared.upgrade().map(|shared| shared.couriers());
    couriers
        .iter()
        .flatten()
        .for_each(|courier| courier.offer(&alert));
}

fn close_all_but(couriers: &[Arc<Courier>], kept: &[Arc<Courier>]) {
    let deadline = Instant::now() + LAST_CHANCE;
    for courier in couriers {
        if !kept.iter().any(|kept| Arc::ptr_eq(kept, courier)) {
            courier.close_by(deadline);
        }
    }
}

/// A misspelt pool would quietly keep its alerts from the channel. Jobs can be added later, so they are not checked.
fn check_pools(channel: &ChannelConfig, pools: &[&str]) -> Result<(), (&'static str, String)> {
    let is_known = |pattern: &&String| pools.iter().any(|pool| route::matches(pattern, pool));
    match channel.pools.iter().find(|pattern| !is_known(pattern)) {
        Some(name) => Err((
            "pools",
            format!(
                "there is no pool `{name}`; the pools are `{}`",
                pools.join("`, `")
            ),
        )),
        None => Ok(()),
    }
}
