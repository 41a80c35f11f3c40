//! Waiting for what another process or thread does not announce.

use std::time::{Duration, Instant};

/// Only a hang takes this long, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(10);

/// The first answer of `probe`. Panics if there is none within [`PATIENCE`].
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        match probe() {
            Some(value) => return value,
            None => std::thread::sleep(next_pause(began)),
        }
    }
}

/// [`eventually`] for a test on tokio.
pub async fn eventually_async<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        match probe().await {
            Some(value) => return value,
            None => tokio::time::sleep(next_pause(began)).await,
        }
    }
}

#[track_caller]
fn next_pause(began: Instant) -> Duration {
    assert!(began.elapsed() < PATIENCE, "gave up waiting");
    PAUSE
}
