//! Fetch a batch, process it, and repeat until there is nothing left.

use std::fmt;
use std::time::{Duration, SystemTime};

use crate::interrupt;
use crate::job::verdict::Stop;
use crate::job::{JobContext, Schedule};

/// A loop gives way to a resharding only if a fire comes within this time to take the rest.
const SOON: Duration = Duration::from_secs(60);

/// What a [`dataflow`] loop got through. Its text suits a run's message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flow {
    /// How many batches were processed.
    pub batches: u64,
    /// How many items they had.
    pub items: u64,
    /// Whether a fetch came back empty. If not, the loop stopped between batches.
    pub exhausted: bool,
}

/// Calls `fetch` and gives its batch to `process`, until a batch is empty or either fails.
///
/// It also stops between batches:
/// - when the run is interrupted;
/// - when the executor drains. The run then ends as cut off by the drain, whatever the handler returns,
///   so its dependents wait and it is run again;
/// - when the cluster [is resharding](JobContext::is_resharding) and the next fire, which takes the rest,
///   is at most a minute away.
///
/// ```
/// use executor_runtime::JobContext;
/// use executor_runtime::job::kinds::dataflow;
/// # fn unsent(_: u32, _: usize) -> anyhow::Result<Vec<u64>> { Ok(Vec::new()) }
/// # fn send(_: Vec<u64>) -> anyhow::Result<()> { Ok(()) }
///
/// fn send_mail(ctx: JobContext) -> anyhow::Result<String> {
///     let flow = dataflow(&ctx, || unsent(ctx.shard().index, 100), send)?;
///     Ok(flow.to_string())
/// }
/// ```
pub fn dataflow<T, E>(
    ctx: &JobContext,
    mut fetch: impl FnMut() -> Result<Vec<T>, E>,
    mut process: impl FnMut(Vec<T>) -> Result<(), E>,
) -> Result<Flow, E> {
    let mut flow = Flow::default();
    while flow.goes_on(ctx) {
        if let Some(batch) = flow.count(fetch()?) {
            process(batch)?;
        }
    }
    Ok(flow)
}

/// [`dataflow`] for an async handler.
pub async fn dataflow_async<T, E>(
    ctx: &JobContext,
    mut fetch: impl AsyncFnMut() -> Result<Vec<T>, E>,
    mut process: impl AsyncFnMut(Vec<T>) -> Result<(), E>,
) -> Result<Flow, E> {
    let mut flow = Flow::default();
    while flow.goes_on(ctx) {
        if let Some(batch) = flow.count(fetch().await?) {
            process(batch).await?;
        }
    }
    Ok(flow)
}

impl Flow {
    fn goes_on(&self, ctx: &JobContext) -> bool {
        if self.exhausted || interrupt::check().is_err() {
            return false;
        }
        let cause = if ctx.is_draining() {
            "the executor is draining"
        } else if self.batches > 0 && ctx.is_resharding() && fires_soon(ctx) {
            "the shards are to be divided anew"
        } else {
            return true;
        };
        ctx.log(format_args!("{self}, as {cause}"));
        if ctx.is_draining() {
            ctx.0.stop(Stop::Drain);
        }
        false
    }

    fn count<T>(&mut self, batch: Vec<T>) -> Option<Vec<T>> {
        self.exhausted = batch.is_empty();
        self.batches += u64::from(!self.exhausted);
        self.items += batch.len() as u64;
        (!self.exhausted).then_some(batch)
    }
}

fn fires_soon(ctx: &JobContext) -> bool {
    let job = &ctx.0.job;
    match job.settings.schedule {
        Some(Schedule::Delay(delay)) => delay <= SOON,
        _ => (job.activity.lock().next_fire).is_some_and(|next| next <= SystemTime::now() + SOON),
    }
}

impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = if self.exhausted { "" } else { "stopped after " };
        let plural = |count, suffix| if count == 1 { "" } else { suffix };
        let (items, batches) = (self.items, self.batches);
        let (s, es) = (plural(items, "s"), plural(batches, "es"));
        write!(f, "{ending}{items} item{s} in {batches} batch{es}")
    }
}
