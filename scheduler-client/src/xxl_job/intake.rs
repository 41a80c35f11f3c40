//! Triggers that arrive together go to the dispatcher together.
//!
//! They then share one write to the journal, and reach a worker that is still awake from the one before.
//! A lone trigger waits for no other.

use std::convert::Infallible;
use std::iter;

use executor_runtime::job::{Dispatcher, Fire, Refused, Trigger};
use tokio::sync::{mpsc, oneshot};

/// Further callers wait for room.
const MAX_WAITING: usize = 128;

type Request = (Trigger, oneshot::Sender<Result<Fire, Refused>>);

/// The way to the dispatcher, while the backend runs.
#[derive(Clone)]
pub(super) struct Intake {
    pub(super) dispatcher: Dispatcher,
    requests: mpsc::Sender<Request>,
}

impl Intake {
    /// Triggers are refused once the future has been dropped.
    pub(super) fn open(dispatcher: Dispatcher) -> (Self, impl Future<Output = Infallible>) {
        let (requests, arriving) = mpsc::channel(MAX_WAITING);
        let intake = Self {
            dispatcher,
            requests,
        };
        (intake.clone(), intake.forward(arriving))
    }

    pub(super) async fn dispatch(&self, trigger: Trigger) -> Result<Fire, Refused> {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send((trigger, reply)).await;
        answer.await.unwrap_or(Err(Refused::Draining))
    }

    /// It holds a sender, so the channel never closes.
    async fn forward(self, mut arriving: mpsc::Receiver<Request>) -> Infallible {
        let mut group = Vec::new();
        loop {
            arriving.recv_many(&mut group, MAX_WAITING).await;
            // One more look at the sockets, which does not wait, makes the groups larger.
            tokio::task::yield_now().await;
            group.extend(iter::from_fn(|| arriving.try_recv().ok()).take(MAX_WAITING));
            let (triggers, replies): (Vec<_>, Vec<_>) = group.drain(..).unzip();
            let answers = self.dispatcher.dispatch_all(triggers).await;
            for (reply, answer) in replies.into_iter().zip(answers) {
                let _ = reply.send(answer);
            }
        }
    }
}
