//! The engine's way to the store. While that fails the engine waits here, so that it never gets ahead of
//! what is stored. The times that pass meanwhile are misfires.

use std::time::Duration;

use executor_runtime::job::{Dispatcher, Refused, StoreError, Trigger, Writes};

const TRY_AGAIN_AFTER: Duration = Duration::from_millis(250);

pub(super) struct Ledger(pub(super) Dispatcher);

impl Ledger {
    pub(super) async fn write(&self, writes: &Writes) -> Result<(), StoreError> {
        patiently(|| self.0.write(writes)).await
    }

    /// Fails only if the trigger is refused for good.
    pub(super) async fn dispatch(&self, trigger: Trigger) -> Result<(), Refused> {
        loop {
            match self.offer(std::slice::from_ref(&trigger)).await.pop() {
                None => return Ok(()),
                Some((_, refusal)) if !awaits_store(&refusal) => return Err(refusal),
                Some(_) => tokio::time::sleep(TRY_AGAIN_AFTER).await,
            }
        }
    }

    /// Tries once, and gives the triggers that were refused. Once a drain has begun it never returns, which
    /// leaves the rest to the next process.
    pub(super) async fn offer<'a>(&self, triggers: &'a [Trigger]) -> Vec<(&'a Trigger, Refused)> {
        let mut refusals = Vec::new();
        for (trigger, answer) in triggers.iter().zip(self.0.dispatch_all(triggers).await) {
            match answer {
                Ok(_) | Err(Refused::Unsynced(_)) => {}
                Err(Refused::Draining) => std::future::pending().await,
                Err(refusal) => refusals.push((trigger, refusal)),
            }
        }
        refusals
    }
}

pub(super) fn awaits_store(refusal: &Refused) -> bool {
    matches!(refusal, Refused::Store(error) if may_pass(error))
}

/// Tries until the store works. It raises its own alert meanwhile.
pub(super) async fn patiently<T>(
    attempt: impl Fn() -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    loop {
        match attempt() {
            Err(error) if may_pass(&error) => tokio::time::sleep(TRY_AGAIN_AFTER).await,
            result => return result,
        }
    }
}

fn may_pass(error: &StoreError) -> bool {
    !matches!(error, StoreError::Record { .. })
}
