//! The child's side: run the one shard that the worker assigns, report on it and exit.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};
use std::{process, thread};

use parking_lot::Mutex;
use rustix::process::Signal;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use tracing::Level;

use super::wire::{self, Assignment, Ended, Order, Report};
use crate::interrupt::{Reason, os};
use crate::job::definition::DEFAULT_POOL;
use crate::job::lanes::Arrival;
use crate::job::live::LiveRun;
use crate::job::verdict::Stop;
use crate::job::{Dispatcher, RunHandle, Trigger};
use crate::store::{Progress, Run, RunStatus, clip};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);

/// The lock keeps reports whole.
static TO_PARENT: OnceLock<Mutex<UnixStream>> = OnceLock::new();

/// Writes before it returns, so that a report survives a crash just after it.
fn report(report: &Report) {
    if let Some(socket) = TO_PARENT.get() {
        // Fails only once the parent is gone, and then `obey` is ending this process.
        let _ = wire::send(&socket.lock(), report);
    }
}

/// Sends a line to the run's log, which the parent keeps.
pub(in crate::job) fn log(level: Level, text: String) {
    report(&Report::log(level, text));
}

/// Runs the assigned shard and exits the process. Returns only if the parent cannot be reached.
pub(crate) async fn serve(dispatcher: Dispatcher) -> io::Result<Infallible> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let orders = BufReader::new(socket.try_clone()?);
    TO_PARENT.get_or_init(|| Mutex::new(socket));

    let (launched, on_launch) = oneshot::channel();
    let listener = dispatcher.clone();
    let thread = thread::Builder::new().name("executor-parent".into());
    thread.spawn(move || {
        obey(orders, &listener, launched);
        // The parent has died, and can no longer end what this process started.
        os::kill_all_groups();
        let _ = rustix::process::kill_process_group(rustix::process::getpid(), Signal::KILL);
        process::abort()
    })?;

    let ended = match on_launch.await.map_err(io::Error::other)? {
        Ok(run) => tokio::select! {
            run = follow(&run) => Ended { status: run.status, message: run.message, abandoned: run.abandoned, is_final: run.final_error },
            never = dispatcher.break_wait_cycles() => match never {},
        },
        Err(why) => Ended {
            status: RunStatus::Failed,
            message: clip(why, wire::MAX_TEXT),
            abandoned: false,
            is_final: false,
        },
    };
    report(&Report::Ended(ended));
    process::exit(0)
}

/// Returns when the parent's end of the socket closes.
fn obey(
    mut orders: impl BufRead,
    dispatcher: &Dispatcher,
    launched: oneshot::Sender<Result<RunHandle, String>>,
) -> Option<Infallible> {
    report(&Report::Ready);
    let run = launch(dispatcher, receive(&mut orders)?);
    let _ = launched.send(run.clone().map(RunHandle));
    loop {
        match (receive(&mut orders)?, &run) {
            (Order::Drain, _) => drop(dispatcher.0.draining.set(())),
            (Order::Interrupt(reason), Ok(run)) => run.stop(match reason {
                Reason::TimedOut => Stop::TimedOut(None),
                Reason::Cancelled => Stop::Cancelled,
                Reason::Shutdown => Stop::Drain,
            }),
            (Order::Interrupt(_), Err(_)) => {}
        }
    }
}

fn receive<T: DeserializeOwned>(orders: &mut impl BufRead) -> Option<T> {
    serde_json::from_str(&orders.lines().next()?.ok()?).ok()
}

fn launch(dispatcher: &Dispatcher, assignment: Assignment) -> Result<Arc<LiveRun>, String> {
    let core = &dispatcher.0;
    // The service may have made or edited the job since it started, and here only its handler matters.
    let missing = |_| {
        format!(
            "the job's process has no handler `{}`: `main` must register the same jobs there as in the service",
            assignment.handler
        )
    };
    let mut job = core
        .catalog
        .declared(&assignment.job, &assignment.handler)
        .map_err(missing)?;
    // The parent says what this shard's is, and this process may have read a newer config file.
    job.settings.shard_params.clear();
    job.settings.pool = match core.catalog.pools.get(&assignment.pool) {
        Ok(_) => assignment.pool,
        Err(_) => DEFAULT_POOL.to_owned(),
    };
    let installed = core
        .catalog
        .put(job)
        .and_then(|()| core.catalog.job(&assignment.job));
    let job = &installed.map_err(|unknown| unknown.to_string())?;
    // The parent keeps the time.
    let mut trigger = Trigger::new(assignment.job).timeout(Duration::MAX);
    trigger = trigger
        .params(assignment.params)
        .fire_id(assignment.fire_id)
        .fire_time(assignment.fire_time);
    trigger.key = assignment.key.map(Arc::from);
    trigger.tag = assignment.tag.map(Arc::from);
    trigger.attempt = assignment.attempt;
    trigger.fencing_token = assignment.fencing_token;
    trigger.shard_param = assignment.shard_param.map(Arc::from);
    let (index, total) = assignment.shard;
    let shards = (index..index + 1, total);
    let mut records = trigger.runs(job, assignment.run, shards, SystemTime::now());
    let run = LiveRun::queued(core, job, records.swap_remove(0));
    // The lanes are empty, so this can only say to launch it.
    let _ = core.lanes.lock().admit(&run, &Arrival::Fresh);
    Arc::clone(&run).launch();
    Ok(run)
}

/// Waits for the run's end. Progress is sampled, so that reporting it stays cheap for the handler.
async fn follow(run: &RunHandle) -> Run {
    let mut reported = None;
    loop {
        let ended = tokio::time::timeout(PROGRESS_EVERY, run.wait()).await;
        let progress = run.0.progress();
        if let Some(Progress { done, total }) = progress.filter(|_| progress != reported) {
            report(&Report::Progress { done, total });
            reported = progress;
        }
        if let Ok(run) = ended {
            return run;
        }
    }
}
