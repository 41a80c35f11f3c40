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

    pub(super) async fn dispatch(&self, trigger: Trigger) -> Result<(), Refused> {
        let mut refusals = self.dispatch_all(vec![trigger]).await;
        refusals.pop().map_or(Ok(()), |(_, refusal)| Err(refusal))
    }

    /// Gives the triggers that were refused for good. Once a drain has begun it never
    /// returns, which leaves the rest to the next process.
    pub(super) async fn dispatch_all(&self, mut owed: Vec<Trigger>) -> Vec<(Trigger, Refused)> {
        let mut refusals = Vec::new();
        loop {
            let answers = self.0.dispatch_all(&owed).await;
            for (trigger, answer) in std::mem::take(&mut owed).into_iter().zip(answers) {
                match answer {
                    Ok(_) | Err(Refused::Unsynced(_)) => {}
                    Err(Refused::Draining) => std::future::pending().await,
                    Err(Refused::Store(error)) if may_pass(&error) => owed.push(trigger),
                    Err(refusal) => refusals.push((trigger, refusal)),
                }
            }
            if owed.is_empty() {
                return refusals;
            }
            tokio::time::sleep(TRY_AGAIN_AFTER).await;
        }
    }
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
