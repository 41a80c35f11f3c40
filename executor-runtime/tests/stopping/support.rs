use std::fmt::Debug;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use executor_runtime::Pool;
use executor_runtime::interrupt::Interrupted;
use executor_runtime::pool::{Activity, Task};

pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// A task on a pool of its own, whose return value is seen even after an interrupt.
pub(crate) struct Running<T> {
    pub(crate) pool: Pool,
    task: Task<()>,
    returned: mpsc::Receiver<T>,
}

pub(crate) fn start<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Running<T> {
    start_with_grace(PATIENCE * 4, work)
}

pub(crate) fn start_with_grace<T: Send + 'static>(
    grace: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Running<T> {
    let pool = Pool::builder("stopping").grace(grace).build().unwrap();
    let (report, returned) = mpsc::channel();
    let task = pool.submit(move || drop(report.send(work()))).unwrap();
    Running {
        pool,
        task,
        returned,
    }
}

impl<T> Running<T> {
    /// Waits until the task is seen doing this, where the system shows it.
    pub(crate) fn until(self, activity: Activity) -> Self {
        eventually(activity.as_str(), || {
            let tasks = self.pool.tasks();
            let shown = |seen| seen == Some(activity) || !cfg!(target_os = "linux");
            tasks.iter().any(|task| shown(task.activity))
        });
        self
    }

    pub(crate) fn cancel(self) -> Self {
        assert!(self.task.cancel());
        self
    }

    pub(crate) fn returned(self) -> T {
        let returned = self.returned.recv_timeout(PATIENCE);
        returned.expect("the task should have returned")
    }
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never saw: {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub(crate) fn assert_interrupted(result: io::Result<impl Debug>) {
    let error = result.unwrap_err();
    assert_ne!(error.kind(), io::ErrorKind::Interrupted);
    let cause = error.get_ref();
    assert!(cause.is_some_and(|c| c.is::<Interrupted>()), "{error:?}");
}

/// A server that completes handshakes and says nothing unless the test does.
pub(crate) fn silent_server() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub(crate) fn connected_pair() -> (TcpStream, TcpStream) {
    let (listener, address) = silent_server();
    let client = TcpStream::connect(address).unwrap();
    (client, listener.accept().unwrap().0)
}

/// Whether the process exists and is not merely waiting to be reaped.
pub(crate) fn is_alive(process: &str) -> bool {
    let id = rustix::process::Pid::from_raw(process.parse().unwrap()).unwrap();
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"));
    rustix::process::test_kill_process(id).is_ok() && !stat.is_ok_and(|s| s.contains(") Z "))
}
