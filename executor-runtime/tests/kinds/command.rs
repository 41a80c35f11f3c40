use std::time::{Duration, UNIX_EPOCH};

use executor_runtime::job::kinds::Hooks;
use executor_runtime::{Job, JobContext, RunStatus, Trigger};

use crate::support::{Service, eventually, in_time, refusal};

#[tokio::test]
async fn a_script_beside_the_file_gets_its_arguments_untouched_and_the_run_s_facts() {
    struct Context;
    impl Hooks for Context {
        fn arguments(&self, run: &JobContext) -> Vec<String> {
            vec![format!("shard {}", run.shard().index)]
        }
    }
    let toml = r#"
        [jobs.x]
        command = ["sh", "x.sh", "$HOME; *"]
        env = { GREETING = " hi ", RETRIES = 3 }
        shards = 2
        shard_params = ["eu", "us"]
    "#;
    let service = Service::start(toml, []).await.unwrap();
    service.executor.dispatcher().set_kind_hooks(Context);
    let script = r#"printf '%s\n' "$@" "[$GREETING$RETRIES]"; env | grep ^EXECUTOR_"#;
    std::fs::write(service.dir.path().join("x.sh"), script).unwrap();

    let trigger = Trigger::new("x").shard(1, 2).params("a b").attempt(2);
    let fire_time = UNIX_EPOCH + Duration::from_secs(1_800_000_000);
    let run = service
        .run(trigger.fire_time(fire_time).fencing_token(7))
        .await;
    assert_eq!(run.status, RunStatus::Succeeded, "{}", run.message);
    let log = service.log(run.id);
    assert_eq!(log[..3], ["$HOME; *", "shard 1", "[ hi 3]"]);
    let id = format!("RUN_ID={}", run.id);
    for fact in [
        "JOB=x",
        "SHARD_INDEX=1",
        "SHARD_TOTAL=2",
        "SHARD_PARAM=us",
        "PARAMS=a b",
        "FIRE_TIME=2027-01-15T08:00:00Z",
        "FIRE_TIME_UNIX=1800000000",
        "ATTEMPT=2",
        "FENCING_TOKEN=7",
        &id,
    ] {
        assert!(log.contains(&format!("EXECUTOR_{fact}")), "{fact}: {log:?}");
    }
}

#[tokio::test]
async fn the_environment_is_inherited_less_the_executor_s_secrets() {
    if std::env::var_os("ORDINARY").is_none() {
        let test = std::thread::current().name().unwrap().to_owned();
        let output = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", &test])
            .env("ORDINARY", "kept")
            .env("EXECUTOR_ADMIN__TOKEN", "a-long-enough-secret-token")
            .env("EXECUTOR_FENCING_TOKEN", "a-secret-of-an-outer-run")
            .output();
        let report = String::from_utf8(output.unwrap().stdout).unwrap();
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let service = Service::start("jobs.x.command = ['env']", [])
        .await
        .unwrap();
    let log = service.log(service.run(Trigger::new("x")).await.id);
    assert!(log.iter().any(|line| line == "ORDINARY=kept"));
    assert!(!log.iter().any(|line| line.contains("-secret-")));
}

#[tokio::test]
async fn python_s_output_is_in_the_log_while_it_runs_and_a_stop_ends_its_children() {
    let toml = r#"
        [jobs.x]
        command = ["python3", "-c", "import subprocess as s; c = s.Popen(['sleep', '600']); print(c.pid); c.wait()"]
    "#;
    let service = Service::start(toml, []).await.unwrap();
    let fire = service.executor.trigger("x").await.unwrap();
    let id = fire.runs()[0].id();
    eventually(|| !service.log(id).is_empty()).await;
    let child = format!("/proc/{}/cmdline", service.log(id)[0]);

    service.executor.dispatcher().cancel(id).unwrap();
    assert_eq!(in_time(fire.wait()).await[0].status, RunStatus::Cancelled);
    eventually(|| std::fs::read(&child).unwrap_or_default().is_empty()).await;
}

#[tokio::test]
async fn a_run_that_does_not_succeed_says_why() {
    let toml = r#"
        [jobs]
        exits.command = ["sh", "-c", "echo no space >&2; exit 3"]
        killed.command = ["sh", "-c", "kill -9 $$"]
        missing.command = ["./nothing.sh"]
        astray = { command = ["true"], cwd = "nowhere" }
        slow = { command = ["sleep", "600"], timeout = "100ms" }
    "#;
    let service = Service::start(toml, []).await.unwrap();
    for (job, status, message) in [
        ("exits", RunStatus::Failed, "exited with code 3: no space"),
        ("killed", RunStatus::Failed, "ended by signal 9"),
        ("missing", RunStatus::Failed, "nothing.sh`: No such file"),
        ("astray", RunStatus::Failed, "there is no directory"),
        ("slow", RunStatus::TimedOut, "timed out after 100ms"),
    ] {
        let run = service.run(Trigger::new(job)).await;
        assert!(
            run.status == status && run.message.contains(message),
            "{run:?}"
        );
    }
}

#[tokio::test]
async fn a_section_that_cannot_work_stops_the_start() {
    for (toml, message) in [
        ("jobs.x.command = 'sh x.sh'", ":2: jobs.x.command: no shell"),
        ("jobs.x.command = []", "names no program"),
        ("jobs.x.cwd = '/'", "only to a job that has a `command`"),
        (
            "jobs.x = { command = ['true'], handler = 'y' }",
            "needs no handler",
        ),
        (
            "jobs.x = { command = ['true'], env = { 'A=B' = 1 } }",
            "cannot name a variable",
        ),
    ] {
        let refusal = refusal(toml).await;
        assert!(refusal.contains(message), "{refusal}");
    }
    let twice = Service::start("jobs.x.command = ['true']", [Job::new("x", || ())]).await;
    assert!(twice.err().unwrap().to_string().contains("rename one"));
}
