use std::fs::{self, File};
use std::io;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use executor_runtime::interrupt::{self, Source};
use rustix::process::{Pid, Signal};

use crate::support::*;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// Runs `script` as a task, and returns its lines of output as they come.
fn start_script(
    grace: Duration,
    script: &'static str,
) -> (Running<io::Result<()>>, mpsc::Receiver<String>) {
    let (write, lines) = mpsc::channel();
    let task = start_with_grace(grace, move || {
        interrupt::run_streaming(shell(script), |_, line| drop(write.send(line.to_owned())))?;
        Ok(())
    });
    (task, lines)
}

#[test]
fn it_captures_what_output_would() -> io::Result<()> {
    let script = "cat; head -c 300000 /dev/zero; head -c 200000 /dev/zero >&2; echo end; exit 3";
    let expected = shell(script).output()?;
    assert_eq!(interrupt::run(shell(script))?, expected);
    let mut reused = shell(script);
    assert_eq!(interrupt::run(&mut reused)?, expected);
    assert_eq!(interrupt::run(&mut reused)?, expected);
    Ok(())
}

#[test]
fn the_callers_redirections_stand() -> io::Result<()> {
    let directory = tempfile::tempdir()?;
    let [input, out, err] = ["in", "out", "err"].map(|name| directory.path().join(name));
    fs::write(&input, "rows")?;
    let output = interrupt::run(
        shell("cat; printf oops >&2")
            .stdin(File::open(input)?)
            .stdout(File::create(&out)?)
            .stderr(File::create(&err)?),
    )?;
    assert!(output.stdout.is_empty() && output.stderr.is_empty());
    assert_eq!(fs::read_to_string(out)?, "rows");
    assert_eq!(fs::read_to_string(err)?, "oops");

    let lookalike = "\n    stdout: Some(";
    let output = interrupt::run(Command::new("printf").arg(lookalike))?;
    assert_eq!(output.stdout, lookalike.as_bytes());
    Ok(())
}

#[test]
fn a_missing_program_is_named() {
    let error = interrupt::run(Command::new("./no-such-program")).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
    assert!(error.to_string().contains("./no-such-program"), "{error}");
}

#[test]
fn endless_output_is_an_error() {
    let error = start(|| interrupt::run(Command::new("yes")).map(drop)).returned();
    assert!(error.unwrap_err().to_string().contains("64 MiB"));
}

#[test]
fn streamed_lines_name_their_source() -> io::Result<()> {
    let mut lines = Vec::new();
    let script = shell("echo one; printf two >&2");
    let status = interrupt::run_streaming(script, |from, line| lines.push((from, line.to_owned())));
    assert!(status?.success());
    let expected = [(Source::Stdout, "one"), (Source::Stderr, "two")];
    assert_eq!(lines, expected.map(|(from, line)| (from, line.to_owned())));
    Ok(())
}

#[test]
fn term_comes_first_and_reaches_the_whole_group() {
    let (task, lines) = start_script(
        PATIENCE * 4,
        "trap 'wait; echo cleaned up; exit' TERM; sh -c 'echo $$; exec sleep 600' & wait",
    );
    let grandchild = lines.recv_timeout(PATIENCE).unwrap();
    assert_interrupted(task.cancel().returned());
    assert_eq!(lines.iter().last().unwrap(), "cleaned up");
    assert!(!is_alive(&grandchild));
}

#[test]
fn a_script_that_forks_and_ignores_term_is_killed() {
    let (task, lines) = start_script(
        Duration::from_millis(400),
        "trap '' TERM; sleep 600 & echo $$ $!; while :; do echo noise; done",
    );
    let processes = lines.recv_timeout(PATIENCE).unwrap();
    drop(lines);
    assert_interrupted(task.cancel().returned());
    eventually("both gone", || !processes.split(' ').any(is_alive));
}

#[test]
fn what_is_left_in_the_background_is_ended() {
    let output = start(|| interrupt::run(shell("sleep 600 & printf $!"))).returned();
    let output = output.unwrap();
    assert!(output.status.success());
    assert!(!is_alive(str::from_utf8(&output.stdout).unwrap()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_holding_the_pipes_lives_on_and_hangs_nothing() {
    // The leader waits until the daemon has left the group.
    let script = "exec 3>&1; setsid -f sh -c 'printf $$ >&3; echo; exec sleep 60' | read -r _";
    let output = start(move || interrupt::run(shell(script))).returned();
    let daemon = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(is_alive(&daemon));
    let daemon = Pid::from_raw(daemon.parse().unwrap()).unwrap();
    rustix::process::kill_process(daemon, Signal::KILL).unwrap();
}

#[test]
fn an_interrupted_task_starts_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let mut touch = Command::new("touch");
    touch.arg(directory.path().join("ran"));
    let (started, has_started) = mpsc::channel();
    let task = start(move || {
        started.send(()).unwrap();
        let _ = interrupt::sleep(PATIENCE);
        interrupt::run(touch)
    });
    has_started.recv().unwrap();
    assert_interrupted(task.cancel().returned());
    assert!(!directory.path().join("ran").exists());
}

#[test]
fn a_panic_in_the_callback_kills_the_command() {
    let script = shell("echo $$; exec sleep 600");
    let run = || interrupt::run_streaming(script, |_, line| panic!("{line}"));
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_err();
    assert!(!is_alive(panic.downcast_ref::<String>().unwrap()));
}
