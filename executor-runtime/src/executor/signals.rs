//! The first stop signal drains, and the second exits.

use std::io;

use tokio::runtime::Runtime;

use super::ExecutorError;
use super::supervisor::spawn_runtime;
use crate::job::Dispatcher;

/// The thread lasts as long as the process. A signal's default action cannot be given back, so without it
/// a service that hangs after its drain could be stopped only by SIGKILL.
pub(super) async fn drain_on_signal(dispatcher: Dispatcher) -> Result<(), ExecutorError> {
    let listen = move |runtime: Runtime, mut signals: Signals| {
        runtime.block_on(signals.next());
        dispatcher.begin_drain();
        drop(dispatcher);
        let signal = runtime.block_on(signals.next());
        #[cfg(unix)]
        crate::interrupt::os::kill_all_groups();
        std::process::exit(128 + signal)
    };
    spawn_runtime("executor-signals", Signals::new, listen)
        .await
        .map_err(|error| ExecutorError::system("listen for signals", error))
}

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

#[cfg(unix)]
struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    /// Gives the signal's number.
    async fn next(&mut self) -> i32 {
        tokio::select! {
            _ = self.terminate.recv() => SignalKind::terminate().into(),
            _ = self.interrupt.recv() => SignalKind::interrupt().into(),
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    /// Gives the number that SIGINT has on Unix.
    async fn next(&mut self) -> i32 {
        self.0.recv().await;
        2
    }
}
