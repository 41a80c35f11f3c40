use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use executor_runtime::alert::{Alert, AlertState, Kind};

/// Only a hang takes this long.
const DEADLINE: Duration = Duration::from_secs(60);
pub(crate) const MOMENT: Duration = Duration::from_millis(250);

/// A value that threads can wait on.
#[derive(Clone, Default)]
pub(crate) struct Watched<T>(Arc<(Mutex<T>, Condvar)>);

impl<T: Clone + std::fmt::Debug> Watched<T> {
    fn change(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    #[track_caller]
    fn until(&self, wanted: impl Fn(&T) -> bool) -> T {
        let (value, changed) = &*self.0;
        let waited =
            changed.wait_timeout_while(value.lock().unwrap(), DEADLINE, |value| !wanted(value));
        let value = waited.unwrap().0.clone();
        assert!(wanted(&value), "gave up waiting: {value:#?}");
        value
    }
}

pub(crate) type Gate = Watched<bool>;

impl Gate {
    /// A task that waits here, whatever it is told.
    pub(crate) fn waiter(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let gate = self.clone();
        move || {
            gate.until(|open| *open);
        }
    }

    pub(crate) fn set(&self, open: bool) {
        self.change(|state| *state = open);
    }
}

pub(crate) type Inbox = Watched<Vec<Alert>>;

impl Inbox {
    pub(crate) fn callback(&self) -> impl FnMut(&Alert) + Send + use<> {
        let inbox = self.clone();
        move |alert| inbox.change(|all| all.push(alert.clone()))
    }

    #[track_caller]
    pub(crate) fn first(&self, kind: Kind, state: AlertState) -> Alert {
        let wanted = |alert: &Alert| (alert.kind, alert.state) == (kind, state);
        self.until(|all| all.iter().any(wanted))
            .into_iter()
            .find(wanted)
            .unwrap()
    }

    pub(crate) fn told(&self) -> Vec<(Kind, AlertState)> {
        self.until(|_| true)
            .iter()
            .map(|alert| (alert.kind, alert.state))
            .collect()
    }
}

#[cfg(feature = "executor")]
impl executor_runtime::alert::channels::Channel for Inbox {
    async fn send(
        &self,
        alert: &Alert,
    ) -> Result<(), executor_runtime::alert::channels::DeliveryError> {
        self.callback()(alert);
        Ok(())
    }
}
