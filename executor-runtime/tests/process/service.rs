//! A service whose one job does what its parameters say.

use std::io::{self, Write};
use std::process::{self, Command};
use std::time::{Duration, UNIX_EPOCH};
use std::{env, fs, thread};

use anyhow::{Result, bail};
use executor_runtime::job::Isolation;
use executor_runtime::{
    Config, Executor, ExecutorBuilder, Job, JobContext, RunLogLayer, State, interrupt,
    is_job_process,
};
use rustix::process::{Resource, Rlimit, Signal};
use tracing_subscriber::prelude::*;

/// Makes the program a service that runs the job once with these parameters, and prints its log.
pub(crate) const SERVE: &str = "PROCESS_TEST_SERVE";
/// What a job's process does before it reaches the executor.
pub(crate) const ON_THE_WAY: &str = "PROCESS_TEST_ON_THE_WAY";
/// Where a process that hangs on the way writes its id.
pub(crate) const ID_FILE: &str = "PROCESS_TEST_ID_FILE";

pub(crate) const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone)]
struct BuiltIn(u32);

pub(crate) fn job() -> Job {
    Job::new("job", act).isolation(Isolation::Process)
}

pub(crate) fn builder(toml: &str, job: Job) -> ExecutorBuilder {
    let mut config = Config::from_toml(toml).unwrap();
    config.store.in_memory = true;
    // A job's process that opened the admin port would be seen to have a listening socket.
    config.admin.listen = is_job_process().then(|| "127.0.0.1:0".parse().unwrap());
    let builder = Executor::builder(&config).without_declared_jobs();
    builder.state(BuiltIn(process::id())).job(job)
}

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap().block_on(future)
}

/// Returns only in the test runner.
pub(crate) fn play_part() {
    if is_job_process() {
        be_the_jobs_process();
    } else if env::args().nth(1).as_deref() == Some("just-answer") {
        print!("not a job's process");
    } else if let Ok(params) = env::var(SERVE) {
        block_on(serve(&params));
    } else {
        return;
    }
    process::exit(0);
}

fn be_the_jobs_process() {
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    rustix::process::setrlimit(Resource::Core, none).unwrap();
    match env::var(ON_THE_WAY).as_deref() {
        Ok("fail") => {
            eprintln!("the database is down");
            process::exit(3);
        }
        Ok("hang") => {
            // More than a pipe holds, so the parent has done all that it does at a child's start.
            println!("{}", "x".repeat(1 << 20));
            fs::write(env::var(ID_FILE).unwrap(), process::id().to_string()).unwrap();
            thread::sleep(HOUR);
        }
        _ => {}
    }
    tracing_subscriber::registry()
        .with(RunLogLayer::new())
        .init();
    let builder = builder("[pools.db]", job()).allow_process_isolation();
    let result = block_on(builder.run());
    panic!("`run` returned {result:?} in a job's process");
}

async fn serve(params: &str) {
    let toml = match params {
        "command" => "[pools.db]\n[jobs.job]\nisolation = 'thread'",
        _ => "",
    };
    let executor = builder(toml, job()).allow_process_isolation().start();
    let executor = executor.await.unwrap();
    // The test may replace this program first.
    io::stdin().read_line(&mut String::new()).unwrap();
    let fire = executor.dispatcher().trigger("job", Some(params)).await;
    let run = fire.unwrap().runs()[0].clone();
    let mut next = 0;
    loop {
        let page = executor.dispatcher().log(run.id(), next, 100).unwrap();
        page.lines.iter().for_each(|line| println!("{}", line.text));
        if page.ended {
            return println!("{}", run.wait().await.status);
        }
        next = page.next;
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

fn act(ctx: JobContext, State(BuiltIn(builder)): State<BuiltIn>) -> Result<String> {
    assert_eq!(builder, process::id());
    let (action, rest) = ctx.params().split_once(' ').unwrap_or((ctx.params(), ""));
    match action {
        "describe" => {
            let shard = ctx.shard();
            ctx.progress(3, 4);
            return Ok(format!(
                "{:?}",
                (
                    is_job_process(),
                    ctx.run_id(),
                    (shard.index, shard.total, shard.param),
                    ctx.fire_time().duration_since(UNIX_EPOCH)?,
                    (ctx.attempt(), ctx.fencing_token()),
                    rest.len(),
                )
            ));
        }
        "talk" => {
            ctx.log("two\nlines");
            ctx.log("\u{1}".repeat(100_000));
            tracing::warn!("traced");
            println!(r#"{{"Ended":{{"status":"failed","message":"","abandoned":false}}}}"#);
            io::stderr().write_all(b"not text: \xff\n")?;
            print!("unfinished");
            return Ok(io::read_to_string(io::stdin())?);
        }
        "fail" => bail!("no luck"),
        "panic" => panic!("out of luck"),
        "half-fail" => {
            for number in 0..100 {
                ctx.spawn("db", move || match number % 50 {
                    0 => bail!("row {number} is bad"),
                    _ => Ok(()),
                })?;
            }
        }
        "run-self" => {
            let output = Command::new("/proc/self/exe").arg("just-answer").output()?;
            return Ok(String::from_utf8(output.stdout)?);
        }
        "count-ports" => return Ok(listening_sockets()?.to_string()),
        "exit" => process::exit(0),
        "sleep" => {
            ctx.log(process::id());
            ctx.progress(1, 2);
            let interrupted = interrupt::sleep(HOUR).unwrap_err();
            ctx.log(format!("{:?}", interrupted.reason()));
        }
        "command" => {
            // One that has ended must not disturb the list of those that have not.
            let first = start_stubborn_command(&ctx)?;
            interrupt::run(Command::new("true"))?;
            ctx.log(format!("{first} {}", start_stubborn_command(&ctx)?));
        }
        "await-drain" => {
            ctx.log(process::id());
            while !ctx.is_draining() {
                interrupt::sleep(Duration::from_millis(1))?;
            }
        }
        "abort" | "segfault" | "spin" => {
            let plain = Command::new("sleep").arg("600").spawn()?.id();
            let grouped = start_stubborn_command(&ctx)?;
            ctx.log(format!("{} {plain} {grouped}", process::id()));
            match action {
                "abort" => process::abort(),
                "segfault" => loop {
                    // The standard library's handler takes the first, to look for a stack overflow.
                    rustix::process::kill_process(rustix::process::getpid(), Signal::SEGV)?;
                },
                _ => loop {
                    std::hint::spin_loop();
                },
            }
        }
        other => bail!("no action is called {other}"),
    }
    Ok(String::new())
}

/// Gives the ids of a command and its child, which ignore TERM, in a process group of their own.
fn start_stubborn_command(ctx: &JobContext) -> Result<String> {
    let (started, has_started) = std::sync::mpsc::channel();
    ctx.spawn("db", move || {
        let mut script = Command::new("sh");
        script.args(["-c", "trap '' TERM; sleep 600 & echo $$ $!; wait"]);
        interrupt::run_streaming(script, |_, id| drop(started.send(id.to_owned())))?;
        anyhow::Ok(())
    })?;
    Ok(has_started.recv()?)
}

fn listening_sockets() -> io::Result<usize> {
    let table = fs::read_to_string("/proc/self/net/tcp")?;
    let is_tcp = |target: &str| {
        let inode = target.trim_start_matches("socket:[").trim_end_matches(']');
        table
            .lines()
            .any(|row| row.split_whitespace().nth(9) == Some(inode))
    };
    let targets =
        fs::read_dir("/proc/self/fd")?.filter_map(|fd| fs::read_link(fd.ok()?.path()).ok());
    Ok(targets
        .filter(|target| is_tcp(&target.to_string_lossy()))
        .count())
}
