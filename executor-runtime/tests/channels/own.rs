//! Channels that the service implements.

use std::sync::{Arc, mpsc};

use executor_runtime::alert::Alert;
use executor_runtime::alert::channels::{Channel, DeliveryError};
use parking_lot::Mutex;

use crate::support::{Mock, PATIENCE, Service, channel, failure};

struct Calls<F>(F);

impl<F: Fn(&Alert) -> Result<(), DeliveryError> + Send + Sync + 'static> Channel for Calls<F> {
    async fn send(&self, alert: &Alert) -> Result<(), DeliveryError> {
        self.0(alert)
    }
}

#[tokio::test]
async fn it_is_routed_and_retried_even_after_a_panic() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let pager = Calls(move |alert: &Alert| {
        log.lock().push(alert.summary.clone());
        let calls = log.lock().len();
        match calls {
            1 => panic!("a bug in the pager"),
            2 => Err(DeliveryError::unavailable("busy")),
            _ => Ok(()),
        }
    });
    let toml = "[[alerts.channels]]\nkind = 'custom'\nname = 'pager'\njobs = ['mine']";
    let service = Service::with(toml, |builder| builder.alert_channel("pager", pager));
    let service = service.await.unwrap();
    service.alerts.raise(failure("theirs"));
    service.alerts.raise(failure("mine"));
    service
        .until(|all| all[0]["delivered"] == 1 && all[0]["failures"] == 2)
        .await;
    assert_eq!(*seen.lock(), ["mine broke"; 3]);
}

#[tokio::test]
async fn one_that_blocks_holds_up_neither_the_admin_port_nor_other_channels_nor_the_drain() {
    let (_release, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    let blocks = Calls(move |_: &Alert| gate.lock().recv().map_err(DeliveryError::failed));
    let mock = Mock::ok().await;
    let toml = channel("webhook", &mock.url, "");
    let service = Service::with(&toml, |builder| builder.alert_channel("blocks", blocks));
    let service = service.await.unwrap();
    service.alerts.raise(failure("a"));
    service.alerts.raise(failure("b"));
    let all = service
        .until(|all| all[0]["delivered"] == 2 && all[1]["queued"] == 2)
        .await;
    assert_eq!(all[1]["kind"], "custom");
    tokio::time::timeout(PATIENCE, service.executor.stop())
        .await
        .unwrap()
        .unwrap();
}

#[tokio::test]
async fn a_name_cannot_be_given_twice() {
    let quiet = || Calls(|_: &Alert| Ok(()));
    let twice = Service::with("", |builder| {
        builder
            .alert_channel("a", quiet())
            .alert_channel("a", quiet())
    });
    assert!(
        twice
            .await
            .err()
            .unwrap()
            .contains("two channels called `a`")
    );
}
