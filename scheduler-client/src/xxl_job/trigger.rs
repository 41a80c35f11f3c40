//! From the admin's trigger to the dispatcher's, and from a log id back to its run.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use executor_runtime::job::{Dispatcher, Overlap, Refused, Run, RunStatus, Trigger};
use smol_str::{SmolStr, format_smolstr};

use super::Node;
use super::intake::Intake;
use super::routes::STOPPING;
use super::wire::TriggerRequest;

/// A trigger that is sent again has the same time. One that is further off has only the same log id,
/// which an admin hands out anew after its log table has been emptied.
const SAME_TRIGGER_WITHIN: Duration = Duration::from_secs(60);

const KEY_PREFIX: &str = "jobId=";

/// What the block strategies, `/kill` and `/idleBeat` go by.
pub(super) fn job_key(job_id: u64) -> SmolStr {
    format_smolstr!("{KEY_PREFIX}{job_id}")
}

/// Padded, as the store is quickest to find that a key is new when keys rise.
fn first_use(log_id: u64) -> SmolStr {
    format_smolstr!("{log_id:020}")
}

/// `/log` gives the time to the second.
fn later_use(log_id: u64, time: SystemTime) -> SmolStr {
    format_smolstr!("{log_id:020}@{}", millis(time) / 1_000)
}

pub(super) fn millis(time: SystemTime) -> i64 {
    let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since_epoch.as_millis().try_into().unwrap_or(i64::MAX)
}

fn time_of(millis: Option<i64>) -> Option<SystemTime> {
    /// The year 2250, short of where nanoseconds overflow.
    const LATEST: u64 = 8_835_955_200_000;
    let millis = u64::try_from(millis?)
        .ok()
        .filter(|millis| (1..LATEST).contains(millis))?;
    Some(UNIX_EPOCH + Duration::from_millis(millis))
}

fn is_near(run: &Run, time: SystemTime) -> bool {
    let apart = run.fire_time.duration_since(time);
    apart.unwrap_or_else(|behind| behind.duration()) <= SAME_TRIGGER_WITHIN
}

/// The run that a trigger with this log id and time made.
pub(super) fn find(dispatcher: &Dispatcher, log_id: u64, millis: Option<i64>) -> Option<Run> {
    // The admin's database rounds the time, up or down.
    let seconds = time_of(millis).map(|time| [time, time - Duration::from_secs(1)]);
    let later = seconds
        .into_iter()
        .flatten()
        .map(|time| later_use(log_id, time));
    (later.chain([first_use(log_id)])).find_map(|key| dispatcher.run_by_key(&key))
}

/// `Ok` once the trigger is stored; a result then follows. A refusal gets none.
pub(super) async fn accept(
    node: &Node,
    intake: &Intake,
    mut request: TriggerRequest,
) -> Result<(), String> {
    let dispatcher = &intake.dispatcher;
    let script = match request.glue_type.as_deref() {
        Some("BEAN") => None,
        other => Some((node.glue).hold(other.unwrap_or("null"), request.glue_source.take())?),
    };
    let handler = request
        .executor_handler
        .as_deref()
        .unwrap_or_default()
        .trim();
    let (key, time) = (job_key(request.job_id), time_of(request.log_date_time));
    let trigger = || match &script {
        Some(script) => translate(script.trigger(), &request, &key, time),
        None => translate(Trigger::new(handler), &request, &key, time),
    };

    let first = trigger().idempotency_key(first_use(request.log_id));
    let mut answer = intake.dispatch(first).await;
    if let (Err(Refused::Duplicate(earlier)), Some(time)) = (&answer, time)
        && let Some(earlier) = dispatcher.run(*earlier)
        && !(earlier.key.as_deref() == Some(&key) && is_near(&earlier, time))
    {
        let later = trigger().idempotency_key(later_use(request.log_id, time));
        answer = intake.dispatch(later).await;
    }
    let run = match answer {
        Ok(fire) => {
            let run = &fire.runs()[0];
            script
                .into_iter()
                .for_each(|script| script.keep_for(run.clone()));
            if run.status() != RunStatus::Skipped {
                return Ok(());
            }
            run.snapshot()
        }
        Err(Refused::Duplicate(run)) => resent(dispatcher.run(run), request.log_id)?,
        Err(Refused::UnknownJob(unknown)) => {
            return Err(format!("job handler [{handler}] not found. Here {unknown}"));
        }
        Err(Refused::Draining) => return Err(STOPPING.into()),
        Err(refused) => return Err(refused.to_string()),
    };
    match (run.status, overlap(&request)) {
        (RunStatus::Skipped, Overlap::Skip) => Err(format!(
            "block strategy effect：Discard Later ({})",
            run.message
        )),
        (RunStatus::Skipped, _) => Err(run.message),
        _ => Ok(()),
    }
}

/// The run that answers for a trigger that came again.
///
/// Usually the first reply was lost, and a refusal would have the admin retry a job that does run. But
/// ratchjob retries a failed run under its old id, and would wait for ever for a second result.
fn resent(first: Option<Run>, log_id: u64) -> Result<Run, String> {
    let first = first.ok_or_else(|| format!("logId {log_id} has been used here before"))?;
    match first.status {
        RunStatus::Queued | RunStatus::Running | RunStatus::Succeeded | RunStatus::Skipped => {
            Ok(first)
        }
        status => Err(format!(
            "logId {log_id} runs only once, and has ended here as {status}: {}",
            first.message
        )),
    }
}

/// Whether an admin waits for this run's result. It was told of a skip in the reply to its trigger, and
/// another backend may have left results in the store, whose ids would mean other runs to the admin.
pub(super) fn is_owed(run: &Run) -> bool {
    let is_the_admins = (run.key.as_ref()).is_some_and(|key| key.starts_with(KEY_PREFIX));
    is_the_admins && run.status != RunStatus::Skipped
}

fn overlap(request: &TriggerRequest) -> Overlap {
    match request.executor_block_strategy.as_deref() {
        Some("DISCARD_LATER") => Overlap::Skip,
        Some("COVER_EARLY") => Overlap::Replace,
        _ => Overlap::Queue,
    }
}

fn translate(
    trigger: Trigger,
    request: &TriggerRequest,
    key: &str,
    time: Option<SystemTime>,
) -> Trigger {
    // ratchjob sends a total of 0.
    let total = request.broadcast_total.unwrap_or(1).max(1);
    let mut trigger = trigger
        .key(key)
        .fire_id(request.log_id)
        .fire_time(time.unwrap_or_else(SystemTime::now))
        .shard(request.broadcast_index.unwrap_or(0), total)
        .overlap(overlap(request))
        .report();
    if let Some(params) = request
        .executor_params
        .as_deref()
        .filter(|params| !params.is_empty())
    {
        trigger = trigger.params(params);
    }
    if let Some(seconds @ 1..) = request.executor_timeout {
        trigger = trigger.timeout(Duration::from_secs(
            seconds.unsigned_abs().min(u32::MAX.into()),
        ));
    }
    trigger
}
