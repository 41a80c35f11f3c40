use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, UNIX_EPOCH};
use std::{env, fs};

use executor_runtime::job::{Progress, RunHandle};
use executor_runtime::{Executor, Job, Run, RunStatus, TestRun, Trigger, is_job_process};
use libtest_mimic::Trial;
use rustix::process::{Pid, Signal};
use tracing::Level;

use crate::service::{ID_FILE, ON_THE_WAY, SERVE, block_on, builder, job};

/// Only a hang takes this long.
const DEADLINE: Duration = Duration::from_secs(60);

pub(crate) fn all() -> Vec<Trial> {
    macro_rules! trials {
        ($($case:ident),* $(,)?) => {
            vec![$(Trial::test(stringify!($case), || {
                Ok(block_on(async { tokio::time::timeout(DEADLINE, $case()).await })?)
            })),*]
        };
    }
    trials![
        the_run_is_carried_across_and_back,
        whatever_the_handler_writes_reaches_the_log_and_harms_nothing,
        errors_panics_and_failed_subtasks_fail_the_run,
        a_crash_names_its_signal_and_leaves_no_process,
        an_interrupt_reaches_the_childs_flag_first,
        a_busy_loop_is_killed_and_its_shard_is_free,
        a_drain_is_passed_on_and_so_is_a_term_to_the_child,
        a_short_drain_leaves_no_command_behind,
        the_child_opens_no_port_and_its_own_children_are_ordinary,
        a_retiring_worker_takes_no_other_workers_child_with_it,
        a_killed_service_takes_its_children_and_commands_with_it,
        a_killed_parent_takes_a_child_that_is_still_in_main,
        a_main_that_fails_is_explained,
        a_replaced_program_still_runs_its_own_code,
        isolation_needs_the_builders_consent,
        a_unit_test_runs_the_handler_on_a_thread,
    ]
}

struct Started {
    executor: Executor,
    run: RunHandle,
}

async fn start(toml: &str, trigger: Trigger) -> Started {
    let executor = builder(toml, job()).allow_process_isolation().start();
    let executor = executor.await.unwrap();
    let fire = executor.dispatcher().dispatch(trigger).await.unwrap();
    let run = fire.runs()[0].clone();
    Started { executor, run }
}

fn to(action: &str) -> Trigger {
    Trigger::new("job").params(action)
}

async fn outcome_of(action: &str) -> Run {
    start("", to(action)).await.run.wait().await
}

impl Started {
    fn log(&self) -> Vec<(Level, String)> {
        let page = self.executor.dispatcher().log(self.run.id(), 0, 1000);
        let lines = page.unwrap().lines.into_iter();
        lines.map(|line| (line.level, line.text)).collect()
    }

    /// The process ids that the handler logs first.
    async fn processes(&self) -> String {
        until(|| !self.log().is_empty()).await;
        self.log().remove(0).1
    }

    async fn assert_ends(&self, status: RunStatus, message: &str) {
        assert_ended(&self.run.wait().await, status, message);
    }
}

#[track_caller]
fn assert_ended(run: &Run, status: RunStatus, message: &str) {
    let as_expected = run.status == status && run.message.contains(message) && !run.abandoned;
    assert!(as_expected, "expected {status} with {message:?}: {run:#?}");
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

async fn until_gone(processes: &str) {
    let is_gone = |id: &str| {
        let stat = fs::read_to_string(format!("/proc/{}/stat", id.parse::<u32>().unwrap()));
        !stat.is_ok_and(|stat| !stat.contains(") Z "))
    };
    until(|| processes.split(' ').all(is_gone)).await;
}

async fn the_run_is_carried_across_and_back() {
    let fire_time = Duration::new(1_700_000_000, 123);
    // Longer than a socket's buffer.
    let trigger = to(&format!("describe {}", "\"\n".repeat(125_000)));
    let trigger = trigger.shard(1, 2).fire_time(UNIX_EPOCH + fire_time);
    let toml = "[jobs.job]\nshards = 2\nshard_params = ['east', 'west']";
    let started = start(toml, trigger.attempt(2).fencing_token(7)).await;
    let run = started.run.wait().await;
    let shard = (1, 2, Some("west"));
    let expected = (true, run.id, shard, fire_time, (Some(2), Some(7)), 250_000);
    assert_ended(&run, RunStatus::Succeeded, &format!("{expected:?}"));
    assert_eq!(run.progress, Some(Progress { done: 3, total: 4 }));
    assert!(!is_job_process());
}

async fn whatever_the_handler_writes_reaches_the_log_and_harms_nothing() {
    let started = start("", to("talk")).await;
    let run = started.run.wait().await;
    assert_eq!((run.status, &*run.message), (RunStatus::Succeeded, ""));
    let log = started.log();
    let starts = [
        "two\nlines",
        "\u{1}",
        r#"{"Ended""#,
        "not text: \u{fffd}",
        "unfinished",
    ];
    for start in starts {
        assert!(
            log.iter().any(|(_, text)| text.starts_with(start)),
            "{start:?}"
        );
    }
    assert!(log.contains(&(Level::WARN, "traced".to_owned())));
    assert_eq!(log.len(), starts.len() + 1);
}

async fn errors_panics_and_failed_subtasks_fail_the_run() {
    for (action, message) in [
        ("fail", "no luck"),
        ("panic", "the handler panicked: out of luck"),
        ("half-fail", "2 of 100 sub-tasks failed"),
        ("exit", "before its handler returned, with exit status: 0"),
    ] {
        assert_ended(&outcome_of(action).await, RunStatus::Failed, message);
    }
}

async fn a_crash_names_its_signal_and_leaves_no_process() {
    for (action, signal) in [("abort", "SIGABRT"), ("segfault", "SIGSEGV")] {
        let started = start("", to(action)).await;
        started.assert_ends(RunStatus::Failed, signal).await;
        until_gone(&started.processes().await).await;
    }
}

async fn an_interrupt_reaches_the_childs_flag_first() {
    let started = start("[pools.default]\ngrace = '2m'", to("sleep")).await;
    until(|| started.run.snapshot().progress == Some(Progress { done: 1, total: 2 })).await;
    started
        .executor
        .dispatcher()
        .cancel(started.run.id())
        .unwrap();
    let step = "cancelled; it stopped once its interrupt flag was set";
    started.assert_ends(RunStatus::Cancelled, step).await;
    assert_eq!(started.log()[1].1, "Cancelled");
}

async fn a_busy_loop_is_killed_and_its_shard_is_free() {
    let started = start("[pools.default]\ngrace = '3s'", to("spin")).await;
    let processes = started.processes().await;
    let pool = started.executor.pool("default").unwrap();
    // The limit comes only now, so that it cannot pass before the loop has begun.
    pool.tune(|settings| settings.run_timeout = Some(Duration::from_millis(1)))
        .unwrap();
    let step = "its process ignored the interrupt and was killed";
    started.assert_ends(RunStatus::TimedOut, step).await;
    until_gone(&processes).await;

    pool.tune(|settings| settings.run_timeout = None).unwrap();
    let next = started.executor.dispatcher().dispatch(to("describe")).await;
    assert_ended(&next.unwrap().wait().await[0], RunStatus::Succeeded, "");
}

async fn a_drain_is_passed_on_and_so_is_a_term_to_the_child() {
    let started = start("", to("await-drain")).await;
    started.processes().await;
    started.executor.stop().await.unwrap();
    started.assert_ends(RunStatus::Succeeded, "").await;

    let started = start("", to("await-drain")).await;
    let child = Pid::from_raw(started.processes().await.parse().unwrap());
    rustix::process::kill_process(child.unwrap(), Signal::TERM).unwrap();
    started.assert_ends(RunStatus::Succeeded, "").await;
}

async fn a_short_drain_leaves_no_command_behind() {
    let toml = "drain = '3s'\n[pools.db]\ngrace = '1h'\n[jobs.job]\nisolation = 'thread'";
    let started = start(toml, to("command")).await;
    let command = started.processes().await;
    started.executor.stop().await.unwrap();
    until_gone(&command).await;
}

async fn the_child_opens_no_port_and_its_own_children_are_ordinary() {
    assert_eq!(outcome_of("count-ports").await.message, "0");
    assert_eq!(outcome_of("run-self").await.message, "not a job's process");
}

async fn a_retiring_worker_takes_no_other_workers_child_with_it() {
    let toml =
        "[pools.default]\ncore_threads = 0\nkeep_alive = '1ms'\n[jobs.job]\noverlap = 'allow'";
    let started = start(toml, to("await-drain")).await;
    started.processes().await;
    let brief = started.executor.dispatcher().dispatch(to("describe")).await;
    assert_ended(&brief.unwrap().wait().await[0], RunStatus::Succeeded, "");
    let pool = started.executor.pool("default").unwrap();
    until(|| pool.stats().threads == 1).await;
    started.executor.stop().await.unwrap();
    started.assert_ends(RunStatus::Succeeded, "").await;
}

/// A separate service, which triggers its job when its input closes.
fn service(program: &Path, action: &str) -> Command {
    let mut command = Command::new(program);
    command
        .env(SERVE, action)
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    command
}

fn kill(mut service: Child) {
    service.kill().unwrap();
    service.wait().unwrap();
}

async fn a_killed_service_takes_its_children_and_commands_with_it() {
    for action in ["spin", "command"] {
        let mut service = service(&env::current_exe().unwrap(), action)
            .spawn()
            .unwrap();
        let mut log = BufReader::new(service.stdout.take().unwrap()).lines();
        let processes = log.next().unwrap().unwrap();
        kill(service);
        until_gone(&processes).await;
    }
}

async fn a_killed_parent_takes_a_child_that_is_still_in_main() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut service = service(&env::current_exe().unwrap(), "describe");
    let service = service
        .env(ON_THE_WAY, "hang")
        .env(ID_FILE, file.path())
        .spawn();
    let child = || fs::read_to_string(&file).unwrap();
    until(|| !child().is_empty()).await;
    kill(service.unwrap());
    until_gone(&child()).await;
}

async fn a_main_that_fails_is_explained() {
    let mut service = service(&env::current_exe().unwrap(), "describe");
    let log = service.env(ON_THE_WAY, "fail").output().unwrap().stdout;
    let log = String::from_utf8(log).unwrap();
    let end = "before `main` reached the executor, with exit status: 3; \
               its last line on stderr was: the database is down\nfailed\n";
    assert!(log.ends_with(end), "{log}");
}

async fn a_replaced_program_still_runs_its_own_code() {
    // A link, as a fresh copy cannot be run while another test's fork still has it open.
    let own = env::current_exe().unwrap();
    let directory = tempfile::tempdir_in(own.parent().unwrap()).unwrap();
    let program = directory.path().join("service");
    fs::hard_link(own, &program).unwrap();
    let service = service(&program, "describe")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    fs::remove_file(&program).unwrap();
    fs::write(&program, "the next release").unwrap();
    assert_eq!(service.wait_with_output().unwrap().stdout, b"succeeded\n");
}

async fn isolation_needs_the_builders_consent() {
    let in_config = builder("[jobs.job]\nisolation = 'process'", Job::new("job", || ()));
    for builder in [builder("", job()), in_config] {
        let error = builder.start().await.unwrap_err().to_string();
        assert!(
            error.contains("`job`") && error.contains(".allow_process_isolation()"),
            "{error}"
        );
    }
}

async fn a_unit_test_runs_the_handler_on_a_thread() {
    let job =
        Job::new("job", || is_job_process().to_string()).isolation(job().settings().isolation);
    let report = TestRun::of(job).run_async().await.unwrap();
    assert_eq!(report.result(), Ok("false"));
}
