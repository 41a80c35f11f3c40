//! Sends the store's results to the admin, and removes each only once an admin has accepted it.
//!
//! An admin accepts or refuses a batch as a whole. A refused batch is halved until the results at fault
//! are alone. Those are set aside, stay in the store, and are tried again between the others.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use executor_runtime::job::{Dispatcher, Results, Run, RunId, RunStatus};
use tokio::time::{Instant, sleep, sleep_until};

use super::admins::{Backoff, Call};
use super::diagnosis::Failure;
use super::wire::{self, Outcome};
use super::{Node, markup, trigger};

const BATCH: usize = 100;
/// The messages of one request. Escaped and sent under two names, they still fit a proxy's usual 1 MiB.
const BATCH_BYTES: usize = 64 * 1024;
/// The admin keeps the first 15,000, and adds words of its own.
const MAX_MESSAGE_CHARS: usize = 14_000;
/// After so many refusals a result is also offered without its message, which a firewall may dislike.
const PLAIN_AFTER: u32 = 5;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);

struct Reporter<'a> {
    node: &'a Node,
    dispatcher: &'a Dispatcher,
    results: Results,
    /// Each with how often it has been refused.
    set_aside: VecDeque<(RunId, Backoff)>,
    next_retry: Instant,
}

/// Returns when a drain has ended every run, and the results are sent or no admin takes them.
pub(super) async fn run(node: &Node, dispatcher: &Dispatcher) {
    let mut reporter = Reporter {
        node,
        dispatcher,
        results: dispatcher.results(),
        set_aside: VecDeque::new(),
        next_retry: Instant::now(),
    };
    reporter.report_until_drained().await;
    let results = reporter.results.pending();
    if results > 0 {
        tracing::warn!(
            results,
            "results stay in the store, to be sent after the next start"
        );
    }
}

impl Reporter<'_> {
    /// No call is ever dropped halfway: two copies of a result in flight can fire child jobs twice.
    async fn report_until_drained(&mut self) {
        let mut drained = std::pin::pin!(self.dispatcher.drained());
        let mut backoff = Backoff::default();
        loop {
            // Unbiased, so that a steady stream of results does not put off the retries for ever.
            let got_through = tokio::select! {
                runs = self.results.next(BATCH) => self.report(&runs).await,
                () = &mut drained => break,
                () = sleep_until(self.next_retry), if !self.set_aside.is_empty() => {
                    self.retry().await;
                    true
                }
            };
            self.node
                .refused_results
                .store(self.set_aside.len(), Relaxed);
            if got_through {
                backoff = Backoff::default();
                continue;
            }
            tokio::select! {
                () = sleep(backoff.next()) => {}
                () = &mut drained => break,
            }
        }
        loop {
            let runs = self.results.take(BATCH);
            if runs.is_empty() || !self.report(&runs).await {
                return;
            }
        }
    }

    /// `false` if it is time to pause.
    async fn report(&mut self, runs: &[Run]) -> bool {
        let unowed = runs.iter().filter(|run| !trigger::is_owed(run));
        self.results.acknowledge(unowed.map(|run| run.id));
        let due = runs.iter().filter(|run| trigger::is_owed(run));
        let (ids, outcomes): (Vec<_>, Vec<_>) = due.map(|run| (run.id, outcome(run))).unzip();

        let mut parts = Vec::from_iter((!ids.is_empty()).then_some(0..ids.len()));
        let set_aside_before = self.set_aside.len();
        while let Some(part) = parts.pop() {
            let batch = &outcomes[part.clone()];
            if is_too_large(batch) {
                parts.extend(halves(part));
                continue;
            }
            match self.node.admins.call(Call::Report(batch)).await {
                Ok(()) => self.results.acknowledge(ids[part].iter().copied()),
                Err(Failure::Refused(_)) if part.len() > 1 => parts.extend(halves(part)),
                Err(Failure::Refused(why)) => {
                    let (run, log_id) = (ids[part.start], outcomes[part.start].log_id);
                    tracing::warn!(
                        run,
                        log_id,
                        "a result is set aside, to be sent again: {why}"
                    );
                    self.put_aside(run, Backoff::default());
                }
                Err(_) => {
                    self.start_over();
                    return false;
                }
            }
        }
        let all_refused = self.set_aside.len() - set_aside_before == BATCH;
        // The store has given up on most of them, and has said so.
        if self.set_aside.len() > BATCH && self.set_aside.len() / 2 > self.results.pending() {
            self.start_over();
        }
        !all_refused
    }

    fn start_over(&mut self) {
        self.set_aside.clear();
        self.results.rewind();
    }

    async fn retry(&mut self) {
        let Some((id, backoff)) = self.set_aside.pop_front() else {
            return;
        };
        let Some(run) = self.dispatcher.run(id) else {
            // If the store only failed to read it, the outbox still has it.
            return self.start_over();
        };
        let mut outcomes = [outcome(&run)];
        let mut sent = self.node.admins.call(Call::Report(&outcomes)).await;
        if matches!(sent, Err(Failure::Refused(_))) && backoff.failures() >= PLAIN_AFTER {
            outcomes[0].message = format!(
                "{}; the message was refused, and is in the executor's run {id}",
                run.status
            );
            sent = self.node.admins.call(Call::Report(&outcomes)).await;
        }
        match sent {
            Ok(()) => self.results.acknowledge([id]),
            Err(_) => self.put_aside(id, backoff),
        }
    }

    /// Retries are spread out, so that each result gets about one for each pause of its backoff.
    fn put_aside(&mut self, run: RunId, mut backoff: Backoff) {
        let pause = backoff.next() / (self.set_aside.len() as u32 + 1);
        self.next_retry = Instant::now() + pause.max(SHORTEST_PAUSE);
        self.set_aside.push_back((run, backoff));
    }
}

fn is_too_large(batch: &[Outcome]) -> bool {
    let bytes = batch.iter().map(|outcome| outcome.message.len());
    batch.len() > 1 && bytes.sum::<usize>() > BATCH_BYTES
}

/// The earlier one last, for a stack.
fn halves(part: Range<usize>) -> [Range<usize>; 2] {
    let middle = part.start.midpoint(part.end);
    [middle..part.end, part.start..middle]
}

fn outcome(run: &Run) -> Outcome {
    let message = match run.status {
        RunStatus::Lost => &format!("lost: {}", run.message),
        _ => &run.message,
    };
    Outcome {
        log_id: run.fire_id,
        log_time: trigger::millis(run.fire_time),
        code: match run.status {
            RunStatus::Succeeded => wire::SUCCESS,
            RunStatus::TimedOut => wire::TIMEOUT,
            _ => wire::FAILURE,
        },
        message: markup::message(message, MAX_MESSAGE_CHARS),
    }
}
