//! What the tests of several crates share.

use std::time::{Duration, Instant};

/// Only a hang takes this long, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_micros(200);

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

/// Waits for a condition, on tokio.
pub async fn until(condition: impl Fn() -> bool) {
    eventually_async(async || condition().then_some(())).await;
}

#[track_caller]
fn next_pause(began: Instant) -> Duration {
    assert!(began.elapsed() < PATIENCE, "gave up waiting");
    (began.elapsed() / 20).max(SHORTEST_PAUSE)
}

/// For a test that limits the size of files, which holds for a whole process. Runs the test in one of its own, where
/// this returns `true` and a write past the limit fails as on a full disk. Here it returns `false` once that has passed.
pub fn is_in_own_process() -> bool {
    const IS_ALONE: &str = "TEST_HAS_OWN_PROCESS";
    if std::env::var_os(IS_ALONE).is_some() {
        return true;
    }
    let output = std::process::Command::new("sh")
        .args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(IS_ALONE, "1")
        .output();
    let said = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(said.contains("ok. 1 passed"), "{said}");
    false
}
