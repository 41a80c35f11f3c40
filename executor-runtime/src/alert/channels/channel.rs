//! What a channel of the service's own implements, and how any channel reports failure.

use std::fmt;
use std::pin::Pin;
use std::time::Duration;

use crate::alert::Alert;

/// A place of your own to send alerts to. Give it to
/// [`ExecutorBuilder::alert_channel`](crate::ExecutorBuilder::alert_channel).
///
/// The executor does the routing, queueing, retrying and counting. `send` is called for one alert at a time, in order,
/// on a thread and tokio runtime that serve this channel alone: if it blocks or panics, only this channel suffers. Its
/// future is dropped after the channel's `timeout`. An attempt that fails is made again, so an alert can arrive twice.
///
/// ```
/// use executor_runtime::alert::Alert;
/// use executor_runtime::alert::channels::{Channel, DeliveryError};
///
/// struct Pager(tokio::sync::mpsc::Sender<String>);
///
/// impl Channel for Pager {
///     async fn send(&self, alert: &Alert) -> Result<(), DeliveryError> {
///         self.0.send(alert.summary.clone()).await.map_err(DeliveryError::unavailable)
///     }
/// }
/// ```
pub trait Channel: Send + Sync + 'static {
    /// Delivers `alert`. Its text comes from tasks, so escape it for wherever it goes.
    fn send(&self, alert: &Alert) -> impl Future<Output = Result<(), DeliveryError>> + Send;
}

type Sending<'a> = Pin<Box<dyn Future<Output = Result<(), DeliveryError>> + Send + 'a>>;

/// [`Channel`], in a form that works behind `dyn`.
pub(crate) trait AnyChannel: Send + Sync {
    fn send_boxed<'a>(&'a self, alert: &'a Alert) -> Sending<'a>;
}

impl<C: Channel> AnyChannel for C {
    fn send_boxed<'a>(&'a self, alert: &'a Alert) -> Sending<'a> {
        Box::pin(self.send(alert))
    }
}

impl fmt::Debug for dyn AnyChannel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Channel")
    }
}

/// Why an alert was not delivered, which decides how often it is tried again.
///
/// The message goes to the log and the admin API, so keep URLs and secrets out of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct DeliveryError {
    pub(super) message: String,
    /// After how many failures of this sort an alert is given up, so that it does not hold up the rest.
    pub(super) attempts: Option<u32>,
    pub(super) retry_after: Option<Duration>,
}

impl DeliveryError {
    /// The service is down, out of reach or throttling. The alert is tried until `retry_for` has passed.
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(message, None)
    }

    /// The service failed, perhaps because of this alert. It is tried ten times.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(message, Some(10))
    }

    /// The service understood and said no, as to a wrong token. The alert is tried three times.
    pub fn refused(message: impl fmt::Display) -> Self {
        Self::new(message, Some(3))
    }

    /// Sends nothing more to the channel for `delay`, or for 15 minutes if that is less.
    #[must_use]
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.retry_after = Some(delay.min(Duration::from_secs(15 * 60)));
        self
    }

    fn new(message: impl fmt::Display, attempts: Option<u32>) -> Self {
        Self {
            message: message.to_string(),
            attempts,
            retry_after: None,
        }
    }
}
