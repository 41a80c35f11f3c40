//! A sharded cron handler with sub-tasks, from the config file to the finished runs.

use std::time::{Duration, UNIX_EPOCH};

use executor_runtime::job::{RunQuery, RunStatus};
use executor_runtime::{Config, Executor, JobContext, Pool, State, job_handler};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

const ACCOUNTS: u32 = 100;

#[derive(Clone)]
struct Db(UnboundedSender<u32>);

impl Db {
    fn unsettled(&self, index: u32, total: u32) -> anyhow::Result<Vec<u32>> {
        Ok((0..ACCOUNTS).filter(|id| id % total == index).collect())
    }

    fn settle(&self, id: u32) -> anyhow::Result<()> {
        assert!(
            std::thread::current()
                .name()
                .is_some_and(|name| name.starts_with("db"))
        );
        Ok(self.0.send(id)?)
    }
}

#[job_handler("settle", cron = "0 0/5 * * * ?", shards = 8, timeout = "20m")]
fn settle(ctx: JobContext, State(db): State<Db>) -> anyhow::Result<()> {
    for id in db.unsettled(ctx.shard().index, ctx.shard().total)? {
        let db = db.clone();
        ctx.spawn("db", move || db.settle(id))?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_fire_of_a_sharded_cron_job_covers_all_the_work_once() -> anyhow::Result<()> {
    let dir = tempfile::tempdir()?;
    let file = dir.path().join("executor.toml");
    std::fs::write(
        &file,
        r#"
        admin.listen = "127.0.0.1:0"
        scheduler.backend = "embedded"
        jobs.settle.cron = "*/2 * * * * ?"
        "#,
    )?;
    let (sender, mut settled) = unbounded_channel();
    let pool = Pool::builder("db")
        .core_threads(4)
        .max_threads(16)
        .queue_capacity(1_000)
        .build()?;

    let config = Config::load(&file)?;
    let backend = scheduler_client::from_config(&config)?;
    let executor = Executor::builder(&config)
        .state(Db(sender))
        .pool(pool)
        .backend(backend);
    let executor = executor.start().await?;

    let mut times_settled = [0; ACCOUNTS as usize];
    while times_settled.iter().any(|&times| times < 2) {
        let id = tokio::time::timeout(Duration::from_secs(60), settled.recv()).await?;
        times_settled[id.unwrap() as usize] += 1;
    }
    executor.stop().await?;
    while let Ok(id) = settled.try_recv() {
        times_settled[id as usize] += 1;
    }

    let runs = executor.dispatcher().runs(&RunQuery::default()).runs;
    for run in &runs {
        assert_eq!(run.shard_total, 8);
        assert_eq!(
            run.fire_time.duration_since(UNIX_EPOCH)?.as_nanos() % 2_000_000_000,
            0
        );
        assert!(
            run.started_at
                .is_none_or(|started| started >= run.fire_time)
        );
    }
    for (id, times) in (0..).zip(times_settled) {
        let of_its_shard = runs.iter().filter(|run| run.shard_index == id % 8);
        assert_eq!(
            of_its_shard
                .filter(|run| run.status == RunStatus::Succeeded)
                .count(),
            times
        );
    }
    Ok(())
}
