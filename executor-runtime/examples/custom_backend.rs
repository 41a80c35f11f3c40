//! A scheduler backend of your own: this one takes orders from a channel, as one might from a message queue.
//!
//! Run it with `cargo run -p executor-runtime --example custom_backend`.

use executor_runtime::job::BackendError;
use executor_runtime::{
    Config, Dispatcher, Executor, JobContext, SchedulerBackend, Trigger, job_handler,
};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

#[job_handler]
fn count(ctx: JobContext) -> String {
    let shard = ctx.shard();
    let mine = (0..100).filter(|number| number % shard.total == shard.index);
    format!("counted {}", mine.count())
}

struct Queue {
    /// A job, a shard's index and the number of shards.
    orders: mpsc::Receiver<(&'static str, u32, u32)>,
    results: mpsc::Sender<String>,
}

impl SchedulerBackend for Queue {
    async fn run(mut self, dispatcher: Dispatcher) -> Result<(), BackendError> {
        let mut reports = JoinSet::new();
        loop {
            let (job, index, total) = tokio::select! {
                Some(order) = self.orders.recv() => order,
                Some(_) = reports.join_next() => continue,
                () = dispatcher.draining() => break,
            };
            let dispatched = dispatcher
                .dispatch(Trigger::new(job).shard(index, total))
                .await;
            let results = self.results.clone();
            reports.spawn(async move {
                let result = match dispatched {
                    Ok(fire) => {
                        let run = fire.runs()[0].wait().await;
                        format!("{}: {}", run.status, run.message)
                    }
                    Err(refused) => format!("refused: {refused}"),
                };
                results
                    .send(format!("{job} {index} of {total} {result}"))
                    .await
            });
        }
        // The drain ends every run, so this is not a long wait.
        reports.join_all().await;
        Ok(())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let ((order, orders), (results, mut result)) = (mpsc::channel(8), mpsc::channel(8));
    let mut config = Config::default();
    config.admin.listen = None;
    config.store.in_memory = true;
    let executor = Executor::builder(&config)
        .backend(Queue { orders, results })
        .start()
        .await?;
    for index in 0..3 {
        order.send(("count", index, 3)).await?;
        println!("{}", result.recv().await.unwrap_or_default());
    }
    Ok(executor.stop().await?)
}
