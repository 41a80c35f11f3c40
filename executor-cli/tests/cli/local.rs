use std::fs;

use rustix::process::Signal;
use serde_json::json;
use tempfile::tempdir;

use crate::support::{Ended, GATED, Served, eventually, executor, finish, isolated};

fn on_file(name: &str, text: &str, arguments: &[&str]) -> Ended {
    let home = tempdir().unwrap();
    fs::write(home.path().join(name), text).unwrap();
    let mut command = executor(arguments);
    let ended = finish(
        command
            .arg(name)
            .current_dir(&home)
            .env("EXECUTOR_ADMIN__LISTEN", "off"),
    );
    assert_eq!(
        fs::read_dir(&home).unwrap().count(),
        1,
        "it left files behind"
    );
    ended
}

#[test]
fn cron_prints_times_across_a_clock_change() {
    let arguments = [
        "cron",
        "0 30 2 * * ?",
        "-z",
        "Europe/Berlin",
        "--after",
        "2027-03-27",
        "-n",
        "2",
    ];
    let text = finish(&mut executor(&arguments)).with(0).out;
    assert_eq!(
        text,
        "2027-03-27T02:30:00+01:00  Sat  CET\n2027-03-28T03:00:00+02:00  Sun  CEST\n"
    );
    let lines = finish(executor(&arguments).arg("--json")).json_lines();
    assert_eq!(
        lines[0]["items"],
        json!(["2027-03-27T02:30:00+01:00", "2027-03-28T03:00:00+02:00"])
    );
}

#[test]
fn cron_names_a_mistake() {
    let cron = |arguments: &[&str]| finish(executor(&["cron"]).args(arguments));
    cron(&["0 61 * * * ?"]).with(1).complains("61");
    cron(&["@daily", "-z", "Europe/Pariss"])
        .with(2)
        .complains("Europe/Paris`");
    cron(&["@daily", "--after", "soon"])
        .with(2)
        .complains("--after");
    cron(&["0 0 0 1 1 ? 2001"]).with(0).shows(&["never"]);
}

#[test]
fn check_passes_a_good_file_and_runs_nothing() {
    let toml = "[jobs.a]\nevery = '1s'\ncommand = ['touch', 'ran']";
    on_file("a.toml", toml, &["check"])
        .with(0)
        .shows(&["a.toml is valid", "Jobs: 1"]);
    let yaml = "jobs:\n  a: {command: [date]}\n  b: {after: a, command: [date]}";
    assert_eq!(
        on_file("a.yaml", yaml, &["check", "--json"]).json_lines()[0]["jobs"],
        json!(["a", "b"])
    );
}

#[test]
fn check_refuses_what_a_start_would() {
    let job = "[jobs.a]\ncommand = ['date']\n";
    for (mistake, message) in [
        (
            "[pools.db]\nmax_treads = 1",
            "a.toml:4: pools.db.max_treads",
        ),
        ("cron = '0 0 25 * * ?'", "a.toml:3: jobs.a.cron"),
        ("pool = 'db'", "`db`"),
        ("after = ['a']", "cycle"),
        ("[jobs.b]\ncommand = ['ls -l']", "no shell splits"),
        ("[scheduler]\nbackend = 'xxl-job'", "admin_addresses"),
        (
            "[[alerts.channels]]\nkind = 'webhook'\nurl = 'ftp://x'",
            "http://",
        ),
    ] {
        let file = format!("{job}{mistake}");
        on_file("a.toml", &file, &["check"])
            .with(1)
            .complains(message);
    }
    finish(&mut executor(&["check", "/nonexistent/a.toml"]))
        .with(1)
        .complains("/nonexistent/a.toml");
}

#[test]
fn check_stands_in_for_a_service_s_code() {
    let file = "[jobs.settle]\nshard_params = ['eu', 'us']\nisolation = 'process'\n\
                [[alerts.channels]]\nkind = 'custom'\nname = 'pager'";
    on_file("a.toml", file, &["check"])
        .with(0)
        .shows(&["handlers", "settle"]);
    on_file("a.toml", file, &["check", "--standalone"])
        .with(1)
        .complains("set `command`");
    on_file("a.toml", file, &["run"])
        .with(1)
        .complains("set `command`");

    let file = "[jobs.settle]\nafter = ['import']\npool = 'db'";
    on_file("a.toml", file, &["check"])
        .with(1)
        .complains("--pool");
    on_file("a.toml", file, &["check", "--pool", "db"])
        .with(1)
        .complains("--handler");
    on_file(
        "a.toml",
        file,
        &["check", "--pool", "db", "--handler", "import"],
    )
    .with(0);
}

#[test]
fn completions_work_in_bash_and_exist_for_other_shells() {
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(executor tune --u); COMP_CWORD=2; _executor executor --u tune; echo "${COMPREPLY[@]}""#;
    let completed = finish(isolated("bash").args(["-c", script, crate::support::PROGRAM]));
    assert_eq!(completed.with(0).out, "--url\n");
    for shell in ["zsh", "fish", "powershell"] {
        finish(&mut executor(&["completions", shell]))
            .with(0)
            .shows(&["unsilence"]);
    }
}

#[test]
fn run_fires_commands_and_requests_on_schedule() {
    let target = Served::new("[jobs.called]\ncommand = ['date']");
    let served = Served::new(&format!(
        "[jobs.tick]\nevery = '1s'\ncommand = ['sh', '-c', 'echo $EXECUTOR_JOB > ticked']\n\
         [jobs.call]\nafter = ['tick']\nhttp = {{ method = 'POST', url = '{}/api/v1/jobs/called/trigger' }}",
        target.0
    ));
    served.first(&["runs", "call", "--status", "succeeded"]);
    target.first(&["runs", "called", "--status", "succeeded"]);
    eventually(|| (fs::read_to_string(served.path("ticked")).unwrap() == "tick\n").then_some(()));
}

#[test]
fn run_lets_a_job_end_before_it_exits() {
    let mut served = Served::new(GATED);
    let run = served.trigger("gated");
    served.first(&["runs", "--status", "running"]);
    served.process.signal(Signal::TERM);
    eventually(|| {
        served
            .ok(&["status"])
            .out
            .contains("It is stopping")
            .then_some(())
    });
    served.open_gate();
    served.process.end().with(0);

    served.restart();
    assert_eq!(served.json(&["inspect", &run])["status"], "succeeded");
}

#[test]
fn run_keeps_tokens_from_its_commands() {
    let variables = [
        ("EXECUTOR_TOKEN", "secret-1"),
        ("EXECUTOR_ADMIN__TOKEN", "secret-2"),
    ];
    let served = Served::with_env("[jobs.env]\ncommand = ['env']", &variables);
    served.ok(&["trigger", "env", "--wait", "--token", "secret-2"]);
    let log = served
        .ok(&["logs", "env", "--token", "secret-2"])
        .shows(&["EXECUTOR_JOB=env"]);
    assert!(!log.out.contains("secret-"), "{log:?}");
}
