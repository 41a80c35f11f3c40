//! Each Rust example in the manual, run with stand-ins for what it leaves to the reader.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use executor_runtime::job::kinds::{Command, dataflow};
use executor_runtime::job::{Handler, Shard};
use executor_runtime::{
    Config, ExecutorBuilder, Job, JobContext, Pool, RunStatus, State, TestRun, interrupt,
    job_handler,
};
use tokio::sync::Notify;

/// Only a hang takes this long.
const DEADLINE: Duration = Duration::from_secs(60);

fn config() -> Config {
    let mut config = Config::default();
    config.admin.listen = None;
    config.store.in_memory = true;
    config
}

/// Leaves out the handlers that the other examples declare, several of them under one name.
struct Executor;

impl Executor {
    fn builder(config: &Config) -> ExecutorBuilder {
        executor_runtime::Executor::builder(config).without_declared_jobs()
    }
}

/// Has three items to work on, and counts those that are done.
#[derive(Clone, Default)]
struct Db(Arc<AtomicU32>);

impl Db {
    fn connect() -> Result<Self> {
        Ok(Self::default())
    }

    fn unsettled(&self, _index: u32, _total: u32) -> Result<Vec<u32>> {
        Ok((self.0.load(SeqCst)..3).collect())
    }

    fn settle(&self, _id: u32) -> Result<()> {
        self.send(vec![0])
    }

    fn unsent(&self, _shard: Shard, _limit: usize) -> Result<Vec<u32>> {
        self.unsettled(0, 1)
    }

    fn send(&self, batch: Vec<u32>) -> Result<()> {
        self.0.fetch_add(batch.len() as u32, SeqCst);
        Ok(())
    }
}

fn run_to_success<M>(handler: impl Handler<M>) -> Result<Db> {
    let (db, pool) = (Db::default(), Pool::builder("db").build()?);
    let report = TestRun::new(handler).state(db.clone()).pool(pool).run()?;
    assert_eq!(report.run.status, RunStatus::Succeeded, "{report:?}");
    Ok(db)
}

/// Runs a service until it has called a stand-in.
async fn until(called: &Notify, service: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::select! {
        ended = service => anyhow::bail!("the service ended with {ended:?}"),
        waited = tokio::time::timeout(DEADLINE, called.notified()) => Ok(waited?),
    }
}

mod readme {
    items!("README.a-first-job");

    #[test]
    fn the_first_job_knows_its_shard() {
        let report = super::TestRun::new(settle).shard(1, 3).run().unwrap();
        assert_eq!(report.log, ["settling shard 1 of 3"]);
    }
}

mod pool {
    items!("pool.the-pool");

    #[test]
    fn the_program_runs() {
        main().unwrap();
    }
}

mod jobs {
    use super::{Db, Pool, Result, SeqCst, TestRun};

    items!("jobs.jobs");

    #[test]
    fn the_handler_settles_everything() -> Result<()> {
        let (counted, db_pool) = (Db::default(), Pool::builder("db").build()?);
        let db = counted.clone();
        statements!("jobs.testing-a-handler");
        assert_eq!(counted.0.load(SeqCst), 3);
        Ok(())
    }

    #[test]
    fn the_layer_is_installed() -> Result<()> {
        use executor_runtime::RunLogLayer;
        use tracing_subscriber::{filter::LevelFilter, prelude::*};
        statements!("jobs.runs");
        let report = TestRun::new(|| tracing::info!("traced")).run()?;
        assert_eq!(report.log, ["traced"]);
        Ok(())
    }
}

#[tokio::test]
async fn an_executor_is_started_and_stopped() -> Result<()> {
    let mut config = config();
    config.set_scheduler("backend", "embedded");
    let backend = scheduler_client::from_config(&config)?;
    static SETTLED: AtomicU32 = AtomicU32::new(0);
    struct Executor;
    impl Executor {
        fn builder(config: &Config) -> ExecutorBuilder {
            let settle = Job::new("settle", || SETTLED.store(1, SeqCst));
            self::Executor::builder(config).job(settle)
        }
    }
    statements!("jobs.starting-and-stopping");
    assert_eq!(SETTLED.load(SeqCst), 1);
    Ok(())
}

#[tokio::test]
async fn routes_and_metrics_go_to_the_service() -> Result<()> {
    type Router = axum::Router<()>;
    let config = config();
    statements!("admin-api.in-your-own-router");
    statements!("metrics.in-a-service-that-has-its-own-metrics");
    Ok(())
}

#[tokio::test]
async fn a_run_is_ordered_for_later() -> Result<()> {
    let builder = Executor::builder(&config()).job(Job::new("remind", || ()));
    let executor = builder.start().await?;
    statements!("scheduling.once");
    let runs = executor.dispatcher().runs(&Default::default()).runs;
    assert_eq!(runs[0].status, RunStatus::Queued);
    Ok(executor.stop().await?)
}

mod scheduling {
    use super::{JobContext, job_handler};

    items!("scheduling.scheduling");

    #[test]
    fn the_handler_runs() -> super::Result<()> {
        super::run_to_success(settle).map(drop)
    }
}

mod backends {
    use super::{Executor, Job, Notify, Result, config, until};

    items!("backends.writing-one");

    #[tokio::test]
    async fn the_backend_triggers() -> Result<()> {
        static RAN: Notify = Notify::const_new();
        let builder = Executor::builder(&config()).job(Job::new("settle", || RAN.notify_one()));
        until(&RAN, async {
            Ok(builder
                .backend(Hourly)
                .run_until(std::future::pending::<()>())
                .await?)
        })
        .await
    }

    #[tokio::test]
    async fn results_are_offered_until_acknowledged() -> Result<()> {
        static SENT_AGAIN: Notify = Notify::const_new();
        let builder = Executor::builder(&config()).job(Job::new("settle", || ()));
        let dispatcher = builder.start().await?.dispatcher().clone();
        dispatcher.dispatch(Trigger::new("settle").report()).await?;
        let mut is_up = false;
        let mut send = async |_: &[executor_runtime::Run]| {
            let was_up = std::mem::replace(&mut is_up, true);
            was_up.then(|| SENT_AGAIN.notify_one()).ok_or(())
        };
        until(&SENT_AGAIN, async { statements!("backends.results") }).await
    }
}

mod kinds {
    use super::{Db, JobContext, Result, SeqCst, State, TestRun, dataflow, job_handler};

    fn upload(_file: &str) -> Result<()> {
        Ok(())
    }

    items!("job-kinds.dataflow");
    items!("elasticjob.porting-a-job");

    #[test]
    fn a_ported_job_reads_its_context() -> Result<()> {
        let report = TestRun::new(city_report).params("daily").run()?;
        assert_eq!(report.result(), Ok("daily report for "));
        Ok(())
    }

    /// Only a program that is missing is sure not to reach for a database.
    struct Command;

    impl Command {
        fn new(program: &str) -> super::Command {
            super::Command::new(format!("/missing/{program}"))
        }
    }

    items!("job-kinds.from-code");

    #[test]
    fn a_command_that_fails_fails_its_handler() -> Result<()> {
        let report = TestRun::new(export).run()?;
        assert!(report.result().is_err_and(|why| why.contains("pg_dump")));
        Ok(())
    }

    #[test]
    fn a_dataflow_takes_everything() -> Result<()> {
        assert_eq!(super::run_to_success(send_mail)?.0.load(SeqCst), 3);
        Ok(())
    }
}

#[test]
fn a_pool_alone_alerts() -> Result<()> {
    let (pool, other_pool) = (Pool::builder("a").build()?, Pool::builder("b").build()?);
    statements!("alerts.alerts");
    Ok(())
}

#[tokio::test]
async fn a_config_centre_is_asked() -> Result<()> {
    use executor_runtime::config::Format;
    use executor_runtime::{CentreError, ConfigCentre};

    static FETCHED: Notify = Notify::const_new();
    struct Client;
    impl Client {
        async fn get(&self, _name: &str) -> std::io::Result<String> {
            FETCHED.notify_one();
            Ok("pools: { default: { max_threads: 9 } }".to_owned())
        }
    }
    struct Nacos {
        client: Client,
    }
    let (config, nacos) = (config(), Nacos { client: Client });
    let service = async {
        statements!("tuning.a-config-centre");
        Ok(())
    };
    until(&FETCHED, service).await
}

#[tokio::test]
async fn a_channel_hears_of_a_refusal() -> Result<()> {
    static PAGED: Notify = Notify::const_new();
    struct Pager;
    impl Pager {
        async fn page(&self, _title: &str, _summary: &str) -> std::io::Result<()> {
            PAGED.notify_one();
            Ok(())
        }
    }
    struct Executor;
    impl Executor {
        fn builder(config: &Config) -> ExecutorBuilder {
            let full = Pool::builder("full").core_threads(1).max_threads(1);
            let full = full.queue_capacity(0).build().unwrap();
            let own = full.clone();
            let refused_until_shutdown = move || {
                while interrupt::sleep(Duration::from_millis(10)).is_ok() {
                    own.execute(|| ()).unwrap_err();
                }
            };
            full.task()
                .timeout(DEADLINE)
                .execute(refused_until_shutdown)
                .unwrap();
            self::Executor::builder(config).pool(full)
        }
    }
    let (config, pager) = (config(), Pager);
    let service = async {
        statements!("alert-channels.your-own");
        Ok(())
    };
    until(&PAGED, service).await
}

mod stopping {
    use super::*;

    /// A server that answers one client with `pong`.
    fn server() -> Result<std::net::SocketAddr> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?;
        std::thread::spawn(move || {
            let (mut client, _) = listener.accept()?;
            client.read_exact(&mut [0; 4])?;
            client.write_all(b"pong")
        });
        Ok(address)
    }

    #[test]
    fn a_loop_checks_its_flag() -> Result<()> {
        let db = Db::default();
        let (rows, pause, settle) = (0..3, Duration::ZERO, |row| db.settle(row));
        statements!("stopping-work.1-the-flag");
        assert_eq!(db.0.load(SeqCst), 3);
        Ok(())
    }

    #[test]
    fn a_stream_is_read_to_its_end() -> Result<()> {
        let (address, request, mut answer) = (server()?, b"ping", Vec::new());
        statements!("stopping-work.streams");
        assert_eq!(answer, b"pong");
        Ok(())
    }

    #[test]
    fn a_guarded_socket_is_handed_back() -> Result<()> {
        struct Connections(Vec<std::io::BufReader<TcpStream>>);
        impl Connections {
            fn put_back(&mut self, stream: std::io::BufReader<TcpStream>) {
                self.0.push(stream);
            }
        }
        let mut connections = Connections(Vec::new());
        let mut tls = std::io::BufReader::new(TcpStream::connect(server()?)?);
        let exchange = |tls: &mut std::io::BufReader<TcpStream>| tls.get_mut().write_all(b"ping");
        statements!("stopping-work.guarding-a-socket");
        assert_eq!(std::io::read_to_string(&mut connections.0[0])?, "pong");
        Ok(())
    }

    #[test]
    fn a_hook_cancels_a_query() -> Result<()> {
        use std::sync::mpsc::{Receiver, Sender, channel};
        struct NoTls;
        struct Token(Sender<()>);
        struct Client(Sender<()>, Receiver<()>, Sender<()>);
        impl Token {
            fn cancel_query(&self, _: NoTls) -> Result<()> {
                Ok(self.0.send(())?)
            }
        }
        impl Client {
            fn cancel_token(&self) -> Token {
                Token(self.0.clone())
            }
            fn query(&self, _sql: &str, _values: &[()]) -> Result<()> {
                self.2.send(())?;
                Ok(self.1.recv()?)
            }
        }
        let ((cancel, cancelled), (start, started)) = (channel(), channel());
        let (client, report) = (Client(cancel, cancelled, start), "SELECT");
        let pool = Pool::builder("db").grace(DEADLINE).build()?;
        let task = pool.submit(move || statements!("stopping-work.hooks"))?;
        started.recv_timeout(DEADLINE)?;
        task.cancel();
        assert!(!task.join().unwrap_err().is_abandoned());
        Ok(())
    }

    #[test]
    fn a_commands_lines_reach_the_log() -> Result<()> {
        /// Prints the program's name instead of running it.
        struct Command;
        impl Command {
            fn new(program: &str) -> std::process::Command {
                let mut echo = std::process::Command::new("echo");
                echo.arg(program);
                echo
            }
        }
        let handler = |ctx: JobContext| {
            let file = tempfile::tempfile()?;
            statements!("stopping-work.commands");
            anyhow::Ok(())
        };
        assert_eq!(TestRun::new(handler).run()?.log, ["./import.sh"]);
        Ok(())
    }

    mod isolated {
        use super::{Config, Db, JobContext, Result, State, job_handler};
        use executor_runtime::Executor;

        async fn serve_http(_db: Db) {}

        fn draw_with_c(db: &Db) -> Result<()> {
            db.settle(0)
        }

        items!("stopping-work.4-process-isolation");

        #[test]
        fn the_handler_runs() -> Result<()> {
            assert_eq!(super::run_to_success(render)?.0.load(super::SeqCst), 1);
            Ok(())
        }
    }
}

#[test]
fn zookeeper_tls() {
    statements!("zookeeper.settings");
    assert!(executor_runtime::net::rustls::crypto::CryptoProvider::get_default().is_some());
}
