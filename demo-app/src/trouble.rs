//! Jobs that go wrong on request, to show what an operator sees then. They have no schedule.

use std::io::Read;
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use executor_runtime::{JobContext, interrupt, job_handler};

/// How long the hangs that ignore their interrupt last, so that the demo recovers by itself.
const STUBBORN_FOR: Duration = Duration::from_secs(60);

/// Hangs until its time-out, in the way that its parameter names.
#[job_handler("hang", timeout = "10s")]
fn hang(ctx: JobContext) -> anyhow::Result<()> {
    match ctx.params().trim() {
        "" | "sleep" => {
            interrupt::checkpoint("sleeping");
            interrupt::sleep(Duration::from_secs(3600))?;
        }
        "socket" => {
            let never_answers = TcpListener::bind("127.0.0.1:0")?;
            let mut stream = interrupt::connect(never_answers.local_addr()?)?;
            interrupt::checkpoint("waiting for an answer");
            stream.read_exact(&mut [0])?;
        }
        // Nothing can stop these two, so their worker is abandoned and replaced.
        "lock" => {
            interrupt::checkpoint("waiting for another thread");
            let _ = thread::spawn(|| thread::sleep(STUBBORN_FOR)).join();
        }
        "spin" => {
            interrupt::checkpoint("in a busy loop");
            let began = Instant::now();
            while began.elapsed() < STUBBORN_FOR {}
        }
        other => bail!("cannot hang in {other:?}; choose sleep, socket, lock or spin"),
    }
    Ok(())
}

/// Returns `Ok` without joining its sub-tasks. Half of them fail, and so the run does.
#[job_handler("half-fail")]
fn half_fail(ctx: JobContext) -> anyhow::Result<()> {
    for invoice in 1..=10 {
        ctx.spawn("default", move || -> anyhow::Result<()> {
            tracing::info!(invoice, "sending");
            ensure!(invoice % 2 == 0, "invoice {invoice} has no address");
            Ok(())
        })?;
    }
    Ok(())
}

/// Panics, and so does its sub-task. Neither costs a worker.
#[job_handler("panic")]
fn panic(ctx: JobContext) -> anyhow::Result<()> {
    ctx.spawn("default", || -> anyhow::Result<()> {
        panic!("the sub-task gives up")
    })?;
    panic!("the handler gives up")
}
