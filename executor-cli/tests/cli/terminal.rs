use std::io::{self, Write};
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::support::{GATED, PROGRAM, Running, Served, eventually, finish, isolated};

const NASTY: &str = r#"
[jobs.nasty]
command = ["sh", "-c", 'printf "a\033]0;title\007\033[2Jb\302\233c\rd\342\200\256e\177\n" >&2; exit 1']
"#;

/// The command under `script`, which gives it a terminal.
fn on_a_terminal(served: &Served, arguments: &str) -> Command {
    let line = format!("stty rows 30 cols 120; '{PROGRAM}' {arguments}");
    let mut command = isolated("script");
    command
        .args(["-qec", &line, "/dev/null"])
        .stdin(Stdio::piped());
    command.env("TERM", "xterm").env("EXECUTOR_URL", &served.0);
    command
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let served = Served::new(NASTY);
    let mut texts = vec![
        served
            .call(&["trigger", "nasty", "--wait", "-p", "\x1b[2J\n"])
            .with(1)
            .out,
    ];
    let run = served.first(&["runs"])["id"].to_string();
    served.first(&["alerts"]);
    for command in [
        &["logs", &run][..],
        &["runs"],
        &["inspect", &run],
        &["alerts", "-v"],
        &["status"],
        &["api", "runs"],
    ] {
        texts.push(served.ok(command).out);
        texts.push(served.ok(&[command, &["--json"]].concat()).out);
    }
    texts.push(served.call(&["jobs", "\x1b[2J"]).err);
    texts.push(served.process.read("err"));
    for text in texts {
        assert!(
            !text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
            "{text:?}"
        );
    }
    served
        .ok(&["logs", &run])
        .shows(&[r"a\u{1b}]0;title\u{7}\u{1b}[2Jb\u{9b}c"]);
    let lines = served.ok(&["logs", &run, "--json"]).json_lines();
    assert!(
        lines
            .iter()
            .any(|line| line["text"].as_str().unwrap().contains("b\u{9b}c")),
        "{lines:?}"
    );
}

#[test]
fn a_closed_pipe_ends_quietly_and_keeps_a_run_s_exit_code() {
    let served = Served::new(&format!("{NASTY}{GATED}"));
    served.trigger("gated");
    eventually(|| {
        served
            .call(&["logs", "gated"])
            .out
            .contains("waiting")
            .then_some(())
    });
    for (arguments, code) in [
        (&["jobs"][..], 0),
        (&["logs", "gated", "--follow"], 0),
        (&["top"], 0),
        (&["completions", "zsh"], 0),
        (&["cron", "@daily"], 0),
        (&["trigger", "nasty", "--wait"], 1),
    ] {
        let (_, closed) = io::pipe().unwrap();
        let mut command = served.command(arguments);
        let mut child = command
            .stdout(closed)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let status = eventually(|| child.try_wait().unwrap());
        let said = io::read_to_string(child.stderr.take().unwrap()).unwrap();
        assert_eq!((status.code(), &*said), (Some(code), ""), "{arguments:?}");
    }
}

#[test]
fn colour_is_for_a_terminal_without_no_color() {
    let served = Served::new(NASTY);
    served.call(&["trigger", "nasty", "--wait"]).with(1);
    finish(&mut on_a_terminal(&served, "runs"))
        .with(0)
        .shows(&["\x1b[31mfailed"]);
    let plain = finish(on_a_terminal(&served, "runs").env("NO_COLOR", "1"))
        .with(0)
        .shows(&["failed"]);
    assert!(!plain.out.contains('\x1b'), "{plain:?}");
}

#[test]
fn the_wait_draws_a_progress_bar() {
    let served = Served::new(&format!("{GATED}shards = 2"));
    let mut waiting = Running::start(&mut on_a_terminal(&served, "trigger gated --wait"));
    waiting.await_text("out", "0 of 2 shards ended, 2 running");
    served.open_gate();
    waiting.end().with(0).shows(&["1/2", "succeeded"]);
}

#[test]
fn top_is_live_outlasts_the_executor_and_quits_on_q() {
    let mut served = Served::new(GATED);
    let mut top = Running::start(&mut on_a_terminal(&served, "top -i 100ms"));
    top.await_text("out", "0/64");
    served.trigger("gated");
    top.await_text("out", "Tasks (1)");
    served.open_gate();
    served.process.signal(Signal::TERM);
    served.process.end();
    top.await_text("out", "Not updated since");
    top.child.stdin.as_ref().unwrap().write_all(b"q").unwrap();
    top.end().with(0);
}

#[test]
fn top_prints_frames_for_a_script() {
    let served = Served::new("");
    let frames = served
        .ok(&["top", "-n", "2", "-i", "100ms", "--json"])
        .json_lines();
    assert_eq!(
        Vec::from_iter(frames.iter().map(|frame| &frame["pools"][0]["name"])),
        ["default"; 2]
    );
}
