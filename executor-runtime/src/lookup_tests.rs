//! Kept out of `interrupt/`, which is also compiled against loom, where no real pool can run.

use std::sync::mpsc;
use std::time::Duration;

use crate::Pool;
use crate::interrupt::Interrupted;
use crate::interrupt::os::lookup::off_thread;

#[test]
fn an_interrupt_leaves_a_hung_lookup_behind() {
    let (_keep_hanging, hang) = mpsc::channel::<()>();
    let (started, has_started) = mpsc::channel();
    let (report, reported) = mpsc::channel();
    let lookup = move || {
        started.send(()).unwrap();
        hang.recv()
    };
    let pool = Pool::builder("lookup").build().unwrap();
    let task = pool.submit(move || report.send(off_thread(lookup)));
    has_started.recv().unwrap();
    task.unwrap().cancel();
    let result = reported.recv_timeout(Duration::from_secs(30)).unwrap();
    let error = result.unwrap_err().into_inner().unwrap();
    assert!(error.is::<Interrupted>());
}
